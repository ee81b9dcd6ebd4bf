// What every message that is pasted to a receiver says.

/** baton is in no registry and has no public address, so only the sender knows where it comes from. */
export const HOW_TO_INSTALL = [
  "If you have no baton, ask me for its git repository's URL, and install it (Node 20.19 or newer):",
  '  npm install -g --install-links git+URL',
];

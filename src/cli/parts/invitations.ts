import { basename } from 'node:path';
import type { Os } from '../../base/host.ts';
import { formatBytes, plural } from '../../base/text.ts';
import type { Link } from '../../flows/links.ts';
import type { PackSummary } from '../../flows/pack/summary.ts';
import { type CodeEvent, suggestCode } from '../../transfer/index.ts';
import type { Ui } from '../ui.ts';
import { commandLine } from './printing.ts';

// What the sender pastes to the receiver: for a code, a link or an encrypted file.

const HERE_IS = "Here is my agent session. To continue it, run this in the project's folder:";

/** baton is in no registry and has no public address, so only the sender knows where it comes from. */
const HOW_TO_INSTALL = [
  "If you have no baton, ask me for its git repository's URL, and install it (Node 20.19 or newer):",
  '  npm install -g --install-links git+URL',
];

const toPaste = (message: string[], how = ''): string[] => ['', `To paste to the receiver${how}:`, '', ...message, ''];

export function showCode(event: CodeEvent, isMachine: boolean, ui: Ui): void {
  const { code, local, rendezvous } = event;
  const message = pasteMessage(event, isMachine, ui.host.os);
  if (ui.json) ui.event({ ...event, message: message.join('\n') });
  else ui.result(code, ui.quiet ? [code] : [`Code: ${code}`, ...toPaste(message)]);
  if (local) ui.status(`On a network that blocks multicast, replace --local with --rendezvous ${rendezvous}`);
  ui.status('Waiting for the receiver. Ctrl-C stops.');
}

function pasteMessage({ code, local, rendezvous, relay, tcpRelay }: CodeEvent, isMachine: boolean, os: Os): string[] {
  const flag = (name: string, value: string | undefined): string[] => (value ? [name, value] : []);
  const servers = local ? ['--local'] : [...flag('--rendezvous', rendezvous), ...flag('--relay', relay)];
  const baton = ['baton', 'receive', code, ...servers, ...(suggestCode(code) ? ['--exact'] : [])];
  const stock = [
    'wormhole',
    ...flag('--relay-url', rendezvous),
    ...flag('--transit-helper', tcpRelay),
    'receive',
    code,
  ];
  return [
    isMachine
      ? "Here are this machine's agent sessions and settings. To land them, run this on the new machine:"
      : HERE_IS,
    `  ${commandLine(baton, os)}`,
    ...HOW_TO_INSTALL,
    'Or save it as a file, with magic-wormhole:',
    `  ${commandLine(stock, os)}`,
    `The code works once${local ? ', on my network' : ''}, while I am waiting.`,
  ];
}

export function showLink(link: Link & PackSummary, ui: Ui): void {
  const { url, expiresAt, maxUses, hasPage } = link;
  const isReadable = hasPage && /^https:|^http:\/\/(localhost|127[\d.]+|\[::1\])[:/]/.test(url);
  const message = [
    HERE_IS,
    `  ${commandLine(['baton', 'receive', url], ui.host.os)}`,
    ...HOW_TO_INSTALL,
    ...(isReadable ? ['Or open the link in a browser to read it.'] : []),
    `The link works ${maxUses ? `for ${plural(maxUses, 'use')}, ` : ''}until ${expiresAt.slice(0, 16).replace('T', ' ')} UTC.`,
  ];
  if (ui.json) ui.event({ event: 'link', ...link, message: message.join('\n') });
  else ui.result(url, ui.quiet ? [url] : [`Link: ${url}`, ...toPaste(message)]);
  if (!isReadable)
    ui.status(`A browser will not show it: ${hasPage ? 'that needs a relay with TLS' : 'it is too large'}.`);
  ui.status(`Anyone with the link can read it. "baton links revoke URL" ends that.`);
}

/** `path` is absent for standard output, and `passphrase` unless baton made it up. The message never holds it. */
export function showEncrypted(
  path: string | undefined,
  passphrase: string | undefined,
  summary: PackSummary,
  ui: Ui,
): void {
  const name = path ? basename(path) : 'FILE';
  const message = [
    "Here is my agent session, as an encrypted file. To continue it, run this in the project's folder:",
    `  ${commandLine(['baton', 'import', name], ui.host.os)}`,
    ...HOW_TO_INSTALL,
    'Or unpack it, to read it:',
    `  ${commandLine(['age', '-d', name], ui.host.os)} | zstd -dc | tar x`,
    'I will send you its passphrase separately.',
  ];
  ui.result({ path, ...summary, passphrase, message: message.join('\n') }, [
    `Wrote ${path ?? 'the bundle'} (${formatBytes(summary.bytes)}).`,
    ...(ui.quiet ? [] : toPaste(message, ', with the file')),
    ...(passphrase ? [`Passphrase: ${passphrase}`] : []),
  ]);
  if (passphrase) ui.status('Send the passphrase by another way than the file. It is not stored anywhere.');
}

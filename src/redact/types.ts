/** A start and an end in some text. */
export interface Span {
  start: number;
  end: number;
}

/** A secret, or a part of one, exactly as it stands in the input. Both strings hold one character for each byte. */
export interface Literal {
  /** What must come first for the text to count, and stays. Empty if the text is a secret anywhere. */
  before: string;
  text: string;
}

export interface Finding {
  kind: string;
  /** The secret with its escapes resolved. It identifies the secret, and must never be written out. */
  value: string;
  /** Where it starts in the scanned bytes. */
  offset: number;
  /** Whether the value is unmistakable enough to be masked wherever it stands, in any spelling. */
  anywhere: boolean;
  literals: Literal[];
}

export interface Scan {
  findings: Finding[];
  /** The highest number among the masks already in the text, or 0. */
  highestMask: number;
}

export interface KnownSecret {
  value: string;
  kind: string;
}

export interface Secret extends Omit<Finding, 'offset'> {
  n: number;
  /** `chosen` is a text that the user named, `known` one of their own values, and `scan` all others. */
  origin: 'chosen' | 'known' | 'scan';
}

/** All that the second pass needs. It holds the secrets, so it stays in memory. */
export interface MaskTable {
  secrets: Secret[];
  protect: string[];
}

/** Where in the input a mask goes. */
export interface MaskPlace extends Span {
  n: number;
  kind: string;
  /** In the input's own encoding. */
  mask: Buffer;
}

export interface Masked {
  bytes: Buffer;
  masked: { n: number; kind: string; count: number }[];
  /** The values that occur in the input in some place that did not get their own mask. */
  passed: Passed[];
}

/**
 * `covered`: another value's mask took its place. `root`: it is part of a protected path.
 * `format`: it is an ordinary word, or an id, that the agent's format has too. `stuck`: it is the secret, and cannot go.
 */
export type Reason = 'covered' | 'root' | 'format' | 'stuck';

export interface Passed {
  n: number;
  kind: string;
  reason: Reason;
}

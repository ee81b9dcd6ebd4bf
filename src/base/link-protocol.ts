// What a relay that stores links and its clients agree on. It also runs in a browser. See docs/internals/protocols.md.

/** A link's two files: the bundle, and the review page that a browser shows. */
export const LINK_FILES = ['bundle', 'page'] as const;
export type LinkFile = (typeof LINK_FILES)[number];

/** A file is encrypted, uploaded and stored in segments of this size, which is the most that nginx takes by default. */
export const SEGMENT_BYTES = 1024 * 1024;
export const TAG_BYTES = 16;

export const ID_LENGTH = 24;
/** Carries the owner's secret, or a reader's proof of the key. */
export const SECRET_HEADER = 'x-baton-secret';
/** Carries the random name of one use, so that a download that resumes is counted once. */
export const TICKET_HEADER = 'x-baton-ticket';

export interface LinkRequest {
  /** Of each file once it is encrypted. A page of 0 bytes is none. */
  sizes: Record<LinkFile, number>;
  /** The proof that readers will show. */
  proof: string;
  seconds: number;
  maxUses?: number;
}

export interface LinkStatus {
  sizes: Record<LinkFile, number>;
  expiresAt: string;
  uses: number;
  maxUses?: number;
}

/** What a relay says of itself at `/l`. */
export interface LinkTerms {
  maxBytes: number;
  maxSeconds: number;
  maxUses: number;
}

export function encryptedSize(plainBytes: number): number {
  return plainBytes + Math.ceil(plainBytes / (SEGMENT_BYTES - TAG_BYTES)) * TAG_BYTES;
}

export function segmentCount(size: number): number {
  return Math.ceil(size / SEGMENT_BYTES);
}

export function segmentSize(size: number, index: number): number {
  return Math.min(SEGMENT_BYTES, size - index * SEGMENT_BYTES);
}

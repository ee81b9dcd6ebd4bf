// A link's address and its keys. It uses only WebCrypto, since the browser runs the same code.
import { BatonError } from '../../base/errors.ts';

type Bytes = Uint8Array<ArrayBuffer>;

/** As much as an age file's key. */
const SECRET_BYTES = 16;

export interface LinkAddress {
  /** Without the fragment: all that the relay is told. */
  url: string;
  id: string;
  key: string;
  /** A use that a browser has begun, and hands on to the command. */
  ticket?: string;
}

export function randomSecret(): string {
  return hex(crypto.getRandomValues(new Uint8Array(SECRET_BYTES)));
}

function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** The first web address in pasted text, without the quotes, brackets or full stop around it. */
function findUrl(typed: string): string | undefined {
  return /https?:\/\/(?:\[[\da-f:]+\])?[^\s<>"'`|()[\]“”‘’]*/i.exec(typed)?.[0].replace(/[.,;:!?*]+$/, '');
}

/** Returns undefined if the text holds no link's address. Throws if it does, and the key is missing or cut. */
export function parseLink(typed: string): LinkAddress | undefined {
  const [, base, id, rest] = /^(.+)\/l\/([\da-f]{24})\/?((?:[?#]|%23).*)?$/i.exec(findUrl(typed) ?? '') ?? [];
  if (!id || !URL.canParse(base)) return undefined;
  const [, key, ticket] = /(?:#|%23)([\da-f]{32})(?:-([\da-f]{32}))?\/?$/.exec(rest?.toLowerCase() ?? '') ?? [];
  if (!key) throw new BatonError('The key of that link, after the #, is missing or cut short. Copy the whole link.');
  return { url: new URL(`${base}/l/${id.toLowerCase()}`).href, id: id.toLowerCase(), key, ticket };
}

/** A link, perhaps within a pasted message, or any other URL. */
export function isWebAddress(typed: string): boolean {
  return /^\s*https?:\/\//i.test(typed) || parseLink(typed) !== undefined;
}

export function spellLink({ url, key, ticket }: LinkAddress): string {
  return `${url}#${key}${ticket ? `-${ticket}` : ''}`;
}

export async function derive({ id, key }: LinkAddress, purpose: string): Promise<Bytes> {
  const [secret, salt, info] = [key, id, `baton link 1 ${purpose}`].map((text) => new TextEncoder().encode(text));
  const material = await crypto.subtle.importKey('raw', secret, 'HKDF', false, ['deriveBits']);
  return new Uint8Array(await crypto.subtle.deriveBits({ name: 'HKDF', hash: 'SHA-256', salt, info }, material, 256));
}

/** Shows the relay that one has the key, and tells it nothing about the key. */
export async function proofOf(address: LinkAddress): Promise<string> {
  return hex(await derive(address, 'proof'));
}

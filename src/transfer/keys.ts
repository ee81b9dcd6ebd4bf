import { createHash, hkdfSync } from 'node:crypto';

export const NONCE_BYTES = 24;

export function sha256(data: string | Uint8Array): Buffer {
  return createHash('sha256').update(data).digest();
}

/** HKDF-SHA256 with no salt, which is how magic-wormhole gets every key from the one before. */
export function deriveKey(key: Uint8Array, purpose: string | Uint8Array, length = 32): Buffer {
  return Buffer.from(hkdfSync('sha256', key, '', purpose, length));
}

/** Each mailbox message has its own key, bound to the side that wrote it and to its phase. */
export function phaseKey(key: Uint8Array, side: string, phase: string): Buffer {
  return deriveKey(key, Buffer.concat([Buffer.from('wormhole:phase:'), sha256(side), sha256(phase)]));
}

export interface Secretbox {
  seal(plain: Uint8Array, nonce: Uint8Array, key: Uint8Array): Uint8Array;
  /** Undefined when the box was not made with this key and nonce, or was changed since. */
  open(box: Uint8Array, nonce: Uint8Array, key: Uint8Array): Uint8Array | undefined;
}

export async function loadSecretbox(): Promise<Secretbox> {
  const { default: sodium } = await import('libsodium-wrappers');
  await sodium.ready;
  return {
    seal: (plain, nonce, key) => sodium.crypto_secretbox_easy(plain, nonce, key),
    open(box, nonce, key) {
      try {
        return sodium.crypto_secretbox_open_easy(box, nonce, key);
      } catch {
        return undefined;
      }
    },
  };
}

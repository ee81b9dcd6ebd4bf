// Symmetric SPAKE2 over Ed25519 as python-spake2 defines it, which is not the SPAKE2 of RFC 9382.
import { randomBytes } from 'node:crypto';
import { ed25519 } from '@noble/curves/ed25519.js';
import { deriveKey, sha256 } from './keys.ts';

const { Point } = ed25519;
type CurvePoint = typeof Point.BASE;

const SYMMETRIC_SIDE = Buffer.from('S');
/** python-spake2's point S, with which both sides blind their message. */
const BLIND = Point.fromHex('6f00dae87c1be1a73b5922ef431cd8f57879569c222d22b1cd71e8546ab8e6f1');
/** A copy, because the library builds a table for its own base point: 50 ms, to speed up our one 3 ms product. */
const BASE = Point.fromAffine(Point.BASE.toAffine());

export interface Exchange {
  message: Buffer;
  /** The shared key, or undefined for a message that no honest peer sends. A wrong code gives a different key. */
  finish(theirs: Buffer): Buffer | undefined;
}

export function startExchange(code: string, appId: string, entropy: Buffer = randomBytes(64)): Exchange {
  const password = Buffer.from(code.normalize('NFC'));
  const blinding = BLIND.multiply(scalar(deriveKey(password, 'SPAKE2 pw', 48)));
  const secret = scalar(entropy);
  const ours = Buffer.from(BASE.multiply(secret).add(blinding).toBytes());
  return {
    message: Buffer.concat([SYMMETRIC_SIDE, ours]),
    finish(message) {
      const theirs = message.subarray(1);
      const point = message[0] === SYMMETRIC_SIDE[0] && !theirs.equals(ours) ? groupElement(theirs) : undefined;
      if (!point) return undefined;
      const shared = point.subtract(blinding).multiply(secret).toBytes();
      return sha256(Buffer.concat([sha256(password), sha256(appId), ...[ours, theirs].sort(Buffer.compare), shared]));
    },
  };
}

function scalar(bigEndian: Buffer): bigint {
  return BigInt(`0x${bigEndian.toString('hex')}`) % Point.Fn.ORDER;
}

/** Decoding accepts any point on the curve, so the subgroup is checked here. */
function groupElement(bytes: Buffer): CurvePoint | undefined {
  try {
    const point = Point.fromBytes(bytes);
    return !point.is0() && point.isTorsionFree() ? point : undefined;
  } catch {
    return undefined;
  }
}

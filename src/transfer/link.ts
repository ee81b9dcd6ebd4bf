// Encrypted records over a wire. Each is a 4-byte big-endian length and a body sealed under a counter.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type * as v from 'valibot';
import { MIB } from '../base/limits.ts';
import { deriveKey, NONCE_BYTES, type Secretbox } from './keys.ts';
import { decode, encode } from './messages.ts';
import { type Wire, WireError } from './wire.ts';

export const RECORD_BYTES = 256 * 1024;
const MAX_RECORD_BYTES = 4 * MIB;
const SALT_BYTES = 16;
const GCM_NONCE_BYTES = 12;
const GCM_TAG_BYTES = 16;

export type Role = 'sender' | 'receiver';

export function opposite(role: Role): Role {
  return role === 'sender' ? 'receiver' : 'sender';
}

/** One direction's cipher. `open` gives undefined unless this is the very record that was sealed under `counter`. */
export interface RecordCipher {
  seal(counter: number, plain: Uint8Array): Uint8Array[];
  open(counter: number, body: Buffer[]): Uint8Array[] | undefined;
}

function counterNonce(counter: number, length: number): Buffer {
  const nonce = Buffer.alloc(length);
  nonce.writeBigUInt64BE(BigInt(counter), length - 8);
  return nonce;
}

/** The standard records. The nonce is big-endian, as clients have it, though the protocol's text says otherwise. */
export function standardCipher(secretbox: Secretbox, transitKey: Buffer, writer: Role): RecordCipher {
  const key = deriveKey(transitKey, `transit_record_${writer}_key`);
  return {
    seal(counter, plain) {
      const nonce = counterNonce(counter, NONCE_BYTES);
      return [nonce, secretbox.seal(plain, nonce, key)];
    },
    open(counter, parts) {
      const body = Buffer.concat(parts);
      const nonce = counterNonce(counter, NONCE_BYTES);
      const plain =
        nonce.equals(body.subarray(0, NONCE_BYTES)) && secretbox.open(body.subarray(NONCE_BYTES), nonce, key);
      return plain ? [plain] : undefined;
    },
  };
}

/** The records between two batons: the tag, then the AES-256-GCM ciphertext. */
function fastCipher(transitKey: Buffer, writer: Role, salts: Buffer[]): RecordCipher {
  const key = deriveKey(transitKey, Buffer.concat([Buffer.from(`baton/record/${writer}/`), ...salts]));
  return {
    seal(counter, plain) {
      const cipher = createCipheriv('aes-256-gcm', key, counterNonce(counter, GCM_NONCE_BYTES));
      const sealed = cipher.update(plain);
      cipher.final();
      return [cipher.getAuthTag(), sealed];
    },
    open(counter, parts) {
      const nonce = counterNonce(counter, GCM_NONCE_BYTES);
      const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: GCM_TAG_BYTES });
      let skip = GCM_TAG_BYTES;
      const plain = parts.map((part) => {
        const sealed = part.subarray(skip);
        skip = Math.max(0, skip - part.length);
        return decipher.update(sealed);
      });
      try {
        decipher.setAuthTag(Buffer.concat(parts, GCM_TAG_BYTES));
        decipher.final();
        return plain;
      } catch {
        return undefined;
      }
    },
  };
}

export class Link {
  readonly wire: Wire;
  readonly #outgoing: RecordCipher;
  readonly #incoming: RecordCipher;
  readonly #patience: number;
  #sent = 0;
  #received = 0;

  static standard(wire: Wire, role: Role, transitKey: Buffer, patience: number, secretbox: Secretbox): Link {
    return new Link(wire, role, patience, (writer) => standardCipher(secretbox, transitKey, writer));
  }

  /**
   * Both sides add fresh randomness to this connection's keys. So counting from 0 again after a drop reuses no nonce,
   * and no record of an earlier connection is valid on this one.
   */
  static async betweenBatons(wire: Wire, role: Role, transitKey: Buffer, patience: number): Promise<Link> {
    const ours = randomBytes(SALT_BYTES);
    wire.write(ours);
    const theirs = await wire.read(SALT_BYTES, patience);
    const salts = role === 'sender' ? [ours, theirs] : [theirs, ours];
    return new Link(wire, role, patience, (writer) => fastCipher(transitKey, writer, salts));
  }

  private constructor(wire: Wire, role: Role, patience: number, cipherOf: (writer: Role) => RecordCipher) {
    this.wire = wire;
    this.#outgoing = cipherOf(role);
    this.#incoming = cipherOf(opposite(role));
    this.#patience = patience;
  }

  write(plain: Uint8Array): void {
    const body = this.#outgoing.seal(this.#sent++, plain);
    const length = Buffer.alloc(4);
    length.writeUInt32BE(body.reduce((sum, part) => sum + part.length, 0));
    this.wire.write(length, ...body);
  }

  /** The next record, in chunks, once all of it has been authenticated. */
  async read(): Promise<Uint8Array[]> {
    const length = (await this.wire.read(4, this.#patience)).readUInt32BE();
    const body = length <= MAX_RECORD_BYTES && (await this.wire.readParts(length, this.#patience));
    const plain = body && this.#incoming.open(this.#received++, body);
    if (!plain) throw new WireError('the data was altered on the way');
    return plain;
  }

  writeMessage(message: object): void {
    this.write(encode(message));
  }

  async readMessage<Schema extends v.GenericSchema>(schema: Schema): Promise<v.InferOutput<Schema>> {
    const message = decode(schema, Buffer.concat(await this.read()));
    if (message === undefined) throw new WireError('the other side gave an unexpected reply');
    return message;
  }
}

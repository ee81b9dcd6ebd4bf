import { randomBytes } from 'node:crypto';
import { crc32, deflateSync } from 'node:zlib';

const word = (number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');

function chunk(type, data) {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([word(data.length), body, word(crc32(body))]);
}

/** An image that takes three bytes a pixel: by default about 7 kB. */
export function noisyPng(width = 48, height = width) {
  const rows = Array.from({ length: height }, () => Buffer.concat([Buffer.of(0), randomBytes(width * 3)]));
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    chunk('IHDR', Buffer.concat([word(width), word(height), Buffer.of(8, 2, 0, 0, 0)])),
    chunk('IDAT', deflateSync(Buffer.concat(rows))),
    chunk('IEND', Buffer.alloc(0)),
  ]);
}

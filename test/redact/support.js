import { createHash } from 'node:crypto';
import { createMasker, createScanner, Secrets } from '../../src/redact/index.ts';

const DIGITS = '0123456789';
const UPPER = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';
const ALNUM = UPPER + UPPER.toLowerCase() + DIGITS;
const ALPHABETS = {
  a: ALNUM,
  h: `${DIGITS}abcdef`,
  d: DIGITS,
  U: UPPER + DIGITS,
  l: UPPER.toLowerCase() + DIGITS,
  b: `${ALNUM}+/`,
  u: `${ALNUM}-_`,
};

/** Makes fake secrets: `{a:20}` becomes 20 letters and digits, the same ones for the same template and seed. */
export function fill(template, seed = 0) {
  const uuids = template.replaceAll('{uuid}', '{h:8}-{h:4}-4{h:3}-a{h:3}-{h:12}');
  return uuids.replace(/\{([ahdUlbu]):(\d+)\}/g, (_, name, length, offset) => {
    const alphabet = ALPHABETS[name];
    const hash = createHash('shake256', { outputLength: Number(length) }).update(`${seed} ${offset} ${template}`);
    const chars = [...hash.digest()].map((byte) => alphabet[byte % alphabet.length]);
    // Real tokens start and end with a letter or digit far more often than not.
    return chars.join('').replace(/^[^A-Za-z\d]|[^A-Za-z\d]$/g, '7');
  });
}

/** Runs both passes over one text. */
export function redact(text, syntax = 'text', options = {}) {
  const bytes = Buffer.from(text);
  const secrets = new Secrets(options);
  secrets.add(structuredClone(createScanner(options)(bytes, syntax)));
  return createMasker(structuredClone(secrets.table()))(bytes, syntax, options).bytes.toString();
}

/** Redacts a text that lies under some layers of JSON, and takes it out again. */
export function redactNested(text, depth, options = {}) {
  let wrapped = text;
  for (let i = 0; i < depth; i++) wrapped = JSON.stringify({ content: wrapped, next: 'field' });
  let result = redact(wrapped, depth ? 'json' : 'text', options);
  for (let i = 0; i < depth; i++) result = JSON.parse(result).content;
  return result;
}

export const custom = (...values) => ({ known: values.map((value) => ({ value, kind: 'custom' })) });

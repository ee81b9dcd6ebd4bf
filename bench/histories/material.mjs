// The stuff that made-up histories are made of: real source text, images and the odd secret, from a seed.
import { createCipheriv, createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PACKAGES = fileURLToPath(new URL('../../node_modules/', import.meta.url));
const CORPUS_BYTES = 30e6;

let corpus;

/** The installed packages' sources and manuals, without minified or generated files. */
function sources() {
  if (corpus) return corpus;
  corpus = [];
  let bytes = 0;
  for (const name of readdirSync(PACKAGES, { recursive: true }).sort()) {
    if (bytes > CORPUS_BYTES) break;
    if (!/\/[^/]+\.(ts|mjs|js|md|c|h)$/.test(name) || /\/(dist|build)\/.*\.js$/.test(name)) continue;
    const text = readFile(join(PACKAGES, name));
    if (text.length < 2000 || text.length > 200_000 || /.{400}/.test(text)) continue;
    corpus.push({ name: name.split('/').slice(-2).join('/'), text });
    bytes += text.length;
  }
  return corpus;
}

function readFile(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    // Some packages have folders that are named like files.
    return '';
  }
}

export function material(seed, project, turnsPerSecret = 200) {
  const key = createHash('sha256').update(String(seed)).digest();
  const cipher = createCipheriv('aes-256-ctr', key, Buffer.alloc(16));
  const bytes = (count) => cipher.update(Buffer.alloc(count));
  const random = () => bytes(4).readUInt32LE() / 2 ** 32;
  const hex = (count) => bytes(count / 2).toString('hex');
  const word = (count) =>
    bytes(count * 2)
      .toString('base64')
      .replace(/\W/g, '')
      .slice(0, count);
  const uuid = () => `${hex(8)}-${hex(4)}-4${hex(4).slice(1)}-8${hex(4).slice(1)}-${hex(12)}`;
  const secrets = [`export GITHUB_TOKEN=ghp_${word(36)}`, `DATABASE_URL=postgres://app:${word(16)}@db.internal/app`];

  function excerpt(length) {
    const { name, text } = sources()[Math.floor(random() * sources().length)];
    const start = text.indexOf('\n', Math.floor(random() * Math.max(0, text.length - length))) + 1;
    return { path: `${project}/src/${name}`, text: text.slice(start, start + length) };
  }

  /** One prompt with its tool calls. One turn in 50 has a screenshot. */
  function turn() {
    const calls = Array.from({ length: 1 + Math.floor(random() * 4) }, () =>
      excerpt(500 + Math.floor(random() ** 2 * 16_000)),
    );
    if (random() < 1 / turnsPerSecret) calls[0].text += `\n${secrets[Math.floor(random() * secrets.length)]}\n`;
    const png = () => Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), bytes(60_000)]).toString('base64');
    return {
      prompt: `Look at ${calls[0].path} and explain this:\n${excerpt(200).text}`,
      image: random() < 1 / 50 ? png() : undefined,
      reasoning: { text: excerpt(300).text, signature: bytes(450).toString('base64') },
      calls,
      reply: `In ${calls[0].path}:\n${excerpt(800).text}`,
    };
  }
  return { turn, uuid, hex, word };
}

/** Writes the lines that `recordsOf` gives for turn after turn, until there are about `bytes` of them. */
export function fill(write, bytes, recordsOf) {
  for (let written = 0; written < bytes; ) {
    const text = recordsOf()
      .map((record) => `${JSON.stringify(record)}\n`)
      .join('');
    write(text);
    written += Buffer.byteLength(text);
  }
}

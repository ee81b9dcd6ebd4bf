import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { decompress } from 'fzstd';
import { extract, pack } from 'tar-stream';
import { loadZstd } from '../../src/bundle/zstd.ts';
import { scratch } from './scratch.js';

export const plainTar = (path) => Buffer.from(decompress(readFileSync(path)));

/** A bundle's entries as `{ name, text }`, read without baton's own reader. */
export async function entriesOf(path) {
  const archive = extract();
  archive.end(plainTar(path));
  const entries = [];
  for await (const entry of archive) entries.push({ name: entry.header.name, text: (await buffer(entry)).toString() });
  return entries;
}

function tarOf(entries) {
  const archive = pack();
  for (const { text, ...header } of entries) archive.entry(header, text);
  archive.finalize();
  return buffer(archive);
}

export function fileOf(bytes) {
  const path = join(scratch(), 'bundle');
  writeFileSync(path, bytes);
  return path;
}

/** The bundle as someone could remake it with tar and zstd. Unless `rehash` is false, its inventory is made to fit. */
export async function repacked(path, change, { rehash = true } = {}) {
  const original = await entriesOf(path);
  const inventory = original.pop();
  const entries = change(original) ?? original;
  const digest = ({ name, text = '' }) => ({
    name,
    size: Buffer.byteLength(text),
    sha256: createHash('sha256').update(text).digest('hex'),
  });
  if (rehash) inventory.text = JSON.stringify({ entries: entries.map(digest) });
  return fileOf((await loadZstd()).compress(await tarOf([...entries, inventory])));
}

export function withManifest(path, change) {
  return repacked(path, ([entry]) => {
    const manifest = JSON.parse(entry.text);
    change(manifest);
    entry.text = JSON.stringify(manifest);
  });
}

/** A bundle in entangle's format, from its manifest and its other files by name. */
export async function entangleBundle(manifest, files) {
  const all = { 'manifest.json': JSON.stringify({ tool: 'entangle', schemaVersion: 1, ...manifest }), ...files };
  return fileOf(gzipSync(await tarOf(Object.entries(all).map(([name, text]) => ({ name, text })))));
}

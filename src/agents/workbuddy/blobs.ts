import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessMissing } from '../../base/disk.ts';
import { isSettings } from '../../base/settings/documents.ts';
import type { Json } from '../../jsonl/json.ts';
import { editRecords } from '../../jsonl/records.ts';
import type { SessionFile } from '../../session/adapter.ts';
import { imageEnding, inputOf, NO_IMAGE, toDataUrl } from '../../session/content.ts';
import { withBatches } from '../../session/filtering.ts';
import { RESULTS, textOf } from './records.ts';

// The engine moves images into files and leaves references, but it reads them inline just as well.

const REFERENCE = 'image_blob_ref';

/** Gives the data URL of an image, or undefined to put a notice in its place. */
type Resolve = (reference: Record<string, unknown>) => string | undefined;

/** The log with its images inline. Only the hash finds a file: the path in a reference is never followed. */
export function withImages(log: SessionFile, folder: string): SessionFile {
  const resolve: Resolve = ({ blob_id, mime }) => {
    const [hash, ending] = [String(blob_id), imageEnding(String(mime))];
    if (!/^[0-9a-f]{64}$/.test(hash) || !ending) return undefined;
    const base64 = unlessMissing(() => readFileSync(join(folder, hash.slice(0, 2), `${hash}.${ending}`), 'base64'));
    return base64 && toDataUrl(String(mime), base64);
  };
  const inline = (record: Json): void => replaceReferences(record, resolve);
  return withBatches(log, (batch) => (batch.includes(REFERENCE) ? editRecords(batch, inline) : batch));
}

export function replaceReferences(record: Json, resolve: Resolve): void {
  const content = record.get('content');
  if (content?.items().some((block) => [block, block.get('image')].some((part) => part?.text('type') === REFERENCE))) {
    const blocks = replaceIn(content.parse() as unknown[], resolve, (image) =>
      image ? { type: 'input_image', image } : { type: 'input_text', text: NO_IMAGE },
    );
    record.set('content', blocks);
  }
  const parts = RESULTS.has(record.text('type') ?? '') ? resultParts(record, REFERENCE) : [];
  if (!parts.some(referenceIn)) return;
  const replaced = replaceIn(parts, resolve, (url) =>
    url ? { type: 'image_url', image_url: { url } } : { type: 'text', text: NO_IMAGE },
  );
  record.set('output', { type: 'text', text: JSON.stringify(replaced) });
}

/** A result with an image holds a list of parts as JSON text. Empty unless that text has the `clue`. */
export function resultParts(record: Json, clue: string): unknown[] {
  const text = textOf(record.get('output'));
  const parts = text.includes(clue) ? inputOf(text) : undefined;
  return Array.isArray(parts) ? parts : [];
}

function replaceIn(parts: unknown[], resolve: Resolve, toPart: (url: string | undefined) => object): unknown[] {
  return parts.map((part) => {
    const reference = referenceIn(part);
    return reference ? toPart(resolve(reference)) : part;
  });
}

function referenceIn(part: unknown): Record<string, unknown> | undefined {
  if (!isSettings(part)) return undefined;
  const url = isSettings(part.image_url) ? part.image_url.url : undefined;
  const candidates = [part, part.image, typeof url === 'string' ? inputOf(url) : url];
  return candidates.filter(isSettings).find(({ type }) => type === REFERENCE);
}

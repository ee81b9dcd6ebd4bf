import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unlessMissing } from '../../base/disk.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { StagedFile } from '../../session/adapter.ts';
import { toDataUrl } from '../../session/content.ts';
import { fileAt } from '../../session/files.ts';
import { folderAbove } from './layout.ts';

/** Inside a string these quotes would be escaped, so text that only looks like a reference is left alone. */
const REFERENCE = /(?<="url":")(?:blobref:([\w.+/-]+);([\da-f]{64})|kimi-file:\/\/([\w-]+)(?:\?[\w=]*)?)(?=")/g;

/** A log with the images that Kimi Code keeps in files put back in place. It reads them there just as well. */
export function withMedia(name: string, wire: string): StagedFile {
  function inline(reference: string, blobType?: string, hash?: string, fileId?: string): string {
    const [mediaType, path] = fileId ? pasted(wire, fileId) : [blobType, join(dirname(wire), 'blobs', String(hash))];
    const bytes = mediaType && path && unlessMissing(() => readFileSync(path));
    return mediaType && bytes ? toDataUrl(mediaType, bytes.toString('base64')) : reference;
  }
  return {
    name,
    path: wire,
    *read(scratch) {
      for (const batch of fileAt(name, wire).read(scratch)) {
        const refers = batch.includes('"blobref:') || batch.includes('"kimi-file://');
        yield refers ? Buffer.from(batch.toString('latin1').replace(REFERENCE, inline), 'latin1') : batch;
      }
    },
  };
}

function pasted(wire: string, fileId: string): [mediaType?: string, path?: string] {
  const folder = join(folderAbove(wire), 'media');
  const { key, mediaType } = readSettings(join(folder, 'meta', `${fileId}.json`)) ?? {};
  const isImage = typeof mediaType === 'string' && /^image\/[\w.+-]+$/.test(mediaType);
  return isImage && /^[\w-]+(\.\w+)?$/.test(String(key)) ? [mediaType, join(folder, String(key))] : [];
}

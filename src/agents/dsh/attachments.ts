import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { unlessMissing } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import { editRecords } from '../../jsonl/records.ts';
import type { ChangeContext } from '../../session/adapter.ts';
import { NO_IMAGE } from '../../session/content.ts';
import { blocksOf, messageOf } from './events.ts';
import { objectPath } from './layout.ts';

// DSH keeps each image in a file named by its hash. On the way, it travels inside its reference, as `data`.

function attachmentsOf(event: Json): Json[] {
  return blocksOf(messageOf(event)).flatMap((block) => block.get('attachment') ?? []);
}

export function* withImages(host: Host, batches: Iterable<Buffer>): Generator<Buffer> {
  const inline = (event: Json): void => {
    for (const attachment of attachmentsOf(event)) {
      const hash = /^sha256:([0-9a-f]{64})$/.exec(attachment.text('attachmentId') ?? '')?.[1];
      const isImage = attachment.text('mediaType')?.startsWith('image/');
      const data = hash && isImage && unlessMissing(() => readFileSync(objectPath(host, hash), 'base64'));
      if (data) attachment.set('data', data);
    }
  };
  for (const batch of batches) yield batch.includes('"sha256:') ? editRecords(batch, inline) : batch;
}

/** Takes the images out of an event, and adds their files to `files`. Only the content decides a file's name. */
export function storeImages(event: Json, files: Map<string, Change>, { host, stage }: ChangeContext): void {
  for (const attachment of attachmentsOf(event)) {
    const bytes = Buffer.from(attachment.text('data') ?? '', 'base64');
    const hash = createHash('sha256').update(bytes).digest('hex');
    const path = objectPath(host, hash);
    attachment.delete('data');
    attachment.set('attachmentId', `sha256:${hash}`);
    if (!files.has(path) && !existsSync(path)) files.set(path, { kind: 'create', path, staged: stage.write(bytes) });
  }
}

/** Puts a line of text in place of each image of an event. Returns whether there was one. */
export function dropImages(event: Json): boolean {
  const images = blocksOf(messageOf(event)).filter((block) => block.get('attachment'));
  for (const block of images) {
    block.delete('attachment');
    block.set('type', 'text');
    block.set('text', NO_IMAGE);
  }
  return images.length > 0;
}

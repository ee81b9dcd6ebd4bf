import { encodeFrame } from '../../bundle/frames.ts';
import { toTar } from '../../bundle/tar.ts';
import { loadZstd } from '../../bundle/zstd.ts';
import { formatMask, MASK_PATTERN } from '../../redact/masks.ts';
import { type PushIndex, parsePushFile } from './format.ts';
import { type PushWriter, readFrames } from './frames.ts';
import { type Push, pushesOf, type Version } from './history.ts';
import type { NewFile } from './repository.ts';
import { readLocal, type SyncStore } from './store.ts';

const MASKS = new RegExp(MASK_PATTERN.source, 'g');

/**
 * Two machines that push without each other's news start their masks at the same number. The pushes that have not left
 * this machine then move above those that arrived. Returns `restored` with that done, or undefined if none collide.
 */
export async function withFreeMasks(
  store: SyncStore,
  versions: Version[],
  { restored, arrived }: { restored: NewFile[]; arrived: Set<string> },
  writer: PushWriter,
): Promise<Iterable<NewFile> | undefined> {
  const pushOf = (path: string): string => parsePushFile(path)?.push ?? '';
  const [lacking, theirs] = [restored.map(({ path }) => path), [...arrived]].map((paths) => new Set(paths.map(pushOf)));
  const unsent = new Set(readLocal(store).unsent?.filter((id) => lacking.has(id)));
  const pushes = pushesOf(versions);
  const highestOf = (test: (id: string) => boolean): number =>
    pushes.reduce((most, { id, highestMask }) => (test(id) ? Math.max(most, highestMask) : most), 0);
  const agreed = highestOf((id) => !unsent.has(id) && !theirs.has(id));
  const shift = highestOf((id) => theirs.has(id)) - agreed;
  const moving = pushes.filter(({ id, highestMask }) => unsent.has(id) && highestMask > agreed);
  if (shift <= 0 || moving.length === 0) return undefined;

  const renumber = (text: string): string =>
    text.replace(MASKS, (mask, kind, n) => (Number(n) > agreed ? formatMask(kind, Number(n) + shift) : mask));
  const groups: Iterable<NewFile>[] = [restored.filter(({ path }) => !moving.some(({ id }) => id === pushOf(path)))];
  for (const push of moving) {
    const index = await renumbered(store, push, renumber, writer);
    groups.push(await writer.filesOf(push.id, { ...index, highestMask: push.highestMask + shift }));
  }
  return (function* () {
    for (const group of groups) yield* group;
  })();
}

async function renumbered(
  store: SyncStore,
  { id, ...old }: Push,
  renumber: (text: string) => string,
  writer: PushWriter,
): Promise<PushIndex> {
  const index: PushIndex = JSON.parse(renumber(JSON.stringify(old)));
  const zstd = await loadZstd();
  const items = index.sessions.map((session) => ({ push: id, session, frames: session.frames.splice(0) }));
  for await (const [{ session }, batch] of readFrames(store, items)) {
    if (typeof batch === 'string') throw store.repository.damaged(batch);
    const bytes = Buffer.from(renumber(batch.bytes.toString('latin1')), 'latin1');
    const tar = await toTar([{ name: batch.name, bytes }], Date.parse(index.createdAt));
    session.frames.push(...(await writer.add(encodeFrame(zstd, tar))));
  }
  return index;
}

import { BatonError } from '../base/errors.ts';
import type { Stage } from '../journal/stage.ts';
import { findMasks } from '../redact/masks.ts';
import type { Checkout } from './checkout.ts';
import { linesOf } from './delta.ts';
import { isBinary } from './format.ts';
import type { Objects } from './rebuild.ts';
import type { Repository } from './repository.ts';
import { type Edits, type Entry, isSame, LINK, SUBMODULE, type Tree } from './tree.ts';

export interface Merging {
  repository: Repository;
  checkout: Checkout;
  objects: Objects;
  stage: Stage;
}

export interface Merged {
  writes: Edits;
  conflicts: string[];
  notes: string[];
}

const [OURS, THEIRS] = ['yours', 'theirs'];
/** `merge-file` exits with the number of conflicts, up to this. */
const MOST_CONFLICTS = 127;

/** The working file as an entry, to compare with those of a tree. `like` is a stored version of it. */
export function entryOnDisk({ checkout, objects }: Merging, path: string, like: Entry | undefined): Entry | undefined {
  const hadCarriageReturns = (): boolean =>
    like !== undefined && like.mode !== SUBMODULE && objects.read(like.id).includes('\r');
  const file = checkout.read(path, like?.mode, hadCarriageReturns);
  return file && { mode: file.mode, id: objects.hold(file.bytes) };
}

/** Takes what changed from `base` to `theirs` into the working files. Where both sides changed, both stay. */
export function mergeFiles(merging: Merging, base: Tree, theirs: Tree): Merged {
  const { checkout } = merging;
  const edits = base.editsTo(theirs);
  checkout.learnAttributes(edits.keys());
  const merged: Merged = { writes: new Map(), conflicts: [], notes: [] };
  function putBeside(path: string, entry: Entry, name = path): void {
    const beside = firstFree(`${name}.${THEIRS}`, (each) => !checkout.stat(each) && !theirs.get(each));
    merged.writes.delete(path);
    merged.writes.set(beside, entry);
    merged.conflicts.push(path);
    merged.notes.push(`${path} stays as you have it. Their version is ${beside}.`);
  }

  for (const [path, entry] of edits) {
    const before = base.get(path);
    if ((entry ?? before)?.mode === SUBMODULE) continue;
    const ours = entryOnDisk(merging, path, before ?? entry);
    if (isSame(ours, entry)) continue;
    if (ours && entry) {
      const text = mergeText(merging, before, ours, entry);
      if (text?.hasConflict) merged.conflicts.push(path);
      if (text && !isSame(text.entry, ours)) merged.writes.set(path, text.entry);
      else if (!text && isSame(ours, before)) merged.writes.set(path, entry);
      else if (!text) putBeside(path, entry);
    } else if (isSame(ours, before)) merged.writes.set(path, entry);
    else {
      if (entry) merged.writes.set(path, entry);
      merged.conflicts.push(path);
      merged.notes.push(
        `${path} was changed by ${entry ? 'them and removed by you' : 'you and removed by them'}. It stays.`,
      );
    }
  }
  const removed = removedBy(merged.writes);
  for (const [path, entry] of [...merged.writes])
    if (entry && !checkout.hasRoomFor(path, removed)) putBeside(path, entry, path.replaceAll('/', '_').slice(-200));
  return merged;
}

export function removedBy(writes: Edits): Set<string> {
  return new Set([...writes].flatMap(([path, entry]) => (entry ? [] : path)));
}

/** Returns undefined unless all versions are text files. */
function mergeText(
  merging: Merging,
  base: Entry | undefined,
  ours: Entry,
  theirs: Entry,
): { entry: Entry; hasConflict: boolean } | undefined {
  const { repository, objects, stage } = merging;
  const versions = [ours, base, theirs];
  if (versions.some((entry) => entry?.mode === LINK || entry?.mode === SUBMODULE)) return undefined;
  const contents = versions.map((entry) => (entry ? objects.read(entry.id) : Buffer.alloc(0)));
  if (contents.some(isBinary)) return undefined;
  const labels = [OURS, 'sent', THEIRS].flatMap((label) => ['-L', label]);
  const { status, stdout, stderr } =
    ours.id === base?.id
      ? { status: 0, stdout: contents[2], stderr: '' }
      : repository.run(['merge-file', '-p', ...labels, ...contents.map((bytes) => stage.write(bytes))]);
  if (status === null || status > MOST_CONFLICTS) throw new BatonError(`git could not merge a file: ${stderr}`);
  const bytes = withValuesKept(merging, contents[0], stdout);
  const mode = theirs.mode === base?.mode ? ours.mode : theirs.mode;
  return { entry: { mode, id: objects.hold(bytes) }, hasConflict: status > 0 || bytes !== stdout };
}

/** A line with a mask never replaces lines of ours, which may hold the real value. It becomes a conflict with them. */
function withValuesKept({ repository, stage }: Merging, ours: Buffer, merged: Buffer): Buffer {
  const hasNewMask = (bytes: Buffer): boolean =>
    [...findMasks(bytes)].some(({ start, end }) => !ours.includes(bytes.subarray(start, end)));
  if (!hasNewMask(merged)) return merged;
  const flags = [
    '--no-index',
    '--no-ext-diff',
    '--no-textconv',
    '--no-color',
    '--text',
    '-U0',
    '--inter-hunk-context=0',
  ];
  const diff = repository
    .run(['diff', ...flags, '--', stage.write(ours), stage.write(merged)])
    .stdout.toString('latin1');
  const [before, after] = [linesOf(ours), linesOf(merged)];
  let isChanged = false;
  for (const hunk of [...diff.matchAll(/(?<=\n)@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g)].reverse()) {
    const [oldLine, oldCount, newLine, newCount] = hunk.slice(1).map((number = '1') => Number(number));
    const lost = before.slice(oldLine - 1, oldLine - 1 + oldCount).join('');
    const added = after.slice(newLine - 1, newLine - 1 + newCount).join('');
    if (!lost || !hasNewMask(Buffer.from(added, 'latin1'))) continue;
    const ended = (text: string): string => (text.endsWith('\n') ? text : `${text}\n`);
    after.splice(newLine - 1, newCount, `<<<<<<< ${OURS}\n${ended(lost)}=======\n${ended(added)}>>>>>>> ${THEIRS}\n`);
    isChanged = true;
  }
  return isChanged ? Buffer.from(after.join(''), 'latin1') : merged;
}

export function firstFree(stem: string, isFree: (name: string) => boolean): string {
  let name = stem;
  for (let count = 2; !isFree(name); count++) name = `${stem}-${count}`;
  return name;
}

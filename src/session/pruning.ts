import type { Tally } from '../base/collections.ts';
import { unlessMissing } from '../base/disk.ts';
import type { Scratch } from '../base/scratch.ts';
import { formatOf } from '../jsonl/formats.ts';
import { dropRecords, filterDocument, firstRecord } from '../jsonl/records.ts';
import { type DeadBranches, type Format, type SessionFile, TRANSCRIPT } from './adapter.ts';
import type { LeftOut } from './counts.ts';
import { mentions, titleFrom } from './files.ts';

const UNDONE = '{"type":"undone"}';

export function deadBranchesOf(format: Format, file: SessionFile): DeadBranches | undefined {
  return formatOf(file.name) === 'log' ? format.findDeadBranches?.(file) : undefined;
}

/** A log without its dead branches. */
export function pruned(log: SessionFile, dead: DeadBranches | undefined): SessionFile {
  if (!dead) return log;
  return {
    name: log.name,
    *read(scratch?: Scratch) {
      const keep = dead.prune();
      for (const batch of log.read(scratch)) yield dropRecords(batch, keep);
    },
  };
}

/** A session without its dead branches, and without the files that only those led to. */
export function liveSession(
  format: Format,
  stored: { title: string; files: SessionFile[] },
  leftOut: Tally<LeftOut>,
): { title: string; files: SessionFile[] } {
  const cut = new Set<string>();
  const files = stored.files.map((file) => {
    // A side file that an agent's clean-up has just taken is dealt with when it is read again.
    const dead = unlessMissing(() => deadBranchesOf(format, file));
    if (dead) cut.add(file.name);
    if (file.name === TRANSCRIPT) leftOut.add('rewound turns', dead?.turns ?? 0);
    return pruned(file, dead);
  });
  if (!cut.has(TRANSCRIPT)) return { title: stored.title, files };
  const unreached = unreachedFiles(format, files);
  leftOut.add('files of rewound turns', unreached.size);
  const title = isOnlyOnDeadBranch(stored.title, stored.files[0], files) ? firstPrompt(format, files[0]) : stored.title;
  return { title, files: files.filter((file) => !unreached.has(file)) };
}

/** A session with no name goes by its first prompt or by a summary, and either may have been left out. */
function isOnlyOnDeadBranch(title: string, stored: SessionFile, live: SessionFile[]): boolean {
  // A title's white space is not the prompt's, so its words are looked for one by one.
  const words = title.match(/[\p{L}\p{N}]+/gu) ?? [];
  const naming = live.filter(({ name }) => name === TRANSCRIPT || formatOf(name) === 'json');
  const gone = words.filter((word) => !naming.some((file) => mentions(file, word)));
  // Any other title that no file holds comes from the agent's index.
  return gone.length > 0 && [UNDONE, ...gone].some((text) => mentions(stored, text));
}

function firstPrompt(format: Format, log: SessionFile): string {
  for (const item of format.readConversation(log))
    if (item.kind === 'message' && item.role === 'user') return titleFrom(item.text);
  return '';
}

/** The files that a turn made, and that neither the transcript nor a log which it leads to refers to. */
export function unreachedFiles(format: Format, files: SessionFile[]): ReadonlyMap<SessionFile, unknown> {
  const unreached = new Map<SessionFile, string[]>();
  for (const file of files) {
    const references = unlessMissing(() => format.referencesTo?.(file, files));
    if (references) unreached.set(file, references);
  }
  const logs = files.filter(({ name }) => name === TRANSCRIPT);
  for (const log of logs) {
    for (const batch of unreached.size > 0 ? log.read() : []) {
      for (const [file, references] of unreached) {
        if (!references.some((reference) => batch.includes(reference))) continue;
        unreached.delete(file);
        if (formatOf(file.name) === 'log') logs.push(file);
      }
    }
  }
  return unreached;
}

/**
 * `referencesTo` for the usual layout. A subagent is known by the id in its file's name, or by the call that its
 * `.meta.json` names, since one that was interrupted has no result. Long output is known by its file's name.
 */
export function referencesByName(file: SessionFile, files: SessionFile[]): string[] | undefined {
  const [, stem, id] =
    /^((?:subagents|children)\/(?:.+\/)?(?:agent-)?([^/]+?))\.(?:jsonl|meta\.json)$/.exec(file.name) ?? [];
  if (!stem) return /^tool-(results|outputs?)\//.test(file.name) ? [file.name.split('/')[1]] : undefined;
  const meta = files.find(({ name }) => name === `${stem}.meta.json`);
  const call = meta && textIn(meta, 'toolUseId');
  return call ? [id, call] : [id];
}

/** A member of a file that is one JSON object. */
export function textIn(document: SessionFile, key: string): string | undefined {
  return firstRecord([filterDocument(Buffer.concat([...document.read()]), Boolean)], (record) => record.text(key));
}

/** `findDeadBranches` where the store cuts them as it reads, and leaves `undone` records for the filter to count. */
export function findUndone(log: SessionFile): DeadBranches | undefined {
  return mentions(log, UNDONE) ? { turns: 0, prune: () => () => true } : undefined;
}

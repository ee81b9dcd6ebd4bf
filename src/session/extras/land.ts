import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessMissing } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import { workTreeOf } from '../../base/git.ts';
import { type Host, stateDir } from '../../base/host.ts';
import { editSettings, parseSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { filterRecords, mapRecords } from '../../jsonl/records.ts';
import { MASK_PATTERN } from '../../redact/index.ts';
import type { Drafts } from './drafts.ts';
import { fileGrant, type Grant, grantsIn } from './grants.ts';
import type { IncomingExtra } from './incoming.ts';
import { isSameUnmasked, mergeMarkdown, mergeSettings } from './merge.ts';
import { isWantedPrompt, type MachineScope } from './read.ts';
import type { PromptHistory } from './source.ts';

export interface ExtraOutcome {
  kind: IncomingExtra['kind'];
  agent?: string;
  name: string;
  /** `kept`: the receiver has a different one, which stays. `withheld`: it needs consent that was not given. */
  status: 'new' | 'merged' | 'unchanged' | 'kept' | 'withheld';
  needs: IncomingExtra['needs'];
  path?: string;
  /** The receiver's folder, for memory or a patch. */
  project?: string;
  /** What it adds, or would add if it were not withheld. */
  grants: Grant[];
  /** Settings in which the receiver's own value stays. */
  kept?: string[];
  /** Where a mask stands in for a secret that the user has to fill in. */
  toFill?: string[];
}

export interface ExtraLanding extends Pick<MachineScope, 'wantsProject' | 'sessions'> {
  host: Host;
  stage: Stage;
  drafts: Drafts;
  trust: boolean;
  withContext: boolean;
  /** Receives changes that do not go through `drafts`. */
  changes: Change[];
  notes: string[];
}

type Result = Pick<ExtraOutcome, 'status' | 'kept' | 'toFill' | 'grants'>;

/** `project` is the receiver's path, for an extra that belongs to one. */
export function landExtra(extra: IncomingExtra, project: string | undefined, landing: ExtraLanding): ExtraOutcome {
  const { entry, kind, needs, source, grants } = extra;
  const { host, trust, withContext } = landing;
  const outcome = { kind, needs, agent: entry.agent, name: entry.name, project, grants };
  const isAllowed = { none: true, context: trust || withContext, trust, never: false }[needs];
  if (!isAllowed) return { ...outcome, status: 'withheld' };

  if (!source) {
    const digest = createHash('sha256').update(readFileSync(extra.path)).digest('hex').slice(0, 12);
    const path = join(stateDir(host), 'patches', `${digest}.patch`);
    return { ...outcome, path, ...landFile(extra, path, landing) };
  }
  const repository = source.kind === 'memory' && !source.perDirectory ? workTreeOf(project ?? '') : undefined;
  const base = source.path(host, repository ?? project ?? '');
  const path = source.name.endsWith('/') ? join(base, entry.name.slice(source.name.length)) : base;
  const marker = source.kind === 'memory' ? source.marker?.(host, project ?? '') : undefined;
  if (marker && !landing.drafts.read(marker.path)) landing.drafts.write(marker.path, marker.text);
  if (source.kind === 'history') return { ...outcome, path, ...landHistory(extra, source, path, landing) };
  return { ...outcome, path, ...(source.kind === 'settings' ? landSettings : landFile)(extra, path, landing) };
}

function landFile(
  { entry, kind, needs, grants, path: staged }: IncomingExtra,
  path: string,
  { drafts }: ExtraLanding,
): Result {
  const [ours, theirs] = [drafts.read(path), readFileSync(staged)];
  const toFill = (text: string): string[] | undefined =>
    MASK_PATTERN.test(text) && kind !== 'memory' ? ['its text'] : undefined;
  if (!ours) {
    drafts.write(path, theirs, entry.executable && needs === 'trust' ? 0o700 : undefined);
    return { status: 'new', grants, toFill: toFill(theirs.toString()) };
  }
  if (ours.equals(theirs) || isSameUnmasked(ours.toString(), theirs.toString()))
    return { status: 'unchanged', grants: [] };
  if ((kind !== 'memory' && kind !== 'instructions') || !entry.name.endsWith('.md'))
    return { status: 'kept', grants: [] };
  const added = mergeMarkdown(ours.toString(), theirs.toString()).slice(ours.toString().length);
  if (added === '') return { status: 'unchanged', grants: [] };
  drafts.write(path, Buffer.concat([ours, Buffer.from(added)]));
  return { status: 'merged', grants: [fileGrant(entry.name, Buffer.from(added))], toFill: toFill(added) };
}

function landSettings({ settings = {} }: IncomingExtra, path: string, { drafts, notes }: ExtraLanding): Result {
  const ours = drafts.read(path)?.toString();
  try {
    const { edits, kept, toFill } = mergeSettings(parseSettings(ours ?? '', path), settings);
    if (edits.length === 0) return { status: 'unchanged', grants: [], kept };
    drafts.write(path, editSettings(ours ?? '', path, edits));
    const grants = edits.flatMap((edit) => grantsIn('value' in edit ? edit.value : edit.append, edit.path));
    return { status: ours === undefined ? 'new' : 'merged', grants, kept, toFill };
  } catch (error) {
    if (!(error instanceof BatonError)) throw error;
    notes.push(`Settings were not merged. ${error.message}`);
    return { status: 'kept', grants: [] };
  }
}

function landHistory(extra: IncomingExtra, source: PromptHistory, path: string, landing: ExtraLanding): Result {
  const identify = (record: Json): string => JSON.stringify(source.identity.map((key) => record.value(key)));
  // Counted, since two prompts can be typed within one tick of the agent's clock.
  const known = new Map<string, number>();
  for (const identity of unlessMissing(() => [...mapRecords(readBatches(path), identify)]) ?? []) {
    known.set(identity, (known.get(identity) ?? 0) + 1);
  }
  function isNew(record: Json): boolean {
    const identity = identify(record);
    const count = known.get(identity) ?? 0;
    if (count > 0) known.set(identity, count - 1);
    return count === 0 && isWantedPrompt(record, source, landing);
  }
  const added = [...readBatches(extra.path)]
    .map((batch) => filterRecords(batch, isNew))
    .filter(({ length }) => length > 0);
  if (added.length === 0) return { status: 'unchanged', grants: [] };
  const exists = stampOf(path) !== undefined;
  landing.changes.push({ kind: 'append', path, staged: landing.stage.write(added) });
  return { status: exists ? 'merged' : 'new', grants: [] };
}

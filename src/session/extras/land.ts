import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { unlessMissing } from '../../base/disk.ts';
import { BatonError, errorCode, errorMessage } from '../../base/errors.ts';
import { type Host, stateDir } from '../../base/host.ts';
import { parseSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { filterRecords, mapRecords } from '../../jsonl/records.ts';
import { MASK_PATTERN } from '../../redact/index.ts';
import { fileAt } from '../files.ts';
import { editFile } from '../stores/moving.ts';
import { Unmasking } from '../unmasking.ts';
import { type HeldFile, heldFiles } from './aside.ts';
import type { Drafts } from './drafts.ts';
import { REFERENCED } from './folders.ts';
import { fileGrant, type Grant } from './grants.ts';
import type { IncomingExtra } from './incoming.ts';
import { landSettings, landWording } from './land-settings.ts';
import { fillsMasks, isSameUnmasked, mergeMarkdown, withRealLines } from './merge.ts';
import { isWantedPrompt, type MachineScope } from './read.ts';
import { referencesIn, referencesOf, SETTINGS_FILE } from './references.ts';
import { type PromptHistory, pathIn } from './source.ts';

/** A symbol, since it is for the plan's text and no part of the JSON. */
export const WOULD_LAND_AT = Symbol('would land at');

export interface ExtraOutcome {
  kind: IncomingExtra['kind'];
  agent?: string;
  name: string;
  /**
   * `kept`: the receiver has a different one, which stays. `withheld`: it needs consent that was not given, or what
   * `detail` says. `aside`: nothing of it lands, because of a mask.
   */
  status: 'new' | 'merged' | 'unchanged' | 'kept' | 'withheld' | 'aside';
  needs: IncomingExtra['needs'];
  path?: string;
  /** For a file that needs consent: its path, once that is given. */
  [WOULD_LAND_AT]?: string;
  /** The receiver's folder, for what belongs to a project. */
  project?: string;
  /** What it adds, or would add if it were not withheld. */
  grants: Grant[];
  /** Settings in which the receiver's own value stays. */
  kept?: string[];
  /** Where a mask stands in for a secret that the user has to fill in. */
  toFill?: string[];
  /** What would run or decide with a mask in it. It lies in `file`, where no agent looks. */
  aside?: { file: string; line: number; setting?: string; reason: string }[];
  detail?: string;
}

export interface ExtraLanding extends Pick<MachineScope, 'wantsProject' | 'sessions'> {
  host: Host;
  stage: Stage;
  drafts: Drafts;
  trust: boolean;
  withContext: boolean;
  /** The sender's homes, which the receiver's dotfiles may still name. */
  formerHomes?: string[];
  /** Receives changes that do not go through `drafts`. */
  changes: Change[];
  notes: string[];
}

export interface SetupLanding extends ExtraLanding {
  held: ReadonlyMap<string, HeldFile>;
  /** Where the bundle's files land. */
  paths: ReadonlySet<string>;
  /** Returns where it put the content. */
  keepAside(placed: Placed, content: string, ending?: string): string;
}

/** `project` is the receiver's path, for an extra that belongs to one. */
export interface ArrivingExtra {
  extra: IncomingExtra;
  project?: string;
  /** Its project has yet to be cloned, which git refuses to do into a folder that holds a file. */
  awaitsClone?: boolean;
}

export interface Placed extends ArrivingExtra {
  path: string;
  /** Absent for a binary file, and where the bundle's text is not what lands. */
  text?: string;
}

export type Result = Pick<ExtraOutcome, 'status' | 'kept' | 'toFill' | 'grants' | 'aside' | 'detail'>;

/** They land together, since a hook waits for its script, and a file outside an agent's folders needs a referrer. */
export function landExtras(arriving: ArrivingExtra[], given: ExtraLanding): ExtraOutcome[] {
  const { host, trust, withContext, drafts } = given;
  const allowed = { none: true, context: trust || withContext, trust, never: false };
  const places = new Map<ArrivingExtra, Placed>();
  const referenced = new Set<string>();
  for (const each of arriving) {
    if (!allowed[each.extra.needs]) continue;
    const placed = place(each, host);
    const { extra, path, text = '' } = placed;
    if (extra.entry.name.startsWith(REFERENCED) && !referenced.has(path)) continue;
    places.set(each, placed);
    const references = extra.settings ? referencesOf(host, path, extra.settings) : referencesIn(host, path, text);
    if (extra.kind !== 'memory') for (const reference of references) referenced.add(reference.path);
  }
  const merged = new Set([...places.values()].flatMap(({ extra, path }) => (extra.settings ? path : [])));
  const isNeeded = ({ path, text = '' }: Placed): boolean =>
    !merged.has(path) && !(MASK_PATTERN.test(text) && isSameUnmasked(drafts.read(path)?.toString() ?? '', text));
  const landing: SetupLanding = {
    ...given,
    held: heldFiles([...places.values()].filter(isNeeded), ({ path, text = '' }) => referencesIn(host, path, text)),
    paths: new Set([...places.values()].map(({ path }) => path)),
    keepAside({ path }, content, ending = '') {
      const name = basename(path) + ending;
      const file = join(stateDir(host), 'aside', digestOf(`${dirname(path)}\n${content}`), name);
      if (!drafts.read(file)) drafts.write(file, content);
      return file;
    },
  };

  return arriving.map((each): ExtraOutcome => {
    const { entry, kind, needs, grants } = each.extra;
    const outcome = { kind, needs, agent: entry.agent, name: entry.name, project: each.project, grants };
    const placed = places.get(each);
    if (!placed && (allowed[needs] || needs === 'never')) return { ...outcome, status: 'withheld', needs: 'never' };
    if (!placed) return { ...outcome, status: 'withheld', [WOULD_LAND_AT]: pathOf(each, host) };
    if (kind === 'files' && each.awaitsClone)
      return {
        ...outcome,
        status: 'withheld',
        [WOULD_LAND_AT]: placed.path,
        detail: 'clone the project, and import again',
      };
    try {
      return { ...outcome, path: placed.path, ...landPlaced(placed, landing, merged.has(placed.path)) };
    } catch (error) {
      if (!(error instanceof BatonError) && errorCode(error) !== 'EISDIR') throw error;
      given.notes.push(
        `${kind === 'settings' ? 'Settings were' : `${placed.path} was`} not merged. ${errorMessage(error)}`,
      );
      return { ...outcome, path: placed.path, status: 'kept', grants: [] };
    }
  });
}

const digestOf = (content: Buffer | string): string => createHash('sha256').update(content).digest('hex').slice(0, 12);

function place(arriving: ArrivingExtra, host: Host): Placed {
  const { kind, settings, path } = arriving.extra;
  const content = kind === 'changes' || kind === 'history' || settings ? undefined : readFileSync(path);
  return { ...arriving, text: content?.includes(0) ? undefined : content?.toString(), path: pathOf(arriving, host) };
}

function pathOf({ extra, project = '' }: ArrivingExtra, host: Host): string {
  const { source, entry } = extra;
  if (extra.kind === 'changes') return join(stateDir(host), 'patches', `${digestOf(readFileSync(extra.path))}.patch`);
  return source ? pathIn(host, source, entry.name, project) : (extra.destination?.(host, project) ?? '');
}

function landPlaced(placed: Placed, landing: SetupLanding, isMerged: boolean): Result {
  const { extra, path, project = '', text = '' } = placed;
  const { source, settings } = extra;
  const marker = source?.kind === 'memory' ? source.marker?.(landing.host, project) : undefined;
  if (marker && !landing.drafts.read(marker.path)) landing.drafts.write(marker.path, marker.text);
  if (source?.kind === 'history') return landHistory(placed, source, landing);
  if (settings) return landSettings(placed, settings, landing);
  if (isMerged) return landWording(placed, text, landing);
  const held = landing.held.get(path);
  if (held) return { status: 'aside', grants: [], aside: [{ file: landing.keepAside(placed, text), ...held }] };
  return landFile(placed, landing);
}

function landFile(placed: Placed, landing: SetupLanding): Result {
  const { extra, path } = placed;
  const { entry, kind, needs, grants } = extra;
  const { drafts } = landing;
  const [ours, theirs] = [drafts.read(path), readFileSync(extra.path)];
  const toFill = (text: string): string[] | undefined =>
    MASK_PATTERN.test(text) && kind !== 'memory' ? ['its text'] : undefined;
  if (!ours) {
    drafts.write(path, theirs, entry.executable && needs === 'trust' ? 0o700 : undefined);
    return { status: 'new', grants, toFill: toFill(theirs.toString()) };
  }
  const [own, other] = [ours.toString(), theirs.toString()];
  if (fillsMasks(own, other)) {
    drafts.write(path, theirs);
    return { status: 'merged', grants };
  }
  if (ours.equals(theirs) || (placed.text !== undefined && isSameUnmasked(own, other)))
    return { status: 'unchanged', grants: [] };
  if (kind === 'files' && SETTINGS_FILE.test(path) && !entry.name.startsWith(REFERENCED)) {
    const result = landSettings(placed, parseSettings(other, path), landing);
    return { ...result, detail: landWording(placed, other, landing).detail };
  }
  if ((kind !== 'memory' && kind !== 'instructions') || !entry.name.endsWith('.md'))
    return { status: 'kept', grants: [] };
  const { text: unmasked, real } = withRealLines(own, other);
  const added = mergeMarkdown(unmasked, other).slice(unmasked.length);
  if (added === '' && real.length === 0) return { status: 'unchanged', grants: [] };
  drafts.write(path, Buffer.concat([real.length > 0 ? Buffer.from(unmasked) : ours, Buffer.from(added)]));
  const shown = Buffer.from([...real, added].join('\n'));
  return { status: 'merged', grants: [fileGrant(entry.name, shown)], toFill: toFill(added) };
}

function landHistory({ extra, path }: Placed, source: PromptHistory, landing: ExtraLanding): Result {
  const exists = stampOf(path) !== undefined;
  const identify = (record: Json): string => JSON.stringify(source.identity.map((key) => record.value(key)));
  const unmasking = new Unmasking();
  // A prompt that is known only by its text has another name once that is masked.
  const byTime = () => (record: Json) => (source.owner ? identify(record) : undefined);
  if (exists && landing.trust)
    unmasking.learn(fileAt('history.jsonl', path), fileAt('history.jsonl', extra.path), byTime);
  const unmasked = unmasking.isEmpty ? [] : editFile(path, unmasking.edit, landing.stage, { shared: true });

  // Counted, since two prompts can be typed within one tick of the agent's clock.
  const known = new Map<string, number>();
  const ours = unmasked[0]?.staged ?? path;
  for (const identity of unlessMissing(() => [...mapRecords(readBatches(ours), identify)]) ?? []) {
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
  if (added.length + unmasked.length === 0) return { status: 'unchanged', grants: [] };
  landing.changes.push(...unmasked);
  if (added.length > 0) landing.changes.push({ kind: 'append', path, staged: landing.stage.write(added) });
  return { status: exists ? 'merged' : 'new', grants: [] };
}

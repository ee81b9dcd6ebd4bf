import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from '../../base/disk.ts';
import { ifDecodable, sameBytes } from '../../base/protobuf.ts';
import { readSettings } from '../../base/settings/documents.ts';
import type { Change } from '../../journal/changes.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import type { Json } from '../../jsonl/json.ts';
import { type ProjectMove, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { putText } from '../../session/stores/landing.ts';
import { editLog, moveFields, removeFiles } from '../../session/stores/moving.ts';
import { moveSettingKeys } from '../../session/stores/settings.ts';
import { changeRows, unknownSchema } from '../../session/stores/tables.ts';
import { reviseProfile } from './profile.ts';
import { annotationPath, CLI, type Store } from './stores.ts';
import { type Revision, reviseList } from './summaries.ts';
import { reviseSummaryTable } from './summary-table.ts';

const TRUSTED = 'trustedWorkspaces';

/** The changes that keep all of a store's lists in step. */
export function reviseIndexes(store: Store, revision: Revision, stage: Stage): Change[] {
  const { product, home, summaries, profile } = store;
  return [
    ...['jetbox', 'agyhub'].flatMap((name) => reviseCache(join(home, `${name}_summaries_proto.pb`), revision, stage)),
    ...reviseAnnotations(store, revision, stage),
    ...(product === CLI ? reviseLatest(store, revision, stage) : []),
    ...(product === CLI && revision.move ? moveSetup(store, revision.move, stage) : []),
    ...(summaries ? changeRows(summaries, reviseSummaryTable(summaries, product, revision), stage) : []),
    ...(profile ? changeRows(profile, reviseProfile(profile, revision), stage) : []),
  ];
}

/** A missing cache stays missing: one with only baton's entries would look complete. */
function reviseCache(path: string, revision: Revision, stage: Stage): Change[] {
  const before = stampOf(path);
  if (!before) return [];
  const list = readFileSync(path);
  const revised = ifDecodable(() => reviseList(list, revision));
  if (!revised) throw unknownSchema(path, 'it cannot be decoded');
  return sameBytes(revised, list) ? [] : [{ kind: 'replace', path, staged: stage.write(revised), before }];
}

/** A title that is only in the table is lost on resume. */
function reviseAnnotations(store: Store, { put = [], drop }: Revision, stage: Stage): Change[] {
  const octal = (character: string): string => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`;
  const created = put.flatMap(({ id, title }): Change | [] => {
    const path = annotationPath(store, id);
    const quoted = title.replace(/["\\]/g, '\\$&').replace(/[^ -\uffff]/g, octal);
    return title && !stampOf(path) ? { kind: 'create', path, staged: stage.write(`title: "${quoted}"\n`) } : [];
  });
  return drop ? removeFiles([annotationPath(store, drop)]) : created;
}

const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

/** Protobuf's text format escapes bytes, so the string is put together as bytes. */
export function annotatedTitle(store: Store, id: string): string | undefined {
  const quoted = /(?:^|\s)title\s*:\s*"((?:[^"\\]|\\.)*)"/.exec(readText(annotationPath(store, id)) ?? '')?.[1];
  const asBytes = (text: string): string => Buffer.from(text).toString('latin1');
  const bytes = asBytes(quoted ?? '').replace(
    /\\(?:([0-7]{1,3})|x(\w\w)|u(\w{4})|(.))/g,
    (_, octal, hex, unit, other) => {
      if (other) return ESCAPES[other] ?? other;
      const character = String.fromCharCode(octal ? Number.parseInt(octal, 8) : Number.parseInt(hex ?? unit, 16));
      return unit ? asBytes(character) : character;
    },
  );
  return Buffer.from(bytes, 'latin1').toString() || undefined;
}

export function latestPath({ home }: Store): string {
  return join(home, 'cache', 'last_conversations.json');
}

/** `agy -c` goes by this file alone. */
function reviseLatest(store: Store, { put = [], drop, move }: Revision, stage: Stage): Change[] {
  const path = latestPath(store);
  if (move) return moveSettingKeys(path, [], move, stage);
  const old = readSettings(path);
  if (!old && stampOf(path)) return [];
  const latest = Object.fromEntries([
    ...Object.entries(old ?? {}).filter(([, id]) => id !== drop),
    ...put.flatMap(({ project, id }) => (project === UNKNOWN_PROJECT ? [] : [[project, id]])),
  ]);
  if (JSON.stringify(latest) === JSON.stringify(old ?? {})) return [];
  return putText(path, `${JSON.stringify(latest, null, 2)}\n`, stage);
}

function moveSetup({ home }: Store, move: ProjectMove, stage: Stage): Change[] {
  const movePrompt = (record: Json): void => moveFields(record, ['workspace'], move);
  return [
    ...editLog(join(home, 'history.jsonl'), movePrompt, stage, { shared: true }),
    ...moveSettingKeys(join(home, 'settings.json'), [TRUSTED], move, stage, ([key]) => key === TRUSTED),
  ];
}

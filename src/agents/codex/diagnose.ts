import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isFolder } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import type { Settings } from '../../base/settings/documents.ts';
import type { RowChange } from '../../journal/changes.ts';
import { readBatches } from '../../jsonl/lines.ts';
import type { Diagnosis, Problem } from '../../session/adapter.ts';
import { refile } from '../../session/stores/moving.ts';
import { changeRows } from '../../session/stores/tables.ts';
import { Catalog } from './catalog.ts';
import { databasesOf, indexStored, requireKnownIndex, type Schema } from './database.ts';
import {
  activePath,
  CONFIG,
  defaultProvider,
  hasProvider,
  isCompressed,
  isStored,
  type Rollout,
  readConfig,
} from './layout.ts';
import { type Header, isEarly, isSubagent, readRollout, readStart } from './rollout.ts';

interface Home {
  catalog: Catalog;
  index: string;
  /** Absent if there is no index that baton can change. */
  schema?: Schema;
  config: Settings;
}

type Fault = Omit<Problem, 'session'> | undefined;

const CHECKS = [byteOrderMark, misfiled, unindexed, misspelled, brokenBase, unknownProvider];

export function diagnose(host: Host): Diagnosis {
  const catalog = Catalog.of(host);
  const home: Home = { catalog, index: databasesOf(host).index, config: readConfig(catalog.root) };
  const problems: Problem[] = [];
  try {
    if (catalog.indexFault) throw catalog.indexFault;
    home.schema = requireKnownIndex(home.index);
  } catch (error) {
    if (!(error instanceof BatonError)) throw error;
    problems.push({ message: error.message });
  }
  let newest = { time: 0, version: undefined as string | undefined };
  for (const id of catalog.threads.keys()) {
    const rollout = catalog.live(id) as Rollout;
    const header = catalog.header(rollout);
    if (catalog.scan.skipped.has(rollout.path)) continue;
    if (!header) {
      const message = `${rollout.path} does not start as a rollout does, so Codex cannot resume it.`;
      problems.push({ session: id, message });
      continue;
    }
    // What baton writes has no version of Codex.
    const time = header.version === '0.0.0' ? 0 : (header.createdAt ?? 0);
    if (time > newest.time) newest = { time, version: header.version };
    if (isSubagent(header.source)) continue;
    const isOld = header.version === '0.0.0' && !isCompressed(rollout.path) && isEarly(rollout.path);
    for (const check of isOld ? [earlyForm] : CHECKS) {
      const fault = check(home, rollout, header);
      if (fault) problems.push({ session: id, ...fault });
    }
  }
  return { version: newest.version, problems };
}

const BOM = Buffer.from('\ufeff');

function byteOrderMark(_: Home, { path }: Rollout): Fault {
  if (isCompressed(path)) return undefined;
  const [start] = readStart(path);
  if (!start.subarray(0, BOM.length).equals(BOM)) return undefined;
  return {
    message: `${path} starts with a byte order mark, so Codex cannot resume it.`,
    repair({ stage }) {
      const { size, mtimeMs } = statSync(path);
      const staged = stage.write(readBatches(path, { start: BOM.length }));
      return [{ kind: 'replace', path, staged, before: { size, mtimeMs }, mtimeMs }];
    },
  };
}

function earlyForm(home: Home, rollout: Rollout, header: Header): Fault {
  const { path } = rollout;
  const repair: Problem['repair'] = (context) => {
    const { size, mtimeMs } = statSync(path);
    const rewritten = home.catalog.rewrite(rollout, { size, mtimeMs }, context.stage.write(readRollout(path)), mtimeMs);
    return [...rewritten, ...(unindexed(home, rollout, header)?.repair?.(context) ?? [])];
  };
  const message = `${path} is in a form from 2025 that Codex no longer resumes.`;
  return header.cwd ? { message, repair } : { message: `${message} It records no directory, so baton cannot mend it.` };
}

function misspelled({ catalog, index, schema }: Home, { thread: id }: Rollout): Fault {
  const stored = catalog.rows?.get(id)?.cwd;
  if (!schema || !stored || !isFolder(stored)) return undefined;
  const cwd = catalog.indexed(stored);
  if (cwd === stored) return undefined;
  return {
    message: `Codex's index has its directory as ${stored}, but the picker and --last look for ${cwd}.`,
    repair: ({ stage }) => changeRows(index, [{ op: 'update', table: 'threads', key: { id }, values: { cwd } }], stage),
  };
}

/** With an index, its row is all that counts. */
function misfiled({ catalog }: Home, rollout: Rollout): Fault {
  const { path } = rollout;
  if (catalog.rows || catalog.isArchived(rollout) || /\d{4}[\\/]\d\d[\\/]\d\d$/.test(dirname(path))) return undefined;
  return {
    message: `${path} is outside the folder of its day, so Codex does not find it when it scans.`,
    repair: () => refile(path, activePath(catalog.root, path)),
  };
}

function unindexed({ catalog, config, index, schema }: Home, rollout: Rollout, header: Header): Fault {
  if (!schema) return undefined;
  const { thread: id, path } = rollout;
  const indexed = catalog.rows?.get(id)?.rollout_path;
  if (indexed === undefined) {
    if (catalog.isArchived(rollout)) return undefined;
    const whole = { ...header, provider: header.provider ?? defaultProvider(config) };
    return {
      message: "It has no row in Codex's index, so the picker and --last miss it.",
      repair: ({ stage }) =>
        changeRows(index, indexStored(catalog, rollout, whole, Math.round(statSync(path).mtimeMs), schema), stage),
    };
  }
  if (isStored(indexed)) return undefined;
  const row: RowChange = { op: 'update', table: 'threads', key: { id }, values: { rollout_path: path } };
  return {
    message: `Codex's index looks for it at ${indexed}, but it is at ${path}.`,
    repair: ({ stage }) => changeRows(index, [row], stage),
  };
}

function brokenBase({ catalog }: Home, { thread }: Rollout, { base }: Header): Fault {
  if (!base) return undefined;
  const parent = catalog.rollouts.get(base.rollout)?.path;
  if (parent && (isCompressed(parent) || statSync(parent).size >= base.endOffset)) return undefined;
  return {
    message:
      `It builds on rollout ${base.rollout}, which ${parent ? 'has become shorter' : 'is gone'}, so Codex cannot resume it. ` +
      'Restore that file, or save what is left as a bundle.',
    fix: ['baton', 'share', thread],
  };
}

function unknownProvider({ catalog, config }: Home, { thread }: Rollout, header: Header): Fault {
  const provider = catalog.rows?.get(thread)?.model_provider ?? header.provider;
  if (!provider || hasProvider(config, provider)) return undefined;
  return {
    message:
      `It ran on the provider "${provider}", which ${join(catalog.root, CONFIG)} no longer defines, so Codex cannot ` +
      `resume it. Define it again, or continue a copy on "${defaultProvider(config)}".`,
    fix: ['codex', 'fork', thread],
  };
}

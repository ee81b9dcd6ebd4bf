import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BatonError } from '../../errors.ts';
import type { Settings } from '../../extras/documents.ts';
import type { Host } from '../../host.ts';
import type { Diagnosis, Problem } from '../adapter.ts';
import { Catalog } from './catalog.ts';
import { defaultProvider, hasProvider, readConfig } from './config.ts';
import { type Databases, databasesOf, requireKnownIndex } from './database.ts';
import { activePath, CONFIG, plainPath, type Rollout } from './layout.ts';
import { type Header, isSubagent, readStart } from './rollout.ts';

interface Home {
  catalog: Catalog;
  databases: Databases;
  config: Settings;
}

type Fault = Omit<Problem, 'session'> | undefined;

export function diagnose(host: Host): Diagnosis {
  const catalog = Catalog.of(host);
  const home = { catalog, databases: databasesOf(host), config: readConfig(catalog.root) };
  const problems = indexProblems(home);
  let newest = { time: 0, version: undefined as string | undefined };
  for (const id of catalog.threads.keys()) {
    const rollout = catalog.live(id) as Rollout;
    const header = catalog.header(rollout);
    if (!header) {
      problems.push({
        session: id,
        message: `${rollout.path} does not start as a rollout does, so Codex cannot resume it.`,
      });
      continue;
    }
    // What baton writes has no version of Codex.
    const time = header.version === '0.0.0' ? 0 : (header.createdAt ?? 0);
    if (time > newest.time) newest = { time, version: header.version };
    if (isSubagent(header.source)) continue;
    for (const check of [byteOrderMark, misfiled, unindexed, brokenBase, unknownProvider]) {
      const fault = check(home, rollout, header);
      if (fault) problems.push({ session: id, ...fault });
    }
  }
  return { version: newest.version, problems };
}

function indexProblems({ catalog, databases }: Home): Problem[] {
  try {
    if (catalog.indexFault) throw catalog.indexFault;
    requireKnownIndex(databases.index);
    return [];
  } catch (error) {
    if (error instanceof BatonError) return [{ message: error.message }];
    throw error;
  }
}

function byteOrderMark(_: Home, { path }: Rollout): Fault {
  const [start] = readStart(path);
  if (start[0] !== 0xef) return undefined;
  return {
    message: `${path} starts with a byte order mark, so Codex cannot resume it.`,
    fix: ['perl', '-i', '-pe', 's/^\\xEF\\xBB\\xBF// if $. == 1', path],
  };
}

function misfiled({ catalog }: Home, rollout: Rollout): Fault {
  const { path, thread } = rollout;
  const isFound =
    catalog.isArchived(rollout) || catalog.rows?.has(thread) || /\d{4}[\\/]\d\d[\\/]\d\d$/.test(dirname(path));
  if (isFound) return undefined;
  return {
    message: `${path} is outside the folder of its day, so Codex does not find it when it scans.`,
    fix: ['sh', '-c', 'mkdir -p "$2" && mv -n "$1" "$2"', 'sh', path, dirname(activePath(catalog.root, path))],
  };
}

function unindexed({ catalog, databases }: Home, rollout: Rollout): Fault {
  const { thread, path } = rollout;
  if (!catalog.rows) return undefined;
  const indexed = catalog.rows.get(thread)?.rollout_path;
  if (indexed === undefined) {
    if (catalog.isArchived(rollout)) return undefined;
    return {
      message: "It has no row in Codex's index, so the picker and --last miss it. Opening it once adds the row.",
      fix: ['codex', 'resume', thread],
    };
  }
  if (existsSync(plainPath(indexed)) || existsSync(`${plainPath(indexed)}.zst`)) return undefined;
  const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`;
  return {
    message: `Codex's index looks for it at ${indexed}, but it is at ${path}.`,
    fix: ['sqlite3', databases.index, `UPDATE threads SET rollout_path = ${quoted(path)} WHERE id = ${quoted(thread)}`],
  };
}

function brokenBase({ catalog }: Home, { thread }: Rollout, { base }: Header): Fault {
  if (!base) return undefined;
  const parent = catalog.rollouts.get(base.rollout)?.path;
  if (parent && (parent !== plainPath(parent) || statSync(parent).size >= base.endOffset)) return undefined;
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

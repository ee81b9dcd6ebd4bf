import { basename, join } from 'node:path';
import type { Host } from '../../base/host.ts';
import type { Diagnosis, Problem } from '../../session/adapter.ts';
import { refile } from '../../session/stores/moving.ts';
import { Scan } from '../../session/stores/scan.ts';
import { faultIn } from './check.ts';
import { DamagedLogError } from './frames.ts';
import { type Generation, generationsIn, projectFolders, sessionFolder, sessionFolders } from './layout.ts';
import { formatProblem, readHeader } from './list.ts';

/** DSH passes over none of these: each stops it from loading a session, or all of them. */
export function diagnose(host: Host): Diagnosis {
  const problems: Problem[] = [];
  // What cannot be read is named by the listing.
  const scan = new Scan();
  for (const folder of projectFolders(host)) {
    for (const { name } of scan
      .entries(folder)
      .filter((entry) => entry.isFile() && /\.jsonl(\.zstd)?$/.test(entry.name))) {
      problems.push({ message: `${join(folder, name)} is in no session's folder, which DSH refuses. Move it away.` });
    }
  }
  const folders = sessionFolders(host);
  const logs = folders.flatMap(generationsIn);
  const plain = logs.find(({ isCompressed }) => !isCompressed);
  if (plain && logs.some(({ isCompressed }) => isCompressed)) {
    problems.push({ message: `${plain.path} is plain and other logs are compressed, so DSH rejects them all.` });
  }
  const seen = new Map<string, string>();
  for (const folder of folders) problems.push(...sessionProblems(host, folder, seen, scan));
  return { problems };
}

function sessionProblems(host: Host, folder: string, seen: Map<string, string>, scan: Scan): Problem[] {
  const [log] = generationsIn(folder);
  const stored = log && scan.readFile(log.path, () => readHeader(log));
  if (!log || scan.skipped.has(log.path)) return [];
  if (!stored) return [{ session: basename(folder), message: `${log.path} does not open with a header.` }];
  const { id: session, project } = stored;
  const [twin, expected] = [seen.get(session), sessionFolder(host, project, session)];
  seen.set(session, folder);
  if (twin) return [{ session, message: `It is in both ${twin} and ${folder}, which DSH refuses. Move one away.` }];
  if (folder !== expected) {
    return [
      {
        session,
        message: `Its header puts it in ${expected}, so DSH refuses it here.`,
        repair: () => refile(folder, expected),
      },
    ];
  }
  const message = formatProblem(log) ?? contentProblem(log);
  return message ? [{ session, message }] : [];
}

function contentProblem(log: Generation): string | undefined {
  try {
    const fault = faultIn(log);
    return fault && `DSH refuses its log, now or after the next turn: ${fault}.`;
  } catch (error) {
    if (error instanceof DamagedLogError) return error.message;
    throw error;
  }
}

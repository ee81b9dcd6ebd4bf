import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { untilChanged } from '../../base/folder-readings.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { readHead } from '../../session/files.ts';
import { Scan } from '../../session/stores/scan.ts';

// Claude Code 2.0 kept a subagent's log beside the sessions. Only its records say whose it is.

const ownersIn = untilChanged(readOwners);

/** Their paths, by the names under which later versions keep them below the session's folder. */
export function oldSubagentLogs(id: string, transcript: string): Record<string, string> {
  const folder = dirname(transcript);
  const names = (ownersIn(folder).get(id) ?? []).filter((name) => !existsSync(join(folder, id, 'subagents', name)));
  return Object.fromEntries(names.map((name) => [`subagents/${name}`, join(folder, name)]));
}

function readOwners(folder: string): Map<string, string[]> {
  const scan = new Scan();
  const bySession = new Map<string, string[]>();
  for (const { name } of scan.entries(folder)) {
    if (!/^agent-[\w-]+\.jsonl$/.test(name)) continue;
    const path = join(folder, name);
    const owner = scan.readFile(path, () => firstRecord(readHead(path), (record) => record.text('sessionId')));
    if (owner) bySession.set(owner, [...(bySession.get(owner) ?? []), name]);
  }
  return bySession;
}

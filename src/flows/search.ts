import { FileCache } from '../base/caches.ts';
import { errorMessage } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import { Pool } from '../bundle/workers/pool.ts';
import { formatOf } from '../jsonl/formats.ts';
import { plainPathOf } from '../session/files.ts';
import { SEARCH, Search, type SearchJob } from './search-task.ts';
import type { StoredSession } from './select.ts';

export interface SearchOptions {
  signal?: AbortSignal;
  /** Is told of each session that could not be read. */
  onProblem?(problem: string): void;
}

/** A pool is sized for packing, and a byte takes about this much of that time to search. */
const COST_PER_BYTE = 0.1;

/** The sessions whose title or conversation holds `text`, ignoring case, in order and as they are found. */
export async function* sessionsMentioning<T extends StoredSession>(
  host: Host,
  stored: T[],
  text: string,
  { signal, onProblem }: SearchOptions = {},
): AsyncGenerator<T> {
  const search = new Search(text, signal);
  const branched = new FileCache<boolean>(host, 'branched-logs');
  const foundHere = new Set<T>();
  const report = ({ session }: T, problem: string): void =>
    onProblem?.(`Session ${session.id} could not be searched: ${problem}`);

  /** Searches what only this thread can read, and leaves the rest to the job. */
  async function addLogs(item: T, job: SearchJob): Promise<boolean> {
    const { adapter, session } = item;
    if (search.isIn(session.title)) return true;
    for (const log of adapter.store.files(host, session)) {
      if (formatOf(log.name) !== 'log') continue;
      const path = plainPathOf(log);
      if (path) job.logs.push({ name: log.name, path, isBranched: branched.lookUp(path) });
      else if (await search.isInLog(adapter.format, log)) return true;
    }
    return false;
  }

  async function* jobs(): AsyncGenerator<SearchJob & { index: number }> {
    for (const [index, item] of stored.entries()) {
      const job: SearchJob = { agent: item.adapter.name, bytes: item.session.bytes * COST_PER_BYTE, logs: [] };
      try {
        if (await addLogs(item, job)) foundHere.add(item);
      } catch (error) {
        signal?.throwIfAborted();
        report(item, errorMessage(error));
      }
      yield { ...job, index, logs: foundHere.has(item) ? [] : job.logs };
    }
  }

  const pool = new Pool(stored.reduce((sum, { session }) => sum + session.bytes, 0) * COST_PER_BYTE, signal);
  try {
    for await (const [{ index }, { isFound, logs = [], problem }] of pool.map(SEARCH, text, jobs())) {
      for (const { path, isBranched } of logs) branched.remember(path, isBranched);
      if (problem) report(stored[index], problem);
      if (isFound || foundHere.has(stored[index])) yield stored[index];
    }
    branched.save();
  } finally {
    await pool.close();
  }
}

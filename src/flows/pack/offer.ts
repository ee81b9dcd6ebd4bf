import { posix } from 'node:path';
import { TRANSCRIPT } from '../../session/adapter.ts';
import type { Survey } from '../../work/survey.ts';
import { type FlowOptions, hostOf } from '../options.ts';
import { type Selection, selectSessions } from '../select.ts';
import { surveysOf } from './work.ts';

/** Work that `withChanges` would carry. */
export interface WorkOffer extends Survey {
  /** `isSuggested` is false for an untracked file that no session touched and no hand-off brought. */
  files: (Survey['files'][number] & { isSuggested: boolean })[];
}

const CHANGES_FILES = /write|edit|patch|create|replace|bash|shell|exec|command|run/i;
const NOT_IN_A_NAME = /[\s"'`=<>|;&(),:*\\/]/;

/** What the chosen sessions' checkouts have and their remotes lack. */
export async function offerWork(options: Selection & FlowOptions): Promise<WorkOffer[]> {
  const host = hostOf(options);
  const { stored } = await selectSessions(host, options);
  const surveys = surveysOf(host, stored);
  const untouched = new Set(
    surveys.flatMap(({ files }) => files.filter((file) => file.state === 'untracked' && !file.wasReceived)),
  );
  for (const { adapter, session } of untouched.size > 0 ? stored : []) {
    for (const log of adapter.store.files(host, session)) {
      if (log.name !== TRANSCRIPT && !log.name.endsWith('.jsonl')) continue;
      for (const item of adapter.format.readConversation(log)) {
        // A file that was only read, or listed in a result, is not the session's work.
        if (item.kind !== 'call' || !CHANGES_FILES.test(item.name)) continue;
        const input = JSON.stringify(item.input ?? '').replace(/\\+n/g, ' ');
        for (const file of untouched) if (names(input, posix.basename(file.path))) untouched.delete(file);
      }
    }
  }
  return surveys.map((survey) => ({
    ...survey,
    files: survey.files.map((file) => ({ ...file, isSuggested: !untouched.has(file) })),
  }));
}

function names(text: string, name: string): boolean {
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1))
    if (NOT_IN_A_NAME.test(text[at - 1]) && NOT_IN_A_NAME.test(text[at + name.length])) return true;
  return false;
}

import { posix } from 'node:path';
import { BatonError } from '../../base/errors.ts';
import { workTreeOf } from '../../base/git.ts';
import { type Host, typedPath } from '../../base/host.ts';
import { plural } from '../../base/text.ts';
import type { Contents } from '../../carriers/contents.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';
import { type Survey, surveyWork } from '../../work/survey.ts';
import { type FlowOptions, hostOf } from '../options.ts';
import { type Selection, selectSessions } from '../select.ts';

/** The ids of the sessions in each checkout. A repository of dotfiles at the home is no project's. */
function checkoutsOf(host: Host, sessions: { session: { id: string; project: string } }[]): Map<string, string[]> {
  const checkouts = new Map<string, string[]>();
  for (const { session } of sessions) {
    const top = workTreeOf(session.project);
    if (top && top !== host.home && !checkouts.get(top)?.push(session.id)) checkouts.set(top, [session.id]);
  }
  return checkouts;
}

export async function addWork(host: Host, contents: Contents, leaveOut: string[] = []): Promise<void> {
  const { gatherWork } = await import('../../work/gather.ts');
  const { notes, kind } = contents;
  const checkouts = checkoutsOf(host, contents.sessions);
  if (checkouts.size === 0) notes.push('There are no changes to add, because the project is not in a git repository.');
  const unwanted = new Set(leaveOut.map((path) => typedPath(host, path)));
  if (unwanted.size > 0) notes.push(`Left out the changes to ${plural(unwanted.size, 'file')}, as you chose.`);
  contents.work = [...checkouts].flatMap(([top, sessions]) => {
    try {
      const work = gatherWork(host, top, { sessions, leaveOut: unwanted, notes });
      if (!work && kind === 'share') notes.push(`There is no unpushed or uncommitted work to add from ${top}.`);
      return work ?? [];
    } catch (error) {
      if (!(error instanceof BatonError) || checkouts.size === 1) throw error;
      notes.push(`Left out the code of ${top}. ${error.message}`);
      return [];
    }
  });
}

/** The checkouts that have work which their remote lacks. One that git cannot read has none to offer. */
function surveysOf(host: Host, sessions: Parameters<typeof checkoutsOf>[1]): Survey[] {
  return [...checkoutsOf(host, sessions)].flatMap(([top, ids]) => {
    try {
      const survey = surveyWork(host, top, ids);
      return survey.commits + survey.files.length > 0 ? survey : [];
    } catch (error) {
      if (error instanceof BatonError) return [];
      throw error;
    }
  });
}

export function amountOf({ commits, files }: Survey): string {
  const parts = [
    commits > 0 && plural(commits, 'unpushed commit'),
    files.length > 0 && plural(files.length, 'uncommitted file'),
  ];
  return parts.filter(Boolean).join(' and ');
}

export function noteWorkLeftBehind(host: Host, { sessions, notes }: Contents): void {
  for (const survey of surveysOf(host, sessions))
    notes.push(`Work stays behind in ${survey.project}: ${amountOf(survey)}. --with-changes takes it along.`);
}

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

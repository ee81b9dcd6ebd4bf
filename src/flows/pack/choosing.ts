import { setTimeout } from 'node:timers/promises';
import { Tally } from '../../base/collections.ts';
import { UsageError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import type { Contents } from '../../carriers/contents.ts';
import type { LeftOut } from '../../session/counts.ts';
import { unreachedFiles } from '../../session/pruning.ts';
import { promptsIn } from '../../session/turns.ts';
import { choosesTurns, excerptOf, liveAndInert, type SessionWithFiles, type TurnOptions } from '../excerpt.ts';
import { handingTurns, mayHaveLeftTurns, turnsLeftBehind, withoutTurns } from '../handing-over.ts';
import { maskTexts, shortTitle } from '../masking.ts';
import { type FlowOptions, hostOf } from '../options.ts';
import { type Selection, type StoredSession, selectSessions } from '../select.ts';

export interface ChoiceOptions extends TurnOptions, Selection {
  /** Goes to the receiver, and to their model. */
  message?: string;
}

const LONGEST_MESSAGE = 4000;

/** Narrows a share's sessions to the turns that go, and adds the message. */
export async function withChoices(host: Host, contents: Contents, options: ChoiceOptions): Promise<Contents> {
  const message = options.message?.replace(/\r\n?/g, '\n').trim() || undefined;
  if (message && message.length > LONGEST_MESSAGE)
    throw new UsageError(`The message has ${message.length} characters, and may have ${LONGEST_MESSAGE}. Shorten it.`);
  if (contents.kind === 'export') {
    if (options.this || choosesTurns(options)) throw new UsageError('--all takes every session, whole.');
    return { ...contents, message };
  }
  const isExcerpt = choosesTurns(options, contents.sessions.length);
  if (options.this) await awaitHandingTurn(host, contents.sessions[0]);
  const sessions = contents.sessions.map((item) => {
    const { adapter } = item;
    if (!isExcerpt && !options.this && !mayNeedCutting(host, item)) return item;
    const leftOut = new Tally<LeftOut>();
    const { handing, ...whole } = shareable(host, item, options, leftOut);
    const going: SessionWithFiles = isExcerpt ? excerptOf(adapter, whole, options, leftOut) : whole;
    // An excerpt comes back as a session of its own, so it needs no record of what stayed.
    return { adapter, ...going, files: () => going.files, leftOut, handing: going.excerpt ? undefined : handing };
  });
  return { ...contents, sessions, message };
}

/** Only someone who types the command in the agent's shell mode waits this long, since they start no turn. */
const LONGEST_WAIT_MS = 1000;

/** An agent writes its log a moment late, so a quick model's command can start before its turn is stored. */
async function awaitHandingTurn(host: Host, stored: StoredSession): Promise<void> {
  if (!stored.adapter.format.cut) return;
  const deadline = Date.now() + LONGEST_WAIT_MS;
  while (Date.now() < deadline && shareable(host, stored, { this: true }, new Tally()).handing.length === 0)
    await setTimeout(LONGEST_WAIT_MS / 10);
}

/** A session that cannot be read is left for packing, which names it and goes on with the others. */
function mayNeedCutting(host: Host, { adapter, session, files }: Contents['sessions'][number]): boolean {
  try {
    return mayHaveLeftTurns(host, adapter, session.id, () => files()[0]);
  } catch {
    return false;
  }
}

/** A session without the turns that hand it over, now or on an earlier trip. `handing` names the present ones. */
export function shareable(
  host: Host,
  { adapter, session }: StoredSession,
  selection: Selection,
  leftOut: Tally<LeftOut>,
): SessionWithFiles & { handing: string[] } {
  const live = liveAndInert(adapter, { session, files: adapter.store.files(host, session) }, leftOut);
  const [whole, ...others] = live.files;
  const handing = selection.this && adapter.format.cut ? handingTurns(adapter, whole) : [];
  const names = new Set([...turnsLeftBehind(host, adapter, session.id, whole), ...handing]);
  const { log, count } = names.size > 0 ? withoutTurns(adapter, whole, names) : { log: whole, count: 0 };
  leftOut.add('turns that hand the session over', count);
  const unreached = unreachedFiles(adapter.format, count > 0 ? [log, ...others] : []);
  return { session: live.session, files: [log, ...others.filter((file) => !unreached.has(file))], handing };
}

/** The turns of one session that `turns` can choose from, each with the masked start of its prompt. */
export async function listTurns(options: Selection & FlowOptions): Promise<{ turn: number; prompt: string }[]> {
  const host = hostOf(options);
  const { stored } = await selectSessions(host, options);
  choosesTurns({ lastTurns: 1 }, stored.length);
  const [log] = shareable(host, stored[0], options, new Tally()).files;
  const prompts = maskTexts(host, promptsIn(stored[0].adapter, log), { projects: [stored[0].session.project] });
  return prompts.map((prompt, index) => ({ turn: index + 1, prompt: shortTitle(prompt) }));
}

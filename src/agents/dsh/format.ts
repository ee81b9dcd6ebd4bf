import type { Json } from '../../jsonl/json.ts';
import type { Format, SessionFile } from '../../session/adapter.ts';
import { words } from '../../session/filtering.ts';
import { lastIn } from '../../session/note.ts';
import { titleAtEnd } from '../../session/writing.ts';
import { dialect, readConversation, writeConversation } from './conversation.ts';
import { CONVERSATION, nameOf, seqOf } from './events.ts';
import { filterSession } from './filter.ts';

const OTHERS = words(`
    session session/end-seed session/title session/title-llm-request system/message developer/message request/header
    request/context assistant/chunk text-chunks reasoning-chunks tool-call-chunks llm/retry llm/retry-started
    approval/asked approval/decided approval/policy permission/preset sandbox/mode plan/mode agent-preset/selected
    working-directory/change agent/inbox/spliced command/run command/done hook/invoked hook/result todo/write
    goal/change schedule/change feedback/record subagent/catalog subagent/descriptor team/member team/task
    team/message/queued team/message/delivered tool/code-dispatch-start tool/code-dispatch tool-workflow/run-start
    tool-workflow/run-end tool-workflow/agent-start tool-workflow/agent-end web/deepseek-search-llm-request
  `);

/** DSH wants turns numbered without gaps, and the system message in the first. So the log's opening always stays. */
function mend(): (event: Json, stays: boolean) => boolean {
  const opening = new Set(['turn/start', 'step/start', 'system/message']);
  /** What stayed of a turn that goes, and stands in for the same event of the first that stays. */
  const borrowed = new Set<string>();
  let turn = 0;
  return (event, stays) => {
    const type = event.text('type') ?? '';
    const opens = opening.delete(type);
    if (opens && !stays) borrowed.add(type);
    else if (!stays || borrowed.delete(type)) return false;
    if (type === 'turn/start') turn++;
    const data = event.get('data');
    if (typeof data?.value('turn') === 'number') data.set('turn', turn);
    return true;
  };
}

const nextSeq = (log: SessionFile): number =>
  (lastIn(log, (event) => (event.get('seq') ? seqOf(event) : undefined)) ?? -1) + 1;

export const format: Format = {
  harmlessState: /^session\.storedFormat$/,
  promptState: /^(user\/message|session\/title(-llm-request)?|request\/header\.data\.header\.(system|tools))(\.|$)/,
  filter: filterSession,
  vocabulary: { kindOf: (event) => event.text('type'), known: new Set([...CONVERSATION, ...OTHERS]) },
  identify: () => nameOf,
  dialect,
  readConversation,
  writeConversation,

  cut: {
    isHeader: (event) => event.text('type') === 'session',
    opensTurn: (event) => event.text('type') === 'turn/start',
    isTitle: (event) => event.text('type') === 'session/title',
    isSummary: (event) => /^compaction\//.test(event.text('type') ?? '') || event.get('surfaceOp')?.isObject === true,
    mend,
  },

  /** The filter drops a message whose source is not the user. */
  writeNote(log, { text, id, time }) {
    const data = { id, role: 'user', source: { kind: 'baton' }, content: [{ type: 'text', text }] };
    return [{ type: 'user/message', seq: nextSeq(log), time, data, surfaceOp: 'append' }];
  },

  writeTitle: titleAtEnd((log, { text: title, time }) => {
    const data = { title, messageSeqs: [], source: { kind: 'user' } };
    return { type: 'session/title', seq: nextSeq(log), time, data };
  }),
};

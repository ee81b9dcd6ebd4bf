import { forEachRecord } from '../../jsonl/records.ts';
import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { toDataUrl } from '../../session/content.ts';
import type { Conversation, FinishedCall, Picture, PortableItem } from '../../session/conversation.ts';
import { shownOutput } from '../../session/digest.ts';
import { logOf } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { NO_MODEL, NO_TOKENS } from './old-messages.ts';
import type { Product } from './product.ts';
import { parseModel, rowIdsFor } from './records.ts';

export function writeConversation(conversation: Conversation, product: Product): SessionFile[] {
  return [logOf(TRANSCRIPT, () => recordsOf(conversation, product))];
}

function* recordsOf(conversation: Conversation, { version, defaultAgent: agent }: Product): Generator<object> {
  const { id, title, project, items, after, model, provider } = conversation;
  let current: { id: string; role: string } | undefined;
  let prompt: string | undefined;
  let held = 0;
  forEachRecord(after?.read() ?? [], (record) => {
    held++;
    if (record.get('data')?.text('role') === 'user') prompt = record.text('id');
  });
  const nextId = rowIdsFor(id, held);
  const times = (time: number): object => ({ time_created: time, time_updated: time });

  function message(role: 'user' | 'assistant', { id, time }: { id: string; time: number }, more?: object): object {
    // The item's id stands in the message's, for lineage.
    current = { id: nextId('msg') + id.replaceAll('-', ''), role };
    if (role === 'user') prompt = current.id;
    const own =
      role === 'user'
        ? { time: { created: time }, model: parseModel(model, provider) ?? NO_MODEL }
        : {
            time: { created: time, completed: time },
            parentID: prompt,
            ...NO_MODEL,
            mode: agent,
            path: { cwd: project, root: project },
            cost: 0,
            tokens: NO_TOKENS,
            finish: 'stop',
          };
    return { type: 'message', id: current.id, ...times(time), data: { role, agent, ...own, ...more } };
  }
  /** A part's id is unique in the database only with its message's. */
  const partId = (): string => nextId('prt') + uuidFrom(current?.id ?? '').slice(0, 8);
  const part = (time: number, data: object): object => ({
    type: 'part',
    id: partId(),
    message_id: current?.id,
    ...times(time),
    data,
  });
  const attachment = (image: Picture): object => ({
    ...fileOf(image),
    id: partId(),
    sessionID: id,
    messageID: current?.id,
  });

  let previous: PortableItem | undefined;
  let todos: object[] = [];
  for (const item of items) {
    const { time } = item;
    if (!previous && !after) {
      yield { type: 'session', id, slug: 'converted', directory: project, title, version, ...times(time) };
    }
    if (item.kind === 'compaction') {
      yield message('user', { id: uuidFrom(item.id), time });
      yield part(time, { type: 'compaction', auto: false });
      yield message('assistant', item, { summary: true, mode: 'compaction', agent: 'compaction' });
      yield part(time, { type: 'text', text: item.summary });
    } else if (item.kind === 'image') {
      if (current?.role !== 'user') yield message('user', item);
      yield part(time, fileOf(item));
    } else {
      // The terminal shows one text for each prompt, so only images share a message with one.
      if (item.role !== 'user' || previous?.kind !== 'image') yield message(item.role, item);
      if (item.text) yield part(time, { type: 'text', text: item.text });
      for (const call of 'calls' in item ? item.calls : []) {
        yield part(time, toolOf(call, time, call.images.map(attachment)));
        if (call.shared?.tool === 'todo' && !call.failed) todos = call.input.todos as object[];
      }
    }
    previous = item;
  }
  for (const [position, todo] of after || !previous ? [] : todos.entries())
    yield { type: 'todo', status: 'pending', ...todo, position, ...times(previous?.time ?? 0) };
}

const fileOf = ({ mediaType, base64 }: Picture): object => ({
  type: 'file',
  mime: mediaType,
  url: toDataUrl(mediaType, base64),
});

function toolOf(
  { id, name, input, output, failed, shared }: FinishedCall,
  time: number,
  attachments: object[],
): object {
  // The terminal draws these from the metadata.
  const metadata = shared?.tool === 'shell' ? { output: shownOutput(output) } : shared?.tool === 'todo' ? input : {};
  const outcome = failed
    ? { status: 'error', error: output }
    : { status: 'completed', output, title: name, metadata, ...(attachments.length > 0 && { attachments }) };
  return { type: 'tool', tool: name, callID: id, state: { input, ...outcome, time: { start: time, end: time } } };
}

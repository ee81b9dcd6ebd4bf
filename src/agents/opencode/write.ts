import { type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { toDataUrl } from '../../session/content.ts';
import type { Conversation, PortableItem } from '../../session/conversation.ts';
import { logOf } from '../../session/files.ts';
import { rowIdsFor } from './ids.ts';
import { parseModel } from './model.ts';
import { CONVERTED, VERSION } from './records.ts';

/** opencode requires a model on every message, and none of its own wrote these. */
const NO_MODEL = { providerID: CONVERTED, modelID: 'converted' };
const NO_TOKENS = { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } };

export function writeConversation(conversation: Conversation): SessionFile[] {
  return [logOf(TRANSCRIPT, () => recordsOf(conversation))];
}

function* recordsOf({ id, title, project, items, model, provider }: Conversation): Generator<object> {
  const nextId = rowIdsFor(id);
  let current: { id: string; role: string } | undefined;
  let prompt: string | undefined;
  const times = (time: number): object => ({ time_created: time, time_updated: time });

  function message(role: 'user' | 'assistant', time: number, more?: object): object {
    current = { id: nextId('msg'), role };
    if (role === 'user') prompt = current.id;
    const own =
      role === 'user'
        ? { time: { created: time }, model: parseModel(model, provider) ?? NO_MODEL }
        : {
            time: { created: time, completed: time },
            parentID: prompt,
            ...NO_MODEL,
            mode: 'build',
            path: { cwd: project, root: project },
            cost: 0,
            tokens: NO_TOKENS,
            finish: 'stop',
          };
    return { type: 'message', id: current.id, ...times(time), data: { role, agent: 'build', ...own, ...more } };
  }
  function part(time: number, data: object): object {
    return { type: 'part', id: nextId('prt'), message_id: current?.id, ...times(time), data };
  }

  let previous: PortableItem | undefined;
  for (const item of items) {
    const time = Math.floor(item.time);
    if (!previous) {
      yield { type: 'session', id, slug: 'converted', directory: project, title, version: VERSION, ...times(time) };
    }
    if (item.kind === 'compaction') {
      yield message('user', time);
      yield part(time, { type: 'compaction', auto: false });
      yield message('assistant', time, { summary: true, mode: 'compaction', agent: 'compaction' });
      yield part(time, { type: 'text', text: item.summary });
    } else if (item.kind === 'image') {
      if (current?.role !== 'user') yield message('user', time);
      yield part(time, { type: 'file', mime: item.mediaType, url: toDataUrl(item.mediaType, item.base64) });
    } else {
      // The terminal shows one text for each prompt, so only images share a message with one.
      if (item.role !== 'user' || previous?.kind !== 'image') yield message(item.role, time);
      yield part(time, { type: 'text', text: item.text });
    }
    previous = item;
  }
}

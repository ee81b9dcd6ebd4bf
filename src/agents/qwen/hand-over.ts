import type { Addition, Format, SessionFile } from '../../session/adapter.ts';
import { logOf } from '../../session/files.ts';
import { endingWith, lastIn, transcriptIn } from '../../session/note.ts';
import { isTitle, isUnchained, TITLE_FILE } from './filter.ts';
import { LINKS } from './layout.ts';

function recordAfter(log: SessionFile, { id, sessionId, project, time }: Addition): object {
  const parentUuid = lastIn(log, (record) => (isUnchained(record) ? undefined : record.text(LINKS.id))) ?? null;
  return { uuid: id, parentUuid, sessionId, timestamp: new Date(time).toISOString(), cwd: project };
}

export const handOver: Pick<Format, 'cut' | 'writeNote' | 'writeTitle'> = {
  cut: { links: LINKS, isTitle, isSummary: (record) => record.text('subtype') === 'chat_compression' },

  writeNote: (log, note) => [
    { ...recordAfter(log, note), type: 'user', message: { role: 'user', parts: [{ text: note.text }] } },
  ],

  writeTitle(files, title) {
    const log = transcriptIn(files);
    const systemPayload = { customTitle: title.text, titleSource: 'manual' };
    const body = { type: 'system', provenance: 'system', subtype: 'custom_title', systemPayload };
    const beside = logOf(TITLE_FILE, () => [{ version: 1, displayName: title.text, source: 'manual' }]);
    const hasFile = files.some(({ name }) => name === TITLE_FILE);
    return [endingWith(log, [{ ...recordAfter(log, title), ...body }]), ...(hasFile ? [beside] : [])];
  },
};

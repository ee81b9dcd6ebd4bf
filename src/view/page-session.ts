import { formatOf } from '../jsonl/formats.ts';
import type { SessionFile } from '../session/adapter.ts';
import type { Image, Message } from '../session/conversation.ts';
import type { ReadableSession } from '../session/readable.ts';
import { clockOf, type Entry, fieldsOf, gistOf, SessionReader, type ToolUse, turnOf } from './entries.ts';
import { diffOf, escaped, looksLikeDiff, marked, preformatted } from './html.ts';
import { rendered } from './markdown.ts';

/** A browser lays out only the stretches that are in sight. */
const STRETCH_ENTRIES = 40;
/** A longer diff starts folded. */
const OPEN_DIFF_LINES = 40;

interface Voices {
  user: string;
  assistant: string;
}

const SUBAGENT_VOICES: Voices = { user: 'Task', assistant: 'Subagent' };

export function* sessionHtml(session: ReadableSession): Generator<string> {
  const reader = new SessionReader(session);
  yield* conversationHtml(reader.conversation(), reader, { user: 'User', assistant: session.adapter.label });
  let heading = '<h3>Also in this session</h3>';
  for (const file of reader.rest()) {
    yield heading;
    heading = '';
    const entries = formatOf(file.name) === 'log' ? [...(reader.conversation(file.name) ?? [])] : [];
    yield* entries.length > 0 ? subagentHtml(entries, reader, file.name) : fileHtml(file);
  }
}

export function* fileHtml({ name, read }: SessionFile): Generator<string> {
  yield opening('fold', 'File', name);
  if (formatOf(name) === 'binary') yield '<p class="label">A binary file, which was not scanned.</p>';
  else for (const batch of read()) yield textOrDiff(batch.toString());
  yield '</details>';
}

function* conversationHtml(
  entries: Iterable<Entry> | undefined,
  reader: SessionReader,
  voices: Voices,
): Generator<string> {
  let count = 0;
  let speaker: Message['role'] | undefined;
  yield '<div class="stretch">';
  for (const entry of entries ?? []) {
    if (++count % STRETCH_ENTRIES === 0) yield '</div><div class="stretch">';
    const isAside = entry.kind === 'note' || entry.kind === 'compaction';
    const role = 'role' in entry && entry.role === 'user' ? 'user' : 'assistant';
    if (!isAside && (role !== speaker || (role === 'user' && entry.kind === 'message'))) {
      const time = entry.kind === 'tool' ? entry.call?.time : entry.time;
      yield `<p class="speaker ${role}">${escaped(voices[role])} <time>${clockOf(time)}</time>${turnOf(entry)}</p>`;
      speaker = role;
    }
    yield entryHtml(entry);
    const subagent = entry.kind === 'tool' && reader.subagentOf(entry);
    if (subagent) yield* subagentHtml(subagent, reader, gistOf(fieldsOf(entry.call?.input)));
  }
  yield '</div>';
}

function* subagentHtml(entries: Iterable<Entry>, reader: SessionReader, about: string): Generator<string> {
  yield opening('fold subagent', 'Subagent', about);
  yield* conversationHtml(entries, reader, SUBAGENT_VOICES);
  yield '</details>';
}

function entryHtml(entry: Entry): string {
  switch (entry.kind) {
    case 'message':
      return `<article class="${entry.role}" tabindex="-1">${rendered(entry.text)}</article>`;
    case 'image':
      return imageHtml(entry);
    case 'reasoning':
      return `${opening('fold aside', 'Reasoning', '')}${rendered(entry.text)}</details>`;
    case 'compaction':
      return `${opening('fold aside', 'Compacted', 'From here the model sees this summary')}${rendered(entry.summary)}</details>`;
    case 'note':
      return `${opening('fold aside', entry.label, gistOf([['', entry.text.replace(/<\/?[\w-]+>/g, ' ')]]))}${preformatted(entry.text)}</details>`;
    case 'tool':
      return toolHtml(entry);
  }
}

function opening(classes: string, name: string, gist: string, badges = '', isOpen = false): string {
  const summary = `<b>${escaped(name)}</b><span class="gist">${escaped(gist)}</span>${badges}`;
  return `<details class="${classes}"${isOpen ? ' open' : ''}><summary>${summary}</summary>`;
}

function toolHtml({ call, result, images }: ToolUse): string {
  const fields = fieldsOf(call?.input);
  const parts = [...fields, ...(result ? [[result.failed ? 'error' : 'result', result.text]] : [])];
  const body = parts.map(([name, text]) => `<p class="label">${marked(name)}</p>${textOrDiff(text)}`).join('');
  const badges = [
    body.includes('<mark') ? '<span class="badge warn">masks</span>' : '',
    result?.failed ? '<span class="badge bad">failed</span>' : '',
    result ? '' : '<span class="badge">no result</span>',
  ];
  const change = result?.diff ?? fields.find(([, text]) => looksLikeDiff(text))?.[1];
  return [
    `${opening('fold tool', call?.name ?? 'Result', gistOf(fields), badges.join(''))}${body}</details>`,
    change && !result?.failed ? changeHtml(change) : '',
    ...images.map(imageHtml),
  ].join('');
}

function changeHtml(change: string): string {
  const { html, lines, added, removed } = diffOf(change);
  const counts = `<span class="badge good">+${added}</span><span class="badge bad">−${removed}</span>`;
  return `${opening('fold change', 'Diff', '', counts, lines <= OPEN_DIFF_LINES)}${html}</details>`;
}

function textOrDiff(text: string): string {
  return looksLikeDiff(text) ? diffOf(text).html : preformatted(text);
}

/** Only plain pictures: an SVG is a document. */
function imageHtml({ mediaType, base64 }: Image): string {
  if (!/^image\/(png|jpe?g|gif|webp|avif|bmp)$/i.test(mediaType) || /[^\w+/=\s]/.test(base64)) {
    return `<p class="label">An attachment of type ${escaped(mediaType)}, which is not shown or scanned.</p>`;
  }
  const image = `<img alt="An image in the session" loading="lazy" src="data:${mediaType};base64,${base64}">`;
  return `<button class="picture" type="button" title="Enlarge or shrink. Images are not scanned for secrets.">${image}</button>`;
}

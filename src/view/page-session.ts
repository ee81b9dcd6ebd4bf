import { formatOf } from '../jsonl/formats.ts';
import type { SessionFile } from '../session/adapter.ts';
import { fromDataUrl } from '../session/content.ts';
import type { Message, Picture } from '../session/conversation.ts';
import type { ReadableSession } from '../session/readable.ts';
import {
  changesOf,
  countLines,
  type FileChange,
  inProject,
  linesOfDiff,
  looksLikeDiff,
  type Setting,
} from './diffs.ts';
import {
  clockOf,
  describeImage,
  type Entry,
  fieldsOf,
  gistOf,
  SessionReader,
  settingOf,
  type ToolUse,
  turnOf,
} from './entries.ts';
import { diffHtml, escaped, marked, preformatted } from './html.ts';
import { rendered } from './markdown.ts';
import { placeOfFile } from './survey.ts';
import { Shown } from './unshown.ts';

/** A browser lays out only the stretches that are in sight. */
const STRETCH_ENTRIES = 40;
/** A longer diff starts folded. */
const OPEN_DIFF_LINES = 40;

interface Voices {
  user: string;
  assistant: string;
}

const SUBAGENT_VOICES: Voices = { user: 'Task', assistant: 'Subagent' };

/** One session on its way to the page. */
interface Reading extends Setting {
  reader: SessionReader;
  shown: Shown;
}

export function* sessionHtml(session: ReadableSession): Generator<string> {
  const reader = new SessionReader(session);
  const reading = { ...settingOf(session), reader, shown: new Shown() };
  yield* conversationHtml(reader.conversation(), reading, { user: 'User', assistant: session.adapter.label });
  yield '<h3>Also in this session</h3>';
  const logs = new Set(session.files.filter(({ name }) => formatOf(name) === 'log'));
  for (const file of reader.rest()) {
    const entries = logs.has(file) ? [...(reader.conversation(file.name) ?? [])] : [];
    if (entries.length === 0) logs.delete(file);
    yield* entries.length > 0 ? subagentHtml(entries, reading, file.name) : fileHtml(file);
  }
  yield* restHtml(logs, reading.shown);
}

const BASE64 = /^[A-Za-z\d+/]{200}[A-Za-z\d+/]*={0,2}$/;

function* restHtml(logs: Iterable<SessionFile>, shown: Shown): Generator<string> {
  let count = 0;
  yield `${opening('fold aside rest', 'Everything else', 'the text in its records that is not shown above')}<div class="stretch">`;
  for (const log of logs) {
    for (const [field, text] of shown.restOf(log)) {
      if (++count % STRETCH_ENTRIES === 0) yield '</div><div class="stretch">';
      const data = fromDataUrl(text) ?? (BASE64.test(text) ? { mediaType: 'unknown type', base64: text } : undefined);
      yield `<p class="label">${escaped(field)}</p>${data ? imageHtml(data) : preformatted(text)}`;
    }
  }
  yield '</div></details>';
}

export function* fileHtml({ name, read }: SessionFile): Generator<string> {
  yield opening('fold', 'File', name);
  if (formatOf(name) === 'binary') {
    const ending = name.slice(name.lastIndexOf('.') + 1).toLowerCase();
    const mediaType = PICTURE.test(`image/${ending}`) ? `image/${ending}` : ending;
    const chunks = Array.from(read(), (chunk) => Buffer.from(chunk));
    yield imageHtml({ mediaType, base64: Buffer.concat(chunks).toString('base64') });
  } else for (const batch of read()) yield textOrDiff(batch.toString());
  yield '</details>';
}

function* conversationHtml(entries: Iterable<Entry> | undefined, reading: Reading, voices: Voices): Generator<string> {
  let count = 0;
  let speaker: Message['role'] | undefined;
  yield '<div class="stretch">';
  for (const entry of entries ?? []) {
    if (++count % STRETCH_ENTRIES === 0) yield '</div><div class="stretch">';
    const isAside = entry.kind === 'note' || entry.kind === 'compaction';
    const role = 'role' in entry && entry.role === 'user' ? 'user' : 'assistant';
    if (!isAside && (role !== speaker || (role === 'user' && entry.kind === 'message'))) {
      const time = entry.kind === 'tool' ? entry.call?.time : entry.time;
      const turn = 'turn' in entry && entry.turn ? ` data-turn="${entry.turn}"` : '';
      yield `<p class="speaker ${role}"${turn}>${escaped(voices[role])} <time>${clockOf(time)}</time>${turnOf(entry)}</p>`;
      speaker = role;
    }
    reading.shown.add(contentOf(entry));
    yield entryHtml(entry, reading);
    const subagent = entry.kind === 'tool' && reading.reader.subagentOf(entry);
    if (subagent) yield* subagentHtml(subagent, reading, gistOf(fieldsOf(entry.call?.input)));
  }
  yield '</div>';
}

/** What `entryHtml` shows of it. */
function contentOf(entry: Entry): unknown {
  if (entry.kind === 'tool') {
    const { call, result, images } = entry;
    return [call?.name, call?.input, result?.text, result?.diff, images.map(contentOf)];
  }
  if (entry.kind === 'image') return [entry.mediaType, entry.base64];
  return entry.kind === 'compaction' ? entry.summary : entry.text;
}

function* subagentHtml(entries: Iterable<Entry>, reading: Reading, about: string): Generator<string> {
  yield opening('fold subagent', 'Subagent', about);
  yield* conversationHtml(entries, reading, SUBAGENT_VOICES);
  yield '</details>';
}

function entryHtml(entry: Entry, setting: Setting): string {
  switch (entry.kind) {
    case 'message':
      return entry.role === 'user'
        ? `<article class="user" tabindex="-1">${preformatted(entry.text)}</article>`
        : replyHtml(entry.text);
    case 'image':
      return imageHtml(entry);
    case 'reasoning':
      return `${opening('fold aside', 'Reasoning', '')}${replyHtml(entry.text)}</details>`;
    case 'compaction':
      return `${opening('fold aside', 'Compacted', 'From here the model sees this summary')}${replyHtml(entry.summary)}</details>`;
    case 'note':
      return `${opening('fold aside', entry.label, gistOf([['', entry.text.replace(/<\/?[\w-]+>/g, ' ')]]))}${preformatted(entry.text)}</details>`;
    case 'tool':
      return toolHtml(entry, setting);
  }
}

function replyHtml(text: string): string {
  const button =
    '<button class="show-raw" type="button" aria-pressed="false" title="Show it as the model wrote it (R for all)">Raw</button>';
  return `<article class="assistant">${button}<div class="formatted">${rendered(text)}</div><div class="raw">${preformatted(text)}</div></article>`;
}

function opening(classes: string, name: string, gist: string, badges = '', attributes = ''): string {
  const summary = `<b>${escaped(name)}</b><span class="gist">${escaped(gist)}</span>${badges}`;
  return `<details class="${classes}"${attributes}><summary>${summary}</summary>`;
}

function toolHtml(use: ToolUse, setting: Setting): string {
  const { call, result, images } = use;
  const fields = fieldsOf(call?.input);
  const parts = [...fields];
  if (result) parts.push([result.failed ? 'error' : 'result', result.text]);
  if (result?.failed && result.diff) parts.push(['diff', result.diff]);
  const body = parts.map(([name, text]) => `<p class="label">${marked(name)}</p>${textOrDiff(text)}`).join('');
  const badges = [
    body.includes('<mark') ? '<span class="badge warn">masks</span>' : '',
    result?.failed ? '<span class="badge bad">failed</span>' : '',
    result ? '' : '<span class="badge">no result</span>',
  ];
  const changes = changesOf(use, setting);
  const gist = changes.map(({ path }) => path).join(', ') || inProject(gistOf(fields), setting.project);
  return [
    `${opening('fold tool', call?.name ?? 'Result', gist, badges.join(''))}${body}</details>`,
    ...changes.map((change) => changeHtml(change, setting)),
    ...images.map(imageHtml),
  ].join('');
}

function changeHtml({ path, lines }: FileChange, { project }: Setting): string {
  const { added, removed } = countLines(lines);
  const counts = `<span class="badge good">+${added}</span><span class="badge bad">−${removed}</span>`;
  const attributes = ` data-place="${escaped(placeOfFile(project, path))}"${lines.length <= OPEN_DIFF_LINES ? ' open' : ''}`;
  return `${opening('fold change', 'Diff', path, counts, attributes)}${diffHtml(lines)}</details>`;
}

function textOrDiff(text: string): string {
  return looksLikeDiff(text) ? diffHtml(linesOfDiff(text)) : preformatted(text);
}

/** Only plain pictures are drawn: an SVG is a document. */
const PICTURE = /^image\/(png|jpe?g|gif|webp|avif|bmp)$/i;

function imageHtml(picture: Picture): string {
  const { mediaType, base64 } = picture;
  const about = escaped(describeImage(picture));
  if (/[^\w+/=\s]/.test(base64)) return `<p class="label">${about}</p>${preformatted(base64)}`;
  if (!PICTURE.test(mediaType)) {
    // The name never has an ending that a double click would run.
    const name = /\bpdf$/i.test(mediaType) ? 'attachment.pdf' : 'attachment.txt';
    const link = `<a download="${name}" href="data:application/octet-stream;base64,${base64}">Save it to read it</a>`;
    return `<p class="label">${about}, not scanned for secrets. ${link}</p>`;
  }
  const image = `<img alt="An image in the session" loading="lazy" src="data:${mediaType};base64,${base64}">`;
  return `<button class="picture" type="button" title="Enlarge or shrink. Images are not scanned for secrets.">${image}</button>`;
}

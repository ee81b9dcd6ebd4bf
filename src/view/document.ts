import MarkdownIt, { type Env } from 'markdown-it';
import { plural } from '../base/text.ts';
import { formatOf } from '../jsonl/formats.ts';
import { createNeutraliser, osOfPath, type Root } from '../rewrite/index.ts';
import { MARKER } from '../rewrite/tokens.ts';
import type { Readable, ReadableSession } from '../session/readable.ts';
import { changesOf, countLines, type Setting } from './diffs.ts';
import {
  describeImage,
  type Entry,
  fieldsOf,
  gistOf,
  SessionReader,
  settingOf,
  type ToolUse,
  turnOf,
} from './entries.ts';
import { escaped, visible } from './html.ts';

/** The conversations as one Markdown document, in chunks, for a pull request or a bug report. */
export function* documentOf({ sessions, roots }: Readable, message?: string): Generator<string> {
  for (const [index, session] of sessions.entries()) {
    const relative = relativeTo(session.summary.project, roots);
    const { title, id, turns } = session.summary;
    // A title that was cut in the middle of a path would keep the start of the home.
    yield `# ${inline(relative(title).replace(/\S*[\\/]\S*…$/, '…') || id)}\n\n`;
    yield `${session.adapter.label} · ${plural(turns, 'turn')}\n\n`;
    if (message && index === 0) yield `**Message**\n\n${fenced(relative(message))}`;
    yield* new Writer(session, relative).blocks();
  }
}

class Writer {
  readonly #reader: SessionReader;
  readonly #setting: Setting;
  readonly #assistant: string;
  readonly #relative: PathShortener;

  constructor(session: ReadableSession, relative: PathShortener) {
    this.#reader = new SessionReader(session);
    this.#setting = settingOf(session);
    this.#assistant = session.adapter.label;
    this.#relative = relative;
  }

  *blocks(): Generator<string> {
    yield* this.#conversation(this.#reader.conversation(), 'User', this.#assistant);
    for (const { name } of this.#reader.rest())
      if (formatOf(name) === 'log') yield* this.#subagent(this.#reader.conversation(name));
  }

  *#conversation(entries: Iterable<Entry> | undefined, user: string, assistant: string): Generator<string> {
    let speaker = '';
    for (const entry of entries ?? []) {
      const name = 'role' in entry && entry.role === 'user' ? user : assistant;
      const isAside = entry.kind === 'note' || entry.kind === 'compaction';
      if (!isAside && (name !== speaker || turnOf(entry))) {
        yield `### ${name}${turnOf(entry)}\n\n`;
        speaker = name;
      }
      yield this.#block(entry);
      if (entry.kind === 'tool') yield* this.#subagent(this.#reader.subagentOf(entry));
    }
  }

  *#subagent(entries: Iterable<Entry> | undefined): Generator<string> {
    if (!entries) return;
    yield opening('Subagent');
    yield* this.#conversation(entries, 'Task', 'Subagent');
    yield CLOSING;
  }

  #block(entry: Entry): string {
    const relative = this.#relative;
    switch (entry.kind) {
      case 'message':
        return (entry.role === 'user' ? fenced : prose)(relative(entry.text));
      case 'image':
        return `${inline(describeImage(entry))}\n\n`;
      case 'reasoning':
        return opening('Reasoning') + prose(relative(entry.text)) + CLOSING;
      case 'compaction':
        return opening('Compacted') + prose(relative(entry.summary)) + CLOSING;
      case 'note':
        return opening(relative(entry.label)) + fenced(relative(entry.text)) + CLOSING;
      case 'tool':
        return this.#tool(entry);
    }
  }

  #tool(use: ToolUse): string {
    const { call, result, images } = use;
    const relative = this.#relative;
    const fields = fieldsOf(call?.input).map(([name, text]): [string, string] => [relative(name), relative(text)]);
    const changes = changesOf(use, this.#setting);
    const { added, removed } = countLines(changes.flatMap(({ lines }) => lines));
    const outcome =
      changes.length > 0 ? `+${added} −${removed}` : !result ? 'no result' : result.failed ? 'failed' : '';
    const gist = relative(changes.map(({ path }) => path).join(', ')) || gistOf(fields);
    const part = (name: string, text: string, language?: string): string =>
      `${inline(name)}\n\n${fenced(text, language)}`;
    return [
      opening(call?.name ?? 'Result', gist, outcome),
      ...changes.map(({ path, lines }) =>
        part(relative(path), relative(lines.map(({ text }) => text).join('\n')), 'diff'),
      ),
      // The diffs say what the arguments of an edit would.
      ...(changes.length > 0 && !fields.some(([name]) => /^(command|cmd)$/.test(name)) ? [] : fields).map(
        ([name, text]) => part(name, text),
      ),
      result?.text.trim() ? part(result.failed ? 'error' : 'result', relative(result.text)) : '',
      ...images.map((image) => `${inline(describeImage(image))}\n\n`),
      CLOSING,
    ].join('');
  }
}

const CLOSING = '</details>\n\n';

/** A blank line would end the HTML, and let what follows be read as Markdown. */
function opening(name: string, gist = '', outcome = ''): string {
  const parts = [`<b>${escaped(name)}</b>`, gist && `<code>${escaped(gist)}</code>`, outcome];
  return `<details><summary>${parts.filter(Boolean).join(' ').replace(/\s+/g, ' ')}</summary>\n\n`;
}

function inline(text: string): string {
  return visible(text)
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/[\\`*[\]<>&#|~$]|^[-+=]|(?<![^\W_])_|_(?![^\W_])/g, '\\$&');
}

function fenced(text: string, language = 'text'): string {
  const body = visible(text).trimEnd();
  const longest = (body.match(/`{3,}/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${body}\n${fence}\n\n`;
}

/** It reads as a code host does, with HTML. */
const parser = new MarkdownIt({ html: true });
const LONGEST_PROSE = 100_000;

/** A reply stays Markdown, unless it has HTML, an image to load, a hidden definition or a block that never ends. */
function prose(text: string): string {
  const source = visible(text).trimEnd();
  if (source.length > LONGEST_PROSE) return fenced(source);
  const found: Env = {};
  const blocks = parser.parse(`${source}\n\n---`, found);
  const tokens = blocks.flatMap((block) => block.children ?? block);
  const isPlain = !found.references && !tokens.some(({ type }) => type === 'image' || type.startsWith('html_'));
  return isPlain && blocks.at(-1)?.type === 'hr' ? `${source}\n\n` : fenced(source);
}

type PathShortener = (text: string) => string;

/** A root's token, with the separator after it if a name follows. */
const ROOT = /\{\{baton#(?:(\d+)[^}]*)?\}\}((?:\\*\/|\\+)(?=[^\s"'`\\/]))?/g;

const isHome = (root: Readable['roots'][number]): boolean => root.role === 'home' || 'homeOf' in root;

/** Writes the project's paths relative to it and the home as `~`, in every spelling that packing knows. */
function relativeTo(project: string, roots: Readable['roots']): PathShortener {
  const own = roots.find((root) => root.role === 'project' && root.path === project);
  // An agent's name for a project's folder spells out the home too.
  const others = roots.filter(({ role }) => role === 'home' || role === 'folder');
  const first: Root = own ?? { path: project, os: osOfPath(project) };
  const neutralise = createNeutraliser([first, ...others.map((root) => ({ ...root, isPrefix: isHome(root) }))]);
  return (text) =>
    neutralise(Buffer.from(text), 'text')
      .toString()
      .replace(ROOT, (_, id?: string, separator = '') => {
        if (id === undefined) return MARKER + separator;
        if (id === '0') return separator ? '' : '.';
        return (isHome(others[Number(id) - 1]) ? '~' : 'PROJECT') + separator;
      });
}

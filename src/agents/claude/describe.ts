import { existsSync, statSync } from 'node:fs';
import { basename, dirname, sep } from 'node:path';
import type { Json } from '../../jsonl/json.ts';
import { readBatches } from '../../jsonl/lines.ts';
import { firstRecord, mapRecords } from '../../jsonl/records.ts';
import { UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { textOf } from '../../session/content.ts';
import { linesWith, readHead, readTail, withoutOpeningNotes } from '../../session/files.ts';
import { sessionAt } from '../../session/stores/logs.ts';
import { type ClaudeSession, folderName } from './layout.ts';

// What a listing says of a session, from the two ends of its transcript.

/** Claude Code repeats a session's title and place near the end, and its own picker looks no further back. */
export const TAIL_BYTES = 64 * 1024;
/** How many records are searched for a first prompt. */
const HEAD_RECORDS = 200;

/** Returns undefined for a file that holds no conversation. */
export function describe(path: string, id: string): ClaudeSession | undefined {
  const head = readStart(path);
  if (!head.hasMessage) return undefined;
  const tail = readTail(path, statSync(path).size, TAIL_BYTES);
  for (const [type, title] of [...mapRecords(linesWith(tail, '-title"'), titleIn)].reverse())
    head.titles.set(type, title);
  const title =
    head.titles.get('custom-title') ?? titleBeside(path) ?? head.titles.get('ai-title') ?? ownSummary(head, tail);
  const project = projectOf(basename(dirname(path)), head.cwd, tail);
  return sessionAt(path, { id, agent: 'claude', project, title: title ?? head.prompt ?? head.fallback ?? '' });
}

interface Start {
  hasMessage: boolean;
  cwd?: string;
  prompt?: string;
  fallback?: string;
  /** By the type of their record. */
  titles: Map<string, string>;
  /** By the record that each ends at. */
  summaries: Map<string | undefined, string | undefined>;
}

function readStart(path: string): Start {
  const start: Start = { hasMessage: false, titles: new Map(), summaries: new Map() };
  let records = 0;
  firstRecord(readHead(path), (record) => {
    if (isWarmUp(record)) return undefined;
    const type = record.text('type');
    start.hasMessage ||= type === 'user' || (type === 'assistant' && !record.value('isSidechain'));
    start.cwd ||= record.text('cwd');
    const { prompt, fallback } = titleOffer(record);
    start.prompt ??= prompt;
    start.fallback ??= fallback;
    const title = titleIn(record);
    if (title) start.titles.set(...title);
    if (type === 'summary') start.summaries.set(record.text('leafUuid'), record.text('summary'));
    return (start.cwd && start.prompt !== undefined) || (++records > HEAD_RECORDS && start.hasMessage) || undefined;
  });
  return start;
}

/** Claude Code 2.0 began with a request of its own, in the session's log or in a subagent's. */
export const isWarmUp = (record: Json): boolean =>
  record.value('isSidechain') === true && record.get('message')?.text('content') === 'Warmup';

function titleIn(record: Json): [type: string, title: string] | undefined {
  const type = record.text('type') ?? '';
  const title = type.endsWith('-title') && (record.text('customTitle') ?? record.text('aiTitle'));
  return title ? [type, title] : undefined;
}

/** Older versions start a log with the summaries of other sessions too. Its own names a record near its end. */
function ownSummary({ summaries }: Start, tail: Buffer): string | undefined {
  const isOwn = (leaf: string | undefined): boolean => leaf === undefined || tail.includes(`"uuid":"${leaf}"`);
  return [...summaries].findLast(([leaf]) => isOwn(leaf))?.[1] || undefined;
}

export const titleFileOf = (transcript: string): string => transcript.replace(/(\.jsonl)?$/, `${sep}custom-title.json`);

function titleBeside(transcript: string): string | undefined {
  const path = titleFileOf(transcript);
  if (!existsSync(path)) return undefined;
  return firstRecord(readBatches(path), (record) => record.text('customTitle'));
}

/** `/cd` and worktrees file a session under a later directory than its first. */
function projectOf(folder: string, firstCwd: string | undefined, tail: Buffer): string {
  const isFiledHere = (cwd: string): boolean => [cwd, cwd.normalize('NFC')].some((each) => folderName(each) === folder);
  if (firstCwd && isFiledHere(firstCwd)) return firstCwd;
  const later = [...mapRecords([tail], (record) => record.text('relocatedCwd') ?? record.text('cwd'))];
  return later.findLast(isFiledHere) || firstCwd || later[0] || UNKNOWN_PROJECT;
}

/** What a message offers as the title of a session that has no name. A later `prompt` beats a `fallback`. */
function titleOffer(record: Json): { prompt?: string; fallback?: string } {
  if (record.text('type') !== 'user' || record.value('isMeta')) return {};
  const content = record.get('message')?.get('content');
  const kinds = (content?.items() ?? []).map((block) => block.text('type'));
  if (kinds.includes('tool_result')) return {};
  const text = textOf(content);
  if (record.value('isCompactSummary') || record.value('isSidechain')) return { fallback: text };
  const typed = withoutOpeningNotes(text);
  if (typed && !typed.startsWith('[Request interrupted by user')) return { prompt: typed };

  const inTag = (tag: string): string | undefined =>
    new RegExp(`<${tag}(?: [^>]*)?>([^]*?)</${tag}>`).exec(text)?.[1].trim();
  const [command, args, shell] = ['command-name', 'command-args', 'bash-input'].map(inTag);
  if (shell) return { fallback: `! ${shell}` };
  if (!command) return { fallback: inTag('teammate-message') ?? (kinds.includes('image') ? '[Image]' : undefined) };
  const line = `/${command.replace(/^\//, '')} ${args ?? ''}`.trim();
  // Claude Code's own commands, such as /model, are stored with their name first.
  return args && text.startsWith('<command-message>') ? { prompt: line } : { fallback: line };
}

import { oneLine } from '../base/text.ts';
import { formatOf } from '../jsonl/formats.ts';
import type { ReadableSession } from '../session/readable.ts';
import { clockOf, describeImage, type Entry, fieldsOf, SessionReader, type ToolUse, turnOf } from './entries.ts';

const STEP = '  ';
const SUBAGENT_STEP = '  | ';

/** A session as plain text, in batches. What it says is indented, so it cannot pass for a heading. */
export function* transcriptOf(session: ReadableSession): Generator<string> {
  const { title, agent, id, project } = session.summary;
  const reader = new SessionReader(session);
  yield `\n== ${oneLine(title) || id}\n== ${oneLine(`${agent} ${id} in ${project}`)}`;

  function* conversation(entries: Iterable<Entry> | undefined, margin: string): Generator<string> {
    for (const entry of entries ?? []) {
      yield indent(`\n${blockOf(entry, margin === '' ? 'User' : 'Task')}`, margin);
      if (entry.kind === 'tool') yield* conversation(reader.subagentOf(entry), margin + SUBAGENT_STEP);
    }
  }

  yield* conversation(reader.conversation(), '');
  for (const { name } of reader.rest()) {
    yield `\nAlso in the session: ${oneLine(name)}`;
    if (formatOf(name) === 'log') yield* conversation(reader.conversation(name), SUBAGENT_STEP);
  }
}

function blockOf(entry: Entry, asker: string): string {
  switch (entry.kind) {
    case 'message':
      return under(`${entry.role === 'user' ? asker : 'Assistant'} ${clockOf(entry.time)}${turnOf(entry)}`, entry.text);
    case 'image':
      return describeImage(entry) + turnOf(entry);
    case 'reasoning':
      return under('Reasoning', entry.text);
    case 'compaction':
      return under('Compacted; from here the model sees this summary', entry.summary);
    case 'note':
      return under(`Note: ${entry.label}`, entry.text);
    case 'tool':
      return toolBlock(entry);
  }
}

function toolBlock({ call, result, images }: ToolUse): string {
  const fields = fieldsOf(call?.input).map(([name, text]) =>
    text.includes('\n') ? under(`${name}:`, text) : `${oneLine(name)}: ${text}`,
  );
  const outcome = result ? under(result.failed ? 'Failed' : 'Result', result.text) : 'No result';
  const parts = [
    ...fields,
    outcome,
    ...(result?.diff ? [under('Diff', result.diff)] : []),
    ...images.map(describeImage),
  ];
  return under(`Tool ${call?.name ?? 'result'}`, parts.join('\n'));
}

function under(heading: string, text: string): string {
  return text.trim() === '' ? oneLine(heading) : `${oneLine(heading)}\n${indent(text.trimEnd(), STEP)}`;
}

function indent(text: string, margin: string): string {
  const lines = margin === '' ? [text] : text.split(/\r?\n/);
  return lines.map((line) => (line === '' ? margin.trimEnd() : margin + line)).join('\n');
}

import type { Json } from '../../jsonl/json.ts';
import { textOf } from '../../session/content.ts';
import { withoutOpeningNotes } from '../../session/files.ts';

/** What a message offers as the title of a session that has no name. A later `prompt` beats a `fallback`. */
export function titleOffer(record: Json): { prompt?: string; fallback?: string } {
  if (record.text('type') !== 'user' || record.value('isMeta')) return {};
  const content = record.get('message')?.get('content');
  const kinds = (content?.items() ?? []).map((block) => block.text('type'));
  if (kinds.includes('tool_result')) return {};
  const text = textOf(content);
  if (record.value('isCompactSummary')) return { fallback: text };
  const typed = withoutOpeningNotes(text);
  if (typed && !typed.startsWith('[Request interrupted by user')) return { prompt: typed };

  const inTag = (tag: string): string | undefined => new RegExp(`<${tag}>([^]*?)</${tag}>`).exec(text)?.[1].trim();
  const [command, args, shell] = ['command-name', 'command-args', 'bash-input'].map(inTag);
  if (shell) return { fallback: `! ${shell}` };
  if (!command) return { fallback: kinds.includes('image') ? '[Image]' : undefined };
  const line = `/${command.replace(/^\//, '')} ${args ?? ''}`.trim();
  // Claude Code's own commands, such as /model, are stored with their name first.
  return args && text.startsWith('<command-message>') ? { prompt: line } : { fallback: line };
}

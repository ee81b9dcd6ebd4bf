import type { Json } from '../../jsonl/json.ts';
import type { FilterContext } from '../../session/adapter.ts';
import type { FinishedCall, Item, Picture } from '../../session/conversation.ts';
import { keepsReasoning, keepsSignature } from '../../session/counts.ts';

// Messages in the form of the Gemini API, which Gemini CLI and Qwen Code store: a string, a part or a list of either.

export function partsOf(content: Json | undefined): Json[] {
  if (!content || content.isArray) return content?.items() ?? [];
  return content.isString || content.isObject ? [content] : [];
}

const isThought = (part: Json): boolean => Boolean(part.value('thought'));

export function textOf(content: Json | undefined): string {
  return partsOf(content)
    .flatMap((part) => (isThought(part) ? [] : (part.string() ?? part.text('text') ?? [])))
    .join('\n');
}

/** Takes out what the policy leaves out, and says whether anything is left. */
export function keepParts(content: Json | undefined, context: FilterContext): boolean {
  function keep(part: Json): boolean {
    for (const each of [part, ...partsOf(part.get('functionResponse')?.get('parts'))]) {
      if (each.get('inlineData')) context.kept.add('images');
    }
    if (isThought(part)) return keepsReasoning(context);
    if (part.get('thoughtSignature') && !keepsSignature(context)) part.delete('thoughtSignature');
    return true;
  }
  if (content?.isArray) return content.keepItems(keep) > 0;
  return partsOf(content).some((part) => keep(part) && part.raw.length > '""'.length);
}

/** An edit is drawn from its diff. The file before and after it is stored too, though the model saw neither. */
export function dropFileCopies(display: Json | undefined, { leftOut }: FilterContext): void {
  if (!display?.get('fileDiff')) return;
  for (const key of ['originalContent', 'newContent']) {
    if (!display.text(key)) continue;
    display.set(key, '');
    leftOut.add('whole-file copies');
  }
}

export function partItems(content: Json | undefined, role: 'user' | 'assistant'): Item[] {
  const parts = partsOf(content);
  const isAnswer = parts.some((part) => part.get('functionResponse'));
  return parts.flatMap((part): Item[] => {
    const text = part.string() ?? part.text('text');
    if (isThought(part)) return [{ kind: 'reasoning', text: text ?? '' }];
    if (text) return [{ kind: 'message', role, text }];
    const call = part.get('functionCall');
    if (call) return [callItem(call)];
    const answer = part.get('functionResponse');
    return answer ? answerItems(answer) : imageIn(part, isAnswer ? 'tool' : 'user');
  });
}

export function callItem(call: Json): Item & { kind: 'call' } {
  return { kind: 'call', id: call.text('id') ?? '', name: call.text('name') ?? '', input: call.value('args') };
}

function answerItems(answer: Json): Item[] {
  const response = answer.get('response');
  const error = response?.text('error');
  const text = error ?? response?.text('output') ?? response?.raw.toString() ?? '';
  return [
    { kind: 'result', id: answer.text('id') ?? '', text, failed: error !== undefined },
    ...partsOf(answer.get('parts')).flatMap((part) => imageIn(part, 'tool')),
  ];
}

function imageIn(part: Json, role: 'user' | 'tool'): Item[] {
  const inline = part.get('inlineData');
  const [mediaType, base64] = [inline?.text('mimeType'), inline?.text('data')];
  if (!mediaType || !base64) return [];
  return [
    mediaType.startsWith('image/')
      ? { kind: 'image', role, mediaType, base64 }
      : { kind: 'note', label: mediaType, text: '' },
  ];
}

/** Both agents put this reply after a summary. No model said it. */
export function isAcknowledgement(item: Item): boolean {
  return item.kind === 'message' && item.text === 'Got it. Thanks for the additional context!';
}

export function toPart(item: Picture | { text: string }): object {
  return 'base64' in item ? { inlineData: { mimeType: item.mediaType, data: item.base64 } } : { text: item.text };
}

export function answerParts({ id, name, output, failed, images }: FinishedCall): object[] {
  return [{ functionResponse: { id, name, response: failed ? { error: output } : { output } } }, ...images.map(toPart)];
}

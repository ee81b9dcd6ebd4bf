import type { Json } from '../../jsonl/json.ts';
import type { RecordFilter } from '../../jsonl/records.ts';
import { type FileFilter, type FilterContext, TRANSCRIPT } from '../../session/adapter.ts';
import { NO_IMAGE } from '../../session/content.ts';
import { keepsSignature, leaveOut, reasons } from '../../session/counts.ts';
import { words } from '../../session/filtering.ts';
import { blocksOf, isConversation, isPrompt, messageOf, Renumbering, sourceOf, textOf } from './events.ts';

/** Without `agentPreset`, which picks the tools and the prompt. */
const HEADER_KEYS = words('type version id createdAt isSeeded delegationDepth cwd parentSession');
const EVENT_KEYS = words('type seq time data surfaceOp sourceEventSeqs');
/** Not `meta`, in which a tool keeps whole files for display. */
const RESULT_KEYS = words('turn step message error');
const SUMMARY_KEYS = words(
  'compactionId sourceCommandId summary shadowedRange shadowedSeqs shadowedTokenCount provider model',
);
const TEXT_KEYS = words('type text');

const reasonFor = reasons(
  'other records',
  [/^(approval|sandbox|permission)\//, 'permission records'],
  [/^(system|developer|user)\/message$/, 'injected messages'],
  [/^request\//, 'request copies'],
);

export function filterSession(context: FilterContext): FileFilter {
  return (name) => {
    const isSubagent = /^subagents\/[^/]+\.jsonl$/.test(name);
    if (name === TRANSCRIPT || (isSubagent && context.state)) return filterLog(name, context);
    return leaveOut(context, isSubagent ? 'subagent logs' : 'other files');
  };
}

function filterLog(name: string, context: FilterContext): RecordFilter {
  const keepInert = inertFilter(context);
  const calls = new Map<string | undefined, string | undefined>();
  return (event) => {
    const [type, data] = [event.text('type'), event.get('data')];
    if (!context.state && !keepInert(event)) return false;
    if (name === TRANSCRIPT && isPrompt(event)) context.kept.add('turns');
    // The same text in chunks, between which a secret may be split.
    if (data?.get('stream')) data.set('stream', []);
    keepBlocks(messageOf(event), context);

    // DSH wants a call's arguments to be the very string that the reply had, however the two were masked.
    if (type === 'step/start') calls.clear();
    for (const block of type === 'assistant/message' ? blocksOf(messageOf(event)) : []) {
      if (block.text('type') === 'tool-call') calls.set(block.text('id'), block.text('arguments'));
    }
    const advertised = type === 'tool/call' ? calls.get(data?.text('callId')) : undefined;
    if (advertised !== undefined) data?.set('arguments', advertised);
    return true;
  };
}

function keepBlocks(message: Json | undefined, context: FilterContext): void {
  const { kept, leftOut } = context;
  // DeepSeek's own reasoning is plain text. Other vendors' signatures are kept in the replay state.
  const source = message?.get('source');
  const losesSignature = source?.get('replayState') !== undefined && !keepsSignature(context);
  if (losesSignature) source.delete('replayState');
  message?.get('content')?.keepItems((block) => {
    if (losesSignature && block.text('type') === 'reasoning') return leaveOut(context, 'reasoning blocks');
    const attachment = block.get('attachment');
    if (attachment?.get('data')?.isString) kept.add('images');
    else if (attachment) {
      block.keepKeys(TEXT_KEYS);
      block.set('text', block.text('type') === 'image' ? NO_IMAGE : '[A file was attached here.]');
      block.set('type', 'text');
      leftOut.add('attachments');
    }
    return true;
  });
}

/** A fallback is the start of the first prompt. A word that it cuts may be a password, which no mask would find. */
function uncutTitle(data: Json | undefined, prompt: string): string {
  const title = data?.text('title') ?? '';
  if (data?.get('source')?.text('kind') !== 'fallback') return title;
  const said = prompt.trim().replace(/\s+/g, ' ');
  const isCut = said.startsWith(title) && /\S/.test(said.charAt(title.length));
  return isCut ? title.replace(/\S+$/, '').trim() || '…' : title;
}

function inertFilter({ leftOut }: FilterContext): RecordFilter {
  const renumbering = new Renumbering();
  let isSummarised = false;
  let prompt = '';

  function stays(event: Json, type: string, data: Json | undefined): boolean {
    const coversConversation = (): boolean => renumbering.coveredBy(event).length > 0;
    switch (type) {
      case 'system/message':
        // The first must stay, or DSH cannot load the log again after it has added its own prompt.
        messageOf(event)?.set('content', []);
        return renumbering.isSurfaceEmpty;
      case 'user/message':
        if (isPrompt(event)) prompt ||= textOf(data);
        return isPrompt(event) || sourceOf(event) === 'compact-checkpoint' || coversConversation();
      case 'tool/result':
        data?.keepKeys(RESULT_KEYS);
        return true;
      case 'compaction/prune':
        return coversConversation();
      case 'compaction/summary':
        data?.keepKeys(SUMMARY_KEYS);
        isSummarised = coversConversation();
        return isSummarised;
      case 'compaction/end':
        if (!isSummarised && !data?.get('error')) data?.set('error', 'Nothing was left to summarise.');
        isSummarised = false;
        return true;
      case 'session/title':
        event.set('data', { title: uncutTitle(data, prompt), messageSeqs: [], source: { kind: 'user' } });
        return true;
      default:
        return isConversation(type) || type === 'session/end-seed';
    }
  }

  return (event) => {
    const type = event.text('type') ?? '';
    if (type === 'session') {
      event.keepKeys(HEADER_KEYS);
      return true;
    }
    if (!stays(event, type, event.get('data'))) {
      leftOut.add(reasonFor(type));
      renumbering.skip(event);
      return false;
    }
    event.keepKeys(EVENT_KEYS);
    renumbering.carry(event);
    return true;
  };
}

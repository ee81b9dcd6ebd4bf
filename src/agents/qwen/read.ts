import type { Tally } from '../../base/tally.ts';
import type { Json } from '../../jsonl/json.ts';
import { filterRecords } from '../../jsonl/records.ts';
import type { DeadBranches, SessionFile } from '../../session/adapter.ts';
import { lastBranch, offBranch, readBranch } from '../../session/branch.ts';
import type { Item } from '../../session/conversation.ts';
import { withBatches } from '../../session/filtering.ts';
import { isAcknowledgement, partItems, textOf } from '../gemini/parts.ts';
import { isPrompt, isTitle, isUnchained } from './filter.ts';
import { LINKS } from './layout.ts';

function liveBranch(log: SessionFile): Set<string> {
  return lastBranch(
    withBatches(log, (batch) => filterRecords(batch, (record) => !isUnchained(record))),
    LINKS,
  );
}

export function findDeadBranches(log: SessionFile): DeadBranches | undefined {
  return offBranch(log, liveBranch(log), { links: LINKS, isPrompt, isSessionWide: isTitle });
}

export function readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item> {
  return readBranch(log, { links: LINKS, branch: liveBranch(log), leftOut }, itemsOf);
}

/** Context that Qwen Code adds to a user's message opens with one of these tags. */
const INJECTED = /^\s*<(system-reminder|qwen:)/;

function itemsOf(record: Json): Item[] {
  const parts = record.get('message')?.get('parts');
  const payload = record.get('systemPayload');
  switch (record.text('type')) {
    case 'user': {
      if (isPrompt(record)) return partItems(parts, 'user').map(withoutInjected);
      const label = (record.text('subtype') ?? '').replaceAll('_', ' ');
      return [{ kind: 'note', label, text: textOf(parts), ...(label === 'notification' && { isReport: true }) }];
    }
    case 'assistant':
      return partItems(parts, 'assistant');
    case 'tool_result': {
      const result = record.get('toolCallResult');
      const diff = result?.get('resultDisplay')?.text('fileDiff');
      return partItems(parts, 'user').map((item) =>
        item.kind === 'result'
          ? { ...item, diff, failed: item.failed || result?.text('status') === 'error' }
          : withoutInjected(item),
      );
    }
    default: {
      const [summary, ...rest] = payload?.get('compressedHistory')?.items() ?? [];
      if (record.text('subtype') !== 'chat_compression' || !summary) return [];
      const kept = rest
        .flatMap((content) => partItems(content.get('parts'), content.text('role') === 'model' ? 'assistant' : 'user'))
        .filter((item) => !isAcknowledgement(item));
      return [{ kind: 'compaction', summary: textOf(summary.get('parts')), kept: kept.map(withoutInjected) }];
    }
  }
}

function withoutInjected(item: Item): Item {
  const isInjected = item.kind === 'message' && item.role === 'user' && INJECTED.test(item.text);
  return isInjected ? { kind: 'note', label: 'context', text: item.text } : item;
}

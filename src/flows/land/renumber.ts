import type { Stage } from '../../journal/stage.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { forEachRecord } from '../../jsonl/records.ts';
import { formatMask, MASK_CLUE, MASK_PATTERN, MASK_START } from '../../redact/masks.ts';
import type { Adapter, ArrivingFile, SessionFile } from '../../session/adapter.ts';
import { mentions } from '../../session/files.ts';
import { filtered } from '../../session/filtering.ts';
import { restaged } from '../../session/stores/landing.ts';

// Each bundle numbers its masks afresh, so a number in a later one may stand for another value.

const MASKS = new RegExp(MASK_PATTERN.source, 'g');

interface Mask {
  kind: string;
  number: number;
}

/**
 * The incoming files with their masks numbered for the local session. One that stands where a local one does takes
 * its number. Any other gets a number that is not in use here.
 */
export function withLocalMasks(
  adapter: Adapter,
  local: SessionFile[],
  incoming: ArrivingFile[],
  stage: Stage,
): ArrivingFile[] {
  if (local.length === 0) return incoming;
  const theirs = numbersIn(incoming);
  const ours = theirs.size > 0 ? numbersIn(local) : theirs;
  if (ours.size === 0) return incoming;

  const numbers = matchMasks(adapter, local, incoming);
  let free = 0;
  for (const number of theirs) {
    if (numbers.has(number) || !ours.has(number)) continue;
    do free++;
    while (ours.has(free) || theirs.has(free));
    numbers.set(number, free);
  }
  if ([...numbers].every(([from, to]) => from === to)) return incoming;

  const renumber = (mask: string, kind: string, number: string): string => {
    const here = numbers.get(Number(number));
    return here === undefined ? mask : formatMask(kind, here);
  };
  const edit = (batch: Buffer): Buffer => Buffer.from(batch.toString('latin1').replace(MASKS, renumber), 'latin1');
  return incoming.map((file) => (hasMasks(file) ? restaged(file, edit, stage) : file));
}

function hasMasks(file: SessionFile): boolean {
  return formatOf(file.name) !== 'binary' && mentions(file, MASK_CLUE);
}

function masksIn(bytes: Buffer): Mask[] {
  if (!bytes.includes(MASK_CLUE)) return [];
  return [...bytes.toString('latin1').matchAll(MASKS)].map(([, kind, number]) => ({ kind, number: Number(number) }));
}

function numbersIn(files: SessionFile[]): Set<number> {
  const numbers = new Set<number>();
  for (const file of files.filter(({ name }) => formatOf(name) !== 'binary')) {
    for (const batch of file.read()) for (const { number } of masksIn(batch)) numbers.add(number);
  }
  return numbers;
}

/** Local numbers by incoming ones, from the records that both sides have with the same kinds of mask. */
function matchMasks(adapter: Adapter, local: SessionFile[], incoming: SessionFile[]): Map<number, number> {
  const ours = masksByRecord(adapter, local);
  const kindsOf = (masks: Mask[]): string => masks.map(({ kind }) => kind).join();
  const numbers = new Map<number, number>();
  for (const [record, masks] of masksByRecord(adapter, incoming)) {
    const own = ours.get(record);
    if (!own || kindsOf(own) !== kindsOf(masks)) continue;
    for (const [index, { number }] of masks.entries()) if (!numbers.has(number)) numbers.set(number, own[index].number);
  }
  return numbers;
}

function masksByRecord(adapter: Adapter, files: SessionFile[]): Map<string, Mask[]> {
  const found = new Map<string, Mask[]>();
  for (const log of files.filter((file) => formatOf(file.name) === 'log' && hasMasks(file))) {
    const identify = adapter.format.identify();
    let last = '';
    let after = 0;
    forEachRecord(filtered(adapter, log).read(), (record) => {
      const name = identify(record);
      after = name === undefined || name === last ? after + 1 : 0;
      last = name ?? last;
      // A record with no name is known by its place and its words, since one side may have others between.
      const masks = masksIn(record.raw);
      const words = after > 0 && masks.length > 0 ? textBeforeMask(record.raw) : '';
      if (masks.length > 0) found.set(`${log.name} ${last} ${after} ${words}`, masks);
    });
  }
  return found;
}

const CONTEXT_BYTES = 24;

function textBeforeMask(record: Buffer): string {
  const start = record.indexOf(MASK_START);
  return record.toString('latin1', Math.max(0, start - CONTEXT_BYTES), start);
}

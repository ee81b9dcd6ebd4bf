import { oneLine } from '../../base/text.ts';
import { findingsOf } from '../../flows/findings.ts';
import type { Inspection } from '../../flows/inspect.ts';
import { abridged, labelled, table } from './printing.ts';

const SHOWN_ROWS = 40;

export function inspectionLines(inspection: Inspection): string[] {
  return findingsOf(inspection).flatMap(({ label, text, tone, rows = [], items = [], values = [] }) => {
    const lines = [
      ...items.map(({ name, detail }) => `  ${oneLine(`${name} ${detail}`)}`),
      ...table(rows, '  '),
      ...values.map((value) => value.replace(/^/gm, '  ')),
    ];
    return [...labelled(label, text), ...(tone === 'bad' || tone === 'warn' ? lines : abridged(lines, SHOWN_ROWS))];
  });
}

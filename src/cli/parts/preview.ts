import { Tally } from '../../base/collections.ts';
import type { Checkout } from '../../base/git.ts';
import { MIB } from '../../base/limits.ts';
import { formatBytes, oneLine, plural } from '../../base/text.ts';
import type { PreparedBundle, Reviewable } from '../../flows/pack/index.ts';
import type { PackSummary } from '../../flows/pack/summary.ts';
import { formatMask } from '../../redact/masks.ts';
import { realLosses } from '../../session/counts.ts';
import { DeclinedError, type Ui } from '../ui.ts';
import { abridged, counted, labelled, table } from './printing.ts';
import { messageLines, oneSessionLines, sessionRow, sessionRows } from './session-lines.ts';
import { workLines } from './work-report.ts';

// What the sender sees before anything leaves.

/** What each secret is and where it came from, by its mask. */
type Origins = Map<string, string>;

/** Past this, a person would wait for the bundle to be read again. */
const MOST_TRACED_BYTES = 16 * MIB;

async function originsOf(
  bundle: Reviewable | PreparedBundle,
  ui: Ui,
  passphrase?: string,
): Promise<Origins | undefined> {
  const { masked, sessions } = bundle.summary;
  if (masked.length === 0 || !('path' in bundle) || sum(sessions, 'bytes') > MOST_TRACED_BYTES) return undefined;
  const [{ inspect }, { secretItems }] = await Promise.all([
    import('../../flows/inspect.ts'),
    import('../../flows/findings.ts'),
  ]);
  const inspection = await inspect(bundle.path, { ...ui.controls, passphrase });
  return new Map(
    secretItems(inspection.masked, inspection).map(({ place, name, detail }) => [place, `${name} ${detail}`]),
  );
}

/** What the sender may have to act on comes first, and then what goes. */
export function previewLines(summary: PackSummary, origins: Origins = new Map()): string[] {
  const { masked, extras } = summary;
  const kinds = new Tally();
  for (const { kind } of extras)
    kinds.add(`${kind === 'files' ? 'other' : kind.replace(/(?<=command|skill|instruction)s$/, '')} files`);
  const maskRows = masked.map(({ n, kind, count, places }) => {
    const origin = origins.get(formatMask(kind, n));
    return origin ? [origin] : [`${kind}#${n}`, `${count}x`, `in ${places.join(', ')}`];
  });
  return [
    ...labelled('Not masked', summary.redacted ? '' : UNMASKED[summary.kind]),
    ...labelled('Masked', masked.length > 0 ? byKind(masked) : summary.redacted ? 'no secrets found' : ''),
    ...abridged(table(maskRows, '  ')),
    ...labelled('Not scanned', summary.redacted ? counted(summary.unscanned) : ''),
    ...labelled('Left out', counted(realLosses(summary.leftOut))),
    ...summary.notes.flatMap((note) => labelled('Note', note)),
    ...contentLines(summary),
    ...messageLines('Your message', summary.message),
    ...summary.work.flatMap(workLines),
    ...labelled('Also', counted(kinds.toJSON())),
  ];
}

const UNMASKED: Record<PackSummary['kind'], string> = {
  share: 'secrets stay in, because of --no-redact',
  export: 'this is the whole copy, so your secrets are in it. --redact makes a masked one.',
};

function contentLines({ sessions, checkouts, bytes }: PackSummary): string[] {
  const [only] = sessions;
  const size = `${formatBytes(bytes)} packed`;
  const isOneProject = new Set(sessions.map(({ project }) => project)).size === 1;
  if (sessions.length !== 1)
    return [
      ...labelled('Sessions', `${sessions.length} (${plural(sum(sessions, 'turns'), 'turn')}, ${size})`),
      ...sessionRows(sessions, (each) => [...sessionRow(each), isOneProject ? '' : `in ${each.project}`]),
      ...labelled('Project', isOneProject ? only.project : ''),
    ];
  const { remote, branch, commit } = checkouts.length === 1 ? checkouts[0] : ({} as Checkout);
  const git = [remote, branch && `on ${branch}`, commit && `at ${commit.slice(0, 10)}`].filter(Boolean).join(' ');
  return [...oneSessionLines(only, `, ${size}`), ...labelled('Project', only.project + (git && ` (${git})`))];
}

/** The rows below it may be cut short, so that a rare kind would go unseen. */
function byKind(masked: PackSummary['masked']): string {
  const kinds = new Tally();
  for (const { kind } of masked) kinds.add(kind);
  const counts = Object.entries(kinds.toJSON()).map(([kind, count]) => `${count} ${kind}`);
  return plural(masked.length, 'secret') + (masked.length > 1 ? ` (${counts.join(', ')})` : '');
}

function sum<Key extends string>(items: Record<Key, number>[], key: Key): number {
  return items.reduce((total, item) => total + item[key], 0);
}

/** Shows the preview and returns once the user agrees. On a terminal they can first correct what is masked. */
export async function reviewBundle(bundle: Reviewable, ui: Ui, action: string, passphrase?: string): Promise<void> {
  for (;;) {
    ui.show(previewLines(bundle.summary, ui.asks ? await originsOf(bundle, ui, passphrase) : undefined));
    if (!ui.asks) return ui.confirm(action);
    const { masked } = bundle.summary;
    const options = [
      { value: 'go', label: oneLine(action) },
      ...(masked.length > 0 ? [{ value: 'keep', label: 'Unmask a false alarm' }] : []),
      { value: 'mask', label: 'Mask something more' },
      { value: 'stop', label: 'Cancel' },
    ];
    const choice = await ui.select('Go ahead?', options);
    if (choice === 'go') return;
    if (choice === 'stop') throw new DeclinedError('Declined. Nothing left this machine.');
    const findings = masked.map(({ n, kind }) => ({
      value: n,
      label: oneLine(`…${bundle.contexts.get(n) ?? ''}[${kind}#${n}]`),
    }));
    await bundle.revise(
      choice === 'mask'
        ? { mask: [await ui.secret('Text to mask')] }
        : { keep: await ui.tick('Which are not secrets? Space ticks one.', findings, { required: false }) },
    );
  }
}

/** Never abridged: someone wipes a machine on the strength of this. */
export function stayingLines({ staysBehind, notes }: PackSummary): string[] {
  if (!staysBehind) return [];
  const leftOut = notes.filter((note) => /^Left out|(could not|cannot) be read/.test(note));
  const lines = [...staysBehind, ...leftOut, "Your projects' own files, and all else outside the agents' folders"];
  return ['Stays behind:', ...lines.map((line) => `  ${oneLine(line)}`)];
}

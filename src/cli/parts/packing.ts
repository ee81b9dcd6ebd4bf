import { existsSync } from 'node:fs';
import type { Checkout } from '../../base/git.ts';
import { Tally } from '../../base/tally.ts';
import { formatBytes, oneLine, plural } from '../../base/text.ts';
import { realLosses } from '../../flows/losses.ts';
import type { PackOptions, PreparedBundle, Reviewable } from '../../flows/pack/index.ts';
import type { PackSummary } from '../../flows/pack/summary.ts';
import { type Args, SOURCE_PROFILE } from '../command.ts';
import { DeclinedError, type Ui } from '../ui.ts';
import { messageLines } from './message.ts';
import { abridged, counted, labelled, table } from './printing.ts';
import { oneSessionLines, sessionRow, sessionRows } from './session-lines.ts';
import { TURN_OPTIONS } from './turns.ts';
import { workLines } from './work-report.ts';

// What `share`, `send` and `export` have in common.

export const IDS = { ids: { type: 'string', array: true, describe: 'Session ids, or unique prefixes' } } as const;

export const SCOPE_OPTIONS = {
  project: { type: 'string', describe: 'Only this project, with its subdirectories' },
  agent: { type: 'string', alias: 'tool', describe: 'Only this agent' },
  ...SOURCE_PROFILE,
} as const;

export const SELECTION_OPTIONS = {
  ...SCOPE_OPTIONS,
  last: { type: 'boolean', describe: "The newest session of this directory's project" },
  ...TURN_OPTIONS,
} as const;

export const PACK_OPTIONS = {
  redact: { type: 'boolean', default: true, describe: 'Mask secrets; --no-redact leaves them in' },
  mask: { type: 'string', array: true, describe: 'Also mask this text' },
  message: { type: 'string', alias: 'm', describe: 'A message for the receiver and their model' },
  'with-context': { type: 'boolean', describe: "Add the project's memory" },
  'with-changes': { type: 'boolean', describe: 'Add the code that the remote lacks: commits, edits and new files' },
} as const;

export const TEMP_OPTION = {
  'include-temp': { type: 'boolean', describe: 'Also export projects in temporary directories' },
} as const;

type PackArgs = Partial<Args<typeof IDS & typeof SELECTION_OPTIONS & typeof PACK_OPTIONS & typeof TEMP_OPTION>>;

export function packOptions(args: PackArgs, ui: Ui): PackOptions {
  const { ids, project, agent, last, redact, mask, withContext, withChanges, includeTemp } = args;
  const choices = {
    this: args.this,
    turns: args.pickTurns ? '' : args.turns,
    lastTurns: args.lastTurns,
    message: args.message,
  };
  return { ...ui.controls, ...choices, ids, project, agent, last, redact, mask, withContext, withChanges, includeTemp };
}

/** What the sender may have to act on comes first, and then what goes. */
export function previewLines(summary: PackSummary): string[] {
  const { masked, extras } = summary;
  const kinds = new Tally();
  for (const { kind } of extras)
    kinds.add(`${kind === 'files' ? 'other' : kind.replace(/(?<=command|skill|instruction)s$/, '')} files`);
  const maskRows = masked.map(({ n, kind, count, places }) => [`${kind}#${n}`, `${count}x`, `in ${places.join(', ')}`]);
  return [
    ...labelled('Not masked', summary.redacted ? '' : UNMASKED[summary.kind]),
    ...labelled('Masked', masked.length > 0 ? byKind(masked) : summary.redacted ? 'no secrets found' : ''),
    ...abridged(table(maskRows, '  ')),
    ...labelled('Not scanned', summary.redacted ? counted(summary.unscanned) : ''),
    ...labelled('Left out', counted(realLosses(summary.leftOut))),
    ...summary.notes.flatMap((note) => labelled('Note', note)),
    ...contentLines(summary),
    ...messageLines(summary.message),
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
export async function reviewBundle(bundle: Reviewable, ui: Ui, action: string): Promise<void> {
  for (;;) {
    ui.show(previewLines(bundle.summary));
    if (!ui.asks) return ui.confirm(action);
    const { masked } = bundle.summary;
    const options = [
      { value: 'go', label: oneLine(action) },
      ...(masked.length > 0 ? [{ value: 'keep', label: 'Unmask a false alarm' }] : []),
      { value: 'mask', label: 'Mask something more' },
      { value: 'stop', label: 'Cancel' },
    ];
    const choice = await ui.prompt<string>(({ select }, io) => select({ message: 'Go ahead?', options, ...io }));
    if (choice === 'go') return;
    if (choice === 'stop') throw new DeclinedError('Declined. Nothing left this machine.');
    if (choice === 'mask') {
      await bundle.revise({
        mask: [await ui.prompt<string>(({ password }, io) => password({ message: 'Text to mask', ...io }))],
      });
      continue;
    }
    const findings = masked.map(({ n, kind }) => ({
      value: n,
      label: oneLine(`…${bundle.contexts.get(n) ?? ''}[${kind}#${n}]`),
    }));
    const message = 'Which are not secrets? Space ticks one.';
    await bundle.revise({
      keep: await ui.prompt<number[]>(({ multiselect }, io) =>
        multiselect({ message, options: findings, required: false, ...io }),
      ),
    });
  }
}

export function writeAction({ out }: PreparedBundle): string {
  return `${existsSync(out) ? 'Replace' : 'Write'} ${out}`;
}

export const MASKS_ARE_FINAL = 'Masks cannot be undone: once this machine is wiped, the masked values are gone.';

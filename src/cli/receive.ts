import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { isFolder } from '../base/disk.ts';
import { UsageError } from '../base/errors.ts';
import { typedPath } from '../base/host.ts';
import { formatBytes } from '../base/text.ts';
import { isWebAddress } from '../carriers/link/keys.ts';
import type { LandResult } from '../flows/land/index.ts';
import { type DownloadOptions, receive, receiveToFile } from '../flows/receive.ts';
import { completeCode, parseCode, suggestCode } from '../transfer/index.ts';
import { defineVerb } from './command.ts';
import { exitCodeOf, LAND_OPTIONS, landFile, landOptions } from './parts/landing.ts';
import { commandLine } from './parts/printing.ts';
import { resumeLanded } from './parts/resuming.ts';
import { showEvent, TRANSFER_OPTIONS, transferChoices } from './parts/transfer.ts';
import { DeclinedError, type Ui } from './ui.ts';

export const verb = defineVerb({
  positionals: {
    code: { type: 'string', array: true, describe: 'A code or a link. Left out, it is asked for or read from stdin' },
  },
  options: {
    out: { type: 'string', alias: 'o', conflicts: 'dry-run', describe: 'Only save the bundle, as this file' },
    from: {
      type: 'string',
      choices: ['entangle'],
      coerce: (name: string): string => String(name).toLowerCase(),
      describe: 'The code comes from this program',
    },
    exact: { type: 'boolean', describe: 'Take the code letter for letter, even if it looks mistyped' },
    ...TRANSFER_OPTIONS,
    ...LAND_OPTIONS,
  },
  examples: [
    ['$0 receive 7-october-stormy', 'Attach the session to this directory'],
    ['$0 receive https://relay.example.com/l/ID#KEY', 'The same, from a link'],
    ['$0 receive', 'Type the code, with Tab completing its words'],
    ['$0 receive 7-october-stormy --out fix.tar.zst', 'Keep the bundle to look at first'],
  ],
  async run(args, ui) {
    const { out } = args;
    const [first = ''] = args.code ?? [];
    if (/\.(zst|age|tgz|gz)$/i.test(first) && !isWebAddress(first) && existsSync(typedPath(ui.host, first)))
      throw new UsageError(`That is a file, not a code. Try: ${commandLine(['baton', 'import', first], ui.host.os)}`);
    // With nobody to ask, this refuses now, before the code is spent.
    if (!ui.hasTerminal && (args.verify || (out === undefined && !args.dryRun))) await ui.confirm('Receive this?');
    const options: DownloadOptions = {
      ...transferChoices(args, ui),
      ...(await settleCode(args.code?.join(' ') || (await readCode(ui)), args.exact, ui)),
      from: args.from as DownloadOptions['from'],
      onEvent: (event) => showEvent(event, ui),
    };
    if (out !== undefined) return save(options, out, ui);
    const landing = landOptions(args, ui);
    let isDeclined = false;
    const result = await receive({
      ...landing,
      ...options,
      landWith: (path) => landFile(path, landing, ui),
      isDeclined: (error) => (isDeclined = error instanceof DeclinedError),
      // Flags that made a landing fail would do so again.
      onKept: (path, result) => showKept(path, ui, result || isDeclined ? landingFlags(args) : [], result),
    });
    const resumed = landing.dryRun ? undefined : await resumeLanded(result, args.resume, ui);
    return exitCodeOf(result, landing) || resumed;
  },
});

/** The flags that say how to land, without those that chose a part of the bundle. */
function landingFlags(args: Record<string, unknown>): string[] {
  const names = Object.keys(LAND_OPTIONS).filter((name) => !['dry-run', 'project', 'agent'].includes(name));
  return names.flatMap((name) =>
    [args[name] ?? []].flat().flatMap((value) => {
      if (name === 'redact') return value ? [] : '--no-redact';
      if (typeof value === 'boolean') return value ? `--${name}` : [];
      return [`--${name}`, String(value)];
    }),
  );
}

function showKept(path: string, ui: Ui, flags: string[] = [], result?: LandResult): void {
  const withheld = new Set(result?.extras.map(({ status, needs }) => status === 'withheld' && needs));
  const argv = ['baton', 'import', path, ...flags, ...(withheld.has('context') ? ['--with-context'] : [])];
  if (result?.work?.some(({ status }) => status !== 'applied' && status !== 'unchanged') && !argv.includes('--apply'))
    argv.push('--apply');
  const command = (...more: string[]): string => commandLine([...argv, ...more], ui.host.os);
  const needsTrust =
    withheld.has('trust') || result?.work?.some((work) => work.withheld.length > 0) || result?.remaining?.state;
  ui.warn(
    `The download is kept. To land what is left: ${command()}`,
    ...(needsTrust ? [`If the bundle is your own, this also lands what can run commands: ${command('--trust')}`] : []),
    ...(result?.kind === 'export'
      ? [`An export can hold unmasked secrets. If you want no more of it, delete ${path}.`]
      : []),
  );
}

async function save(options: DownloadOptions, out: string, ui: Ui): Promise<undefined> {
  const file = typedPath(ui.host, out);
  if (existsSync(file) && !isFolder(file)) await ui.confirm(`Replace ${file}?`, { isFinal: true });
  const saved = await receiveToFile({ ...options, out, onKept: (path) => showKept(path, ui) });
  ui.result(saved, [`Saved ${saved.path} (${formatBytes(saved.bytes)}). "baton import" lands it.`]);
}

/** The first line that is not blank, from the terminal or from standard input. */
async function readCode(ui: Ui): Promise<string> {
  const lines = createInterface({
    input: process.stdin,
    output: ui.hasTerminal ? process.stderr : undefined,
    prompt: 'Code (Tab completes a word): ',
    completer: (line: string) => [completeCode(line), line],
    signal: ui.signal,
  });
  try {
    lines.prompt();
    for await (const line of lines) {
      if (line.trim()) return line;
      lines.prompt();
    }
  } finally {
    lines.close();
    // A pipe that its writer holds open would keep the process from ending.
    if (!process.stdin.isTTY) process.stdin.destroy();
  }
  if (ui.hasTerminal || ui.signal.aborted) throw new DeclinedError('Cancelled. Nothing was changed.');
  throw new UsageError('No code was given. Put it after "baton receive", or on standard input.');
}

/** Someone at a terminal can take the correction of a typo, or insist on what they typed. */
async function settleCode(
  typed: string,
  exact: boolean | undefined,
  ui: Ui,
): Promise<{ code: string; exact?: boolean }> {
  if (isWebAddress(typed)) return { code: typed };
  const code = parseCode(typed, exact);
  const meant = ui.asks && !exact && suggestCode(code);
  if (!meant) return { code, exact };
  const options = [{ value: meant }, { value: code, hint: 'as typed' }];
  const message = 'That looks like a typo, and a code allows one try. Which is right?';
  return { code: await ui.select(message, options), exact: true };
}

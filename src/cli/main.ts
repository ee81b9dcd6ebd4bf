import yargs, { type Argv, type PositionalOptions } from 'yargs';
import { BatonError, errorCode, errorMessage, UsageError } from '../base/errors.ts';
import { printable } from '../base/text.ts';
import { VERSION } from '../base/version.ts';
import { unshownFailure } from '../flows/sync/failure.ts';
import { type Args, GLOBAL_OPTIONS, type OptionSet, type Verb } from './command.ts';
import { Ui } from './ui.ts';
import { COMPLETE, VERBS } from './verbs.ts';

const MAX_HELP_WIDTH = 110;

/** Runs one command line and returns its exit code. `onShortRun` is called before any verb but a server starts. */
export async function main(args: string[], onShortRun?: () => void): Promise<number> {
  let hasLostOutput = false;
  // `baton sessions | head` closes the pipe early, which is no failure.
  process.stdout.on('error', (error) => {
    if (errorCode(error) === 'EPIPE' || hasLostOutput) return;
    hasLostOutput = true;
    process.stderr.write(`baton: The output could not be written: ${explain(error, false)}\n`);
    // Ending here could interrupt a change to someone's data.
    process.once('exit', () => {
      process.exitCode ||= 1;
    });
  });
  let ui: Ui | undefined;
  try {
    if (args[0] === COMPLETE) return await (await import('./parts/candidates.ts')).printCandidates(args.slice(1));
    const chosen = await parse(args);
    if (!chosen) return 0;
    ui = new Ui(chosen.args);
    // An automatic sync has nobody to tell, so the next command does.
    const failure = chosen.args.unattended ? undefined : unshownFailure(ui.host);
    if (failure) ui.warn(failure);
    if (!chosen.verb.isServer) onShortRun?.();
    return (await chosen.verb.run(chosen.args, ui)) ?? 0;
  } catch (error) {
    ui?.endProgress();
    process.stderr.write(`baton: ${printable(explain(error, ui?.signal.aborted === true))}\n`);
    return error instanceof BatonError ? error.exitCode : 1;
  } finally {
    ui?.close();
  }
}

interface Chosen {
  verb: Verb;
  args: Args<OptionSet>;
}

interface YargsInternals {
  getInternalMethods(): { getUsageInstance(): { cacheHelpMessage(): void } };
}

/** Returns undefined if the line only asked for help. */
async function parse(args: string[]): Promise<Chosen | undefined> {
  let verb: Verb | undefined;
  const parser = yargs()
    .scriptName('baton')
    .usage('Hand a coding-agent session to a teammate, or to your next laptop.\n\nUsage: $0 <command> [options]')
    .parserConfiguration({
      'greedy-arrays': false,
      'parse-numbers': false,
      'parse-positional-numbers': false,
      'dot-notation': false,
    })
    .options(GLOBAL_OPTIONS)
    .version(VERSION)
    .alias('help', 'h')
    .locale('en')
    .wrap(Math.min(MAX_HELP_WIDTH, process.stdout.columns || MAX_HELP_WIDTH))
    .strict()
    .strictCommands()
    .recommendCommands()
    .exitProcess(false)
    .fail((message, error) => {
      throw error instanceof BatonError
        ? error
        : new UsageError(`${plainly(message ?? error.message)}\nAdd --help to see the usage.`);
    });
  // yargs would lay out a verb's help on every run, in case that its handler fails. Verbs run outside it.
  (parser as unknown as YargsInternals).getInternalMethods().getUsageInstance().cacheHelpMessage = () => {};
  const named = VERBS.filter(({ usage }) => usage.split(' ')[0] === args[0]);
  for (const { usage, summary, aliases = [], load } of named.length > 0 ? named : VERBS) {
    parser.command([usage, ...aliases], summary, async (builder) => {
      ({ verb } = await load());
      return describe(builder, verb);
    });
  }
  let hasPrinted = false;
  const parsed = await parser
    .parseAsync(args, {}, (_error, _parsed, output) => {
      hasPrinted = output !== '';
      if (hasPrinted) console.log(output);
    })
    .catch((error) => {
      // For a flag that lacks its value, yargs goes past `fail`.
      throw error?.name === 'YError' ? new UsageError(`${error.message}\nAdd --help to see the usage.`) : error;
    });
  if (hasPrinted) return undefined;
  if (verb) return { verb, args: withoutRepeats(parsed, verb) };
  if (args.length === 0 && process.stdin.isTTY && process.stdout.isTTY) {
    return { verb: (await import('./pick.ts')).verb, args: { _: [], $0: 'baton' } };
  }
  parser.showHelp('log');
  return undefined;
}

/** Two of yargs's messages are in its own terms. */
function plainly(message: string): string {
  return message
    .replace(/^Implications failed:\s+(\S+) -> (\S+).*/s, '--$1 goes with --$2.')
    .replace(/^Not enough non-option arguments.*/, 'An argument is missing.');
}

function describe(builder: Argv, { positionals = {}, options, examples }: Verb): Argv {
  for (const [name, option] of Object.entries(positionals)) {
    builder.positional(name, option as PositionalOptions);
    // Without this yargs drops a lone dash, which stands for standard input.
    if (option.demandOption && !option.array) builder.nargs(name, 1);
  }
  for (const [name, option] of Object.entries(options))
    builder.option(name, { requiresArg: option.type !== 'boolean', ...option });
  return builder.example(examples);
}

function withoutRepeats(args: Args<OptionSet>, { options }: Verb): Args<OptionSet> {
  const repeated = Object.keys(options).find((name) => Array.isArray(args[name]) && !options[name].array);
  if (repeated) throw new UsageError(`--${repeated} is given more than once. Give it once.`);
  return args;
}

const ADVICE: Record<string, string> = {
  ENOSPC: 'Free some disk space, here and in the temporary folder, and try again.',
  EACCES: 'Check its owner and permissions.',
  EPERM: 'Check its owner and permissions.',
};

function explain(error: unknown, isInterrupted: boolean): string {
  if (error instanceof BatonError) return error.message;
  if (isInterrupted) return 'Interrupted. Nothing was changed.';
  if (error instanceof Error && 'syscall' in error)
    return `${error.message}. ${ADVICE[errorCode(error) ?? ''] ?? ''}`.trim();
  return `This is a fault in baton ${VERSION}. Please report it.\n${(error as Error)?.stack ?? errorMessage(error)}`;
}

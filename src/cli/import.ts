import { existsSync } from 'node:fs';
import { UsageError } from '../base/errors.ts';
import { typedPath } from '../base/host.ts';
import { parseLink } from '../carriers/link/keys.ts';
import { outcomeOf } from '../flows/land/index.ts';
import { removeKeptDownload, withSource } from '../flows/open.ts';
import { defineVerb } from './command.ts';
import { exitCodeOf, LAND_OPTIONS, landFile, landOptions } from './parts/landing.ts';
import { resumeLanded } from './parts/resuming.ts';

const CODE = /^\d+(-[a-z]+)+$/i;

export const verb = defineVerb({
  positionals: {
    file: {
      type: 'string',
      demandOption: true,
      describe: "A bundle of baton's or of entangle's: a file, an https URL, or - for standard input",
    },
    ids: { type: 'string', array: true, describe: 'Land only these sessions: ids, or unique prefixes' },
  },
  options: LAND_OPTIONS,
  examples: [
    ['$0 import fix.tar.zst', 'Attach a shared session to this directory'],
    ['$0 import laptop.tar.zst --trust', 'Land your own export, with its settings'],
    ['$0 import laptop.tar.zst 3f2a 91c0', 'Land only two of its sessions'],
    ['$0 import laptop.tar.zst --map /old/work=~/dev --dry-run', 'See where things would go'],
  ],
  async run(args, ui) {
    // A link's use may be its last, and `receive` keeps a download that has not landed.
    if (parseLink(args.file) && !args.ids?.length)
      return (await (await import('./receive.ts')).verb.run({ ...args, code: [args.file] }, ui)) ?? 0;
    const code = [args.file, ...(args.ids ?? [])].join('-').trim();
    if (CODE.test(code) && !existsSync(typedPath(ui.host, args.file)))
      throw new UsageError(
        `There is no such file, and that looks like a code. Try: baton receive ${code.toLowerCase()}`,
      );
    const isPiped = args.file === '-';
    // An agent would inherit the pipe in place of a keyboard.
    if (isPiped && args.resume) throw new UsageError('--resume needs standard input. Import from a file instead.');
    const source = isPiped ? ui.takeStdin() : args.file;
    if (typeof source !== 'string' && source.isTTY)
      throw new UsageError('"baton import -" reads a bundle from a pipe.');
    const options = { ...landOptions(args, ui), ids: args.ids };
    const result = await withSource(source, options, (bundle) => landFile(bundle, options, ui));
    const isSpent = !options.dryRun && outcomeOf(result) === 'landed';
    if (isSpent && removeKeptDownload(typedPath(ui.host, args.file))) ui.status('The kept download is removed.');
    const resumed = options.dryRun || isPiped ? undefined : await resumeLanded(result, args.resume, ui);
    return exitCodeOf(result, options) || resumed;
  },
});

import { createReadStream, existsSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { UsageError } from '../base/errors.ts';
import { formatBytes } from '../base/text.ts';
import { prepareBundle } from '../flows/pack/index.ts';
import { generatePassphrase } from '../flows/passphrase.ts';
import { defineVerb } from './command.ts';
import { IDS, PACK_OPTIONS, packOptions, SELECTION_OPTIONS } from './parts/packing.ts';
import { newPassphrase } from './parts/passphrase.ts';
import { reviewBundle } from './parts/preview.ts';
import { withSelection, withWork } from './parts/selection.ts';

export const verb = defineVerb({
  positionals: IDS,
  options: {
    ...SELECTION_OPTIONS,
    out: { type: 'string', alias: 'o', describe: 'The file to write, or - for standard output' },
    encrypt: { type: 'boolean', describe: 'Protect it with a new passphrase, or with BATON_PASSPHRASE' },
    ...PACK_OPTIONS,
  },
  examples: [
    ['$0 share --last', "Pack this project's newest session"],
    ['$0 share 3f2a --out fix.tar.zst', 'Pack one session, by the start of its id'],
    ['$0 share --last --encrypt', 'Make a file that is safe to post in a chat'],
    ['$0 share --project . --mask acme-internal', 'Pack all of a project, and hide one more word'],
  ],
  async run(args, ui) {
    const { encrypt, out = '.' } = args;
    const stdout = out === '-' ? ui.takeStdout() : undefined;
    if (stdout?.isTTY) throw new UsageError('A bundle is not text. Send the output of --out - to a file or a program.');
    const isGiven = encrypt && ui.host.env.BATON_PASSPHRASE;
    const given = isGiven ? await newPassphrase(ui) : undefined;
    const generated = encrypt && !given ? generatePassphrase() : undefined;
    const passphrase = generated ?? given;
    const bundle = await prepareBundle({
      ...(await withWork(await withSelection(packOptions(args, ui), ui), ui)),
      out: stdout ? undefined : out,
      passphrase,
    });
    try {
      await reviewBundle(bundle, ui, stdout ? 'Write it to standard output' : `Write ${bundle.out}`, passphrase);
      if (!stdout && existsSync(bundle.out)) await ui.confirm(`Replace ${bundle.out}?`, { isFinal: true });
      if (stdout) await pipeline(createReadStream(bundle.path), stdout, { end: false, signal: ui.signal });
      else bundle.save();
      const { summary } = bundle;
      const path = stdout ? undefined : bundle.out;
      if (encrypt) return (await import('./parts/invitations.ts')).showEncrypted(path, generated, summary, ui);
      const line = `Wrote ${path ?? 'the bundle'} (${formatBytes(summary.bytes)}). "baton import" lands it.`;
      ui.result({ path, ...summary }, stdout && ui.quiet ? [] : [line]);
    } finally {
      await bundle.close();
    }
  },
});

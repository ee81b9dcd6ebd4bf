import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { formatBytes } from '../base/text.ts';
import { outputPath, prepareBundle } from '../flows/pack/index.ts';
import { defineVerb } from './command.ts';
import { MACHINE_OPTIONS, PACK_OPTIONS, packOptions, SCOPE_OPTIONS } from './parts/packing.ts';
import { newPassphrase } from './parts/passphrase.ts';
import { previewLines, stayingLines } from './parts/preview.ts';

export const verb = defineVerb({
  options: {
    out: { type: 'string', alias: 'o', describe: 'The file to write' },
    ...SCOPE_OPTIONS,
    encrypt: { type: 'boolean', describe: 'Protect the file with a passphrase, in the age format' },
    ...PACK_OPTIONS,
    ...MACHINE_OPTIONS,
  },
  examples: [
    ['$0 export', 'On a terminal: the whole copy, unmasked, under a passphrase'],
    ['$0 export --encrypt --no-redact', 'The same, in a script'],
    ['$0 export --redact --out laptop.tar.zst', 'Sessions and known settings, with secrets masked'],
  ],
  async run(args, ui) {
    // A wrong place is refused before the passphrase is typed.
    outputPath(ui.host, args.out ?? '.', randomUUID());
    const redact = args.redact ?? !(ui.asks && args.encrypt !== false);
    const encrypt = args.encrypt ?? (ui.asks && !redact);
    if (!redact && encrypt && ui.asks)
      ui.show(['This is the whole copy, with your secrets in it, so it needs a passphrase.']);
    const passphrase = encrypt ? await newPassphrase(ui) : undefined;
    const bundle = await prepareBundle({
      ...packOptions(args, ui),
      redact,
      all: true,
      out: args.out ?? '.',
      passphrase,
    });
    try {
      const { out, summary } = bundle;
      ui.show(previewLines(summary));
      if (existsSync(out)) await ui.confirm(`Replace ${out}?`, { isFinal: true });
      await bundle.readBack();
      bundle.save();
      ui.result({ path: out, ...summary }, [
        `Wrote ${out} (${formatBytes(summary.bytes)}) and read it back. On the new machine, "baton import --trust" lands it.`,
        ...stayingLines(summary),
      ]);
      if (summary.redacted)
        ui.warn(
          'Masks cannot be undone: once this machine is wiped, the masked values are gone. For the whole copy, use --encrypt --no-redact.',
        );
    } finally {
      await bundle.close();
    }
  },
});

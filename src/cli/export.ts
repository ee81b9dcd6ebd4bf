import { existsSync } from 'node:fs';
import { formatBytes } from '../base/text.ts';
import { type PackOptions, type PreparedBundle, prepareBundle } from '../flows/pack/index.ts';
import { defineVerb } from './command.ts';
import {
  MASKS_ARE_FINAL,
  PACK_OPTIONS,
  packOptions,
  previewLines,
  SCOPE_OPTIONS,
  TEMP_OPTION,
  writeAction,
} from './parts/packing.ts';
import { getPassphrase } from './parts/passphrase.ts';
import type { Ui } from './ui.ts';

export const verb = defineVerb({
  options: {
    out: { type: 'string', alias: 'o', describe: 'The file to write' },
    ...SCOPE_OPTIONS,
    encrypt: { type: 'boolean', describe: 'Protect the file with a passphrase, in the age format' },
    ...TEMP_OPTION,
    ...PACK_OPTIONS,
  },
  examples: [
    ['$0 export --out laptop.tar.zst', 'Everything, with secrets masked'],
    ['$0 export --encrypt --no-redact', 'Everything as it is, under a passphrase'],
  ],
  async run(args, ui) {
    const passphrase = args.encrypt ? await getPassphrase(ui, { isNew: true }) : undefined;
    const bundle = await prepareBundle({ ...packOptions(args, ui), all: true, out: args.out ?? '.', passphrase });
    let unmasked: PackOptions | undefined;
    try {
      const { out, summary } = bundle;
      ui.show(previewLines(summary));
      const offer = `${MASKS_ARE_FINAL} Write an encrypted copy with the secrets left in, instead?`;
      if (ui.asks && summary.redacted && summary.masked.length > 0 && (await ui.ask(offer))) {
        unmasked = {
          redact: false,
          passphrase: passphrase ?? (await getPassphrase(ui, { isNew: true })),
          out: out.replace(/(\.age)?$/, '.age'),
        };
      } else {
        await save(bundle, ui);
      }
    } finally {
      await bundle.close();
    }
    if (!unmasked) return;
    const copy = await prepareBundle({ ...packOptions(args, ui), all: true, ...unmasked });
    await save(copy, ui).finally(() => copy.close());
  },
});

async function save(bundle: PreparedBundle, ui: Ui): Promise<void> {
  const { out, summary } = bundle;
  if (existsSync(out)) await ui.confirm(`${writeAction(bundle)}?`);
  bundle.save();
  ui.result({ path: out, ...summary }, [
    `Wrote ${out} (${formatBytes(summary.bytes)}). On the new machine, "baton import --trust" lands it.`,
  ]);
  if (summary.redacted) ui.warn(`${MASKS_ARE_FINAL} To keep your secrets too, use --encrypt --no-redact.`);
}

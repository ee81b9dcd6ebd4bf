import { formatBytes } from '../base/text.ts';
import { prepareBundle } from '../flows/pack/index.ts';
import { defineVerb } from './command.ts';
import { IDS, PACK_OPTIONS, packOptions, reviewBundle, SELECTION_OPTIONS, writeAction } from './parts/packing.ts';
import { withSelection } from './parts/selection.ts';

export const verb = defineVerb({
  positionals: IDS,
  options: {
    ...SELECTION_OPTIONS,
    out: { type: 'string', alias: 'o', describe: 'The file to write' },
    ...PACK_OPTIONS,
  },
  examples: [
    ['$0 share --last', "Pack this project's newest session"],
    ['$0 share 3f2a --out fix.tar.zst', 'Pack one session, by the start of its id'],
    ['$0 share --project . --mask acme-internal', 'Pack all of a project, and hide one more word'],
  ],
  async run(args, ui) {
    const bundle = await prepareBundle({ ...(await withSelection(packOptions(args, ui), ui)), out: args.out ?? '.' });
    try {
      await reviewBundle(bundle, ui, writeAction(bundle));
      bundle.save();
      const { out, summary } = bundle;
      ui.result({ path: out, ...summary }, [`Wrote ${out} (${formatBytes(summary.bytes)}). "baton import" lands it.`]);
    } finally {
      await bundle.close();
    }
  },
});

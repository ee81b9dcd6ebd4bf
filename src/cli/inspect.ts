import { inspect } from '../flows/inspect.ts';
import { defineVerb } from './command.ts';
import { inspectionLines } from './parts/inspection-report.ts';
import { getPassphrase } from './parts/passphrase.ts';

export const verb = defineVerb({
  positionals: { file: { type: 'string', demandOption: true, describe: 'A bundle' } },
  options: {},
  examples: [['$0 inspect fix.tar.zst', 'Verify a bundle and list what it holds']],
  async run({ file }, ui) {
    const inspection = await inspect(file, { ...ui.controls, passphrase: () => getPassphrase(ui) });
    ui.result(inspection, inspectionLines(inspection));
  },
});

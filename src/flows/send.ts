import { loadConfig } from '../config.ts';
import { checkSendOptions, type SendOutcome, sendFile } from '../transfer/index.ts';
import { hostOf } from './options.ts';
import { type PackOptions, type PreparedBundle, prepareBundle } from './pack/index.ts';
import type { PackSummary } from './pack/summary.ts';
import { type TransferChoices, transferOptions } from './transfer.ts';

export interface SendOptions extends Omit<PackOptions, 'out'>, TransferChoices {
  code?: string;
  /** How many words a new code has. */
  codeLength?: number;
  /** Sees the packed bundle before any server is contacted, and may revise it or throw. */
  review?(bundle: PreparedBundle): Promise<void>;
}

/** Packs, announces a code through `onEvent`, and returns when the receiver has said what became of the bundle. */
export async function send(options: SendOptions): Promise<PackSummary & { outcome: SendOutcome }> {
  const config = loadConfig(hostOf(options));
  const { code, codeLength = config.codeLength } = options;
  const transfer = { ...transferOptions(options, config), code, codeLength };
  checkSendOptions(transfer);
  const bundle = await prepareBundle(options);
  try {
    await options.review?.(bundle);
    const outcome = await sendFile({ ...transfer, path: bundle.path, filename: bundle.filename });
    return { outcome, ...bundle.summary };
  } finally {
    await bundle.close();
  }
}

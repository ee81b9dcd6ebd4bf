import { loadConfig } from '../base/config.ts';
import { checkSendOptions, NobodyCameError, type SendOutcome, sendFile, WrongCodeError } from '../transfer/index.ts';
import { hostOf } from './options.ts';
import { type PackOptions, type PreparedBundle, prepareBundle } from './pack/index.ts';
import type { PackSummary } from './pack/summary.ts';
import { requireNetwork } from './programs.ts';
import { type TransferChoices, transferOptions, withProgress } from './transfer.ts';

export interface SendOptions extends Omit<PackOptions, 'out'>, TransferChoices {
  /** A code of one's own, a number and some words, instead of a new one. */
  code?: string;
  /** How many words a new code has. */
  codeLength?: number;
  /** Sees the packed bundle before any server is contacted, and may revise it or throw. */
  review?(bundle: PreparedBundle): Promise<void>;
  /** Is given the bundle when the wait for a receiver has run out, before `NobodyCameError` is thrown. */
  onNobodyCame?(bundle: PreparedBundle): Promise<void>;
  /** Is asked after someone gave a wrong code. If it says yes, the same bundle is offered under a new code. */
  onWrongCode?(): Promise<boolean>;
}

export interface SendResult extends PackSummary {
  outcome: SendOutcome;
}

/** Whoever guesses the code gets every secret, so one guess in 2^40 is right instead of one in 2^16. */
const WHOLE_COPY_WORDS = 5;

/** Packs, announces a code through `onEvent`, and returns when the receiver has said what became of the bundle. */
export async function send(options: SendOptions): Promise<SendResult> {
  const config = loadConfig(hostOf(options));
  const isWholeCopy = options.all && options.redact === false;
  const usual = isWholeCopy ? Math.max(WHOLE_COPY_WORDS, config.codeLength ?? 0) : config.codeLength;
  const { code, codeLength = usual } = options;
  const transfer = { ...transferOptions(options, config), code, codeLength, onEvent: withProgress('sending', options) };
  checkSendOptions(transfer);
  await requireNetwork(hostOf(options));
  const bundle = await prepareBundle(options);
  try {
    await options.review?.(bundle);
    for (let next = code; ; next = undefined) {
      try {
        const outcome = await sendFile({ ...transfer, code: next, path: bundle.path, filename: bundle.filename });
        return { outcome, ...bundle.summary };
      } catch (error) {
        if (!(error instanceof WrongCodeError && (await options.onWrongCode?.()))) throw error;
      }
    }
  } catch (error) {
    if (error instanceof NobodyCameError) await options.onNobodyCame?.(bundle);
    throw error;
  } finally {
    await bundle.close();
  }
}

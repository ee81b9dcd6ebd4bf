import { BatonError, errorMessage, UsageError } from '../base/errors.ts';
import type { SendLinkOptions } from '../flows/links.ts';
import { type SendOptions, send } from '../flows/send.ts';
import type { SendOutcome, TransferEvent } from '../transfer/index.ts';
import { defineVerb } from './command.ts';
import { showCode, showLink } from './parts/invitations.ts';
import { IDS, MACHINE_OPTIONS, PACK_OPTIONS, packOptions, SELECTION_OPTIONS } from './parts/packing.ts';
import { reviewBundle, stayingLines } from './parts/preview.ts';
import { withSelection, withWork } from './parts/selection.ts';
import { showEvent, TRANSFER_OPTIONS, transferChoices } from './parts/transfer.ts';
import type { Ui } from './ui.ts';

const OUTCOMES: Record<SendOutcome, string> = {
  landed: 'Landed on the other side.',
  partly: 'Part of it landed on the other side. They kept the file, and can land the rest.',
  saved: 'Nothing has landed yet. The other side saved it as a file.',
  delivered: 'Delivered. The other side has the whole file, and did not say what it did with it.',
  declined: 'The other side declined it.',
  failed: 'It arrived, but could not be landed. The other side was shown the cause and what to do next.',
};

const LINK_OPTIONS = {
  link: {
    type: 'boolean',
    conflicts: ['code', 'code-length', 'local', 'verify', 'timeout'],
    describe: 'Upload it, encrypted, to your relay, print a link and end',
  },
  expires: {
    type: 'string',
    implies: 'link',
    describe: 'How long the link lasts, such as 30m, 12h or 7d; 7d by default',
  },
  uses: { type: 'number', implies: 'link', describe: 'How many people may download or read it' },
} as const;

export const verb = defineVerb({
  positionals: IDS,
  options: {
    ...SELECTION_OPTIONS,
    all: { type: 'boolean', conflicts: 'last', describe: 'Send the whole machine, as "export" packs it' },
    ...PACK_OPTIONS,
    ...MACHINE_OPTIONS,
    code: { type: 'string', describe: 'Use this code: a number and some words' },
    'code-length': {
      type: 'number',
      conflicts: 'code',
      describe: 'How many words the code has; 2 by default, and 5 for a whole copy',
    },
    ...LINK_OPTIONS,
    ...TRANSFER_OPTIONS,
  },
  examples: [
    ['$0 send --last', "Send this project's newest session"],
    ['$0 send --last --link --expires 2d', 'Leave it on your relay for two days'],
    ['$0 send 3f2a --local', 'Send one session over the local network'],
    ['$0 send --all', 'Send the whole copy to your new laptop, under a longer code'],
  ],
  async run(args, ui) {
    const { all, code, codeLength } = args;
    if (all && args.ids?.length) throw new UsageError('--all sends everything. Give either that or ids.');
    const words = code === undefined ? codeLength : code.trim().split(/[\s-]+/).length - 1;
    if (all && ui.asks && args.redact === undefined && words !== undefined && words < 4)
      throw new UsageError(
        'The whole copy holds your secrets, so its code needs four words or more. --redact sends a masked one.',
      );
    const expires = args.expires === undefined ? undefined : parseDuration(args.expires);
    const packing = all
      ? { ...packOptions(args, ui), all, redact: args.redact ?? !ui.asks }
      : await withWork(await withSelection(packOptions(args, ui), ui), ui);
    // A link is pasted into a chat, so even a whole machine is masked unless the user says otherwise.
    if (args.link)
      return uploadAndReport(
        { ...packing, ...transferChoices(args, ui), expires, uses: args.uses, redact: args.redact ?? true },
        ui,
      );
    await sendAndReport({ ...packing, ...transferChoices(args, ui), code, codeLength }, ui);
  },
});

async function uploadAndReport(options: SendLinkOptions, ui: Ui): Promise<void> {
  const { sendLink } = await import('../flows/links.ts');
  const link = await sendLink({
    ...options,
    onEvent: (event) => showEvent(event, ui),
    review: (bundle) => reviewBundle(bundle, ui, 'Upload this, encrypted'),
  });
  showLink(link, ui);
}

/** Previews, asks, prints the code and follows the transfer to its outcome. */
async function sendAndReport(options: SendOptions, ui: Ui): Promise<void> {
  let hasCode = false;
  const onEvent = (event: TransferEvent): void => {
    showEvent(event, ui);
    if (event.event === 'code') showCode(event, options.all === true, ui);
    // A program that reads the events can count on the first being the code.
    else if (hasCode) ui.event(event);
    hasCode ||= event.event === 'code';
    if (event.event === 'transferred') ui.status('Sent. Waiting to hear what became of it.');
  };
  const review: SendOptions['review'] = (bundle) => reviewBundle(bundle, ui, 'Send this');
  // Each new code is another guess for whoever tried, so Enter does not give one.
  const onWrongCode = async (): Promise<boolean> =>
    ui.asks && ui.ask('Someone gave a wrong code, so this one is spent. Offer the same bundle under a new code?');
  let wentAnotherWay = false;
  const onNobodyCame: SendOptions['onNobodyCame'] = async (bundle) => {
    if (ui.asks) wentAnotherWay = await (await import('./parts/nobody-came.ts')).offerFileOrLink(bundle, options, ui);
  };
  const result = await send({ ...options, onEvent, onWrongCode, review, onNobodyCame }).catch((error) => {
    if (wentAnotherWay) return undefined;
    if (hasCode) ui.event({ event: 'error', message: errorMessage(error) });
    throw error;
  });
  if (!result) return;
  const { outcome } = result;
  ui.event({ event: 'done', ...result });
  if (outcome === 'declined' || outcome === 'failed') throw new BatonError(OUTCOMES[outcome]);
  ui.show([OUTCOMES[outcome], ...stayingLines(result)]);
}

const UNITS = { seconds: 1, secs: 1, minutes: 60, mins: 60, hours: 3600, hrs: 3600, days: 86_400, weeks: 604_800 };

/** Seconds, from `90m`, `1.5 hours` or `1d12h`. A bare number could mean days or seconds, and is refused. */
export function parseDuration(typed: string): number {
  const term = /(\d+(?:\.\d+)?)\s*([a-z]+)\s*/g;
  const text = typed.trim().toLowerCase();
  let seconds = 0;
  for (const [, amount, unit] of text.matchAll(term)) {
    seconds += Number(amount) * (Object.entries(UNITS).find(([name]) => name.startsWith(unit))?.[1] ?? Number.NaN);
  }
  if (seconds >= 1 && text.replace(term, '') === '') return Math.round(seconds);
  throw new UsageError(`--expires takes a time with its unit, such as 30m, 12h or 7d, not "${typed}".`);
}

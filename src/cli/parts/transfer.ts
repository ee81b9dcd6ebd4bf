import type { TransferChoices } from '../../flows/transfer.ts';
import type { TransferEvent } from '../../transfer/index.ts';
import type { Args } from '../command.ts';
import type { Ui } from '../ui.ts';

// What `send` and `receive` have in common.

export const TRANSFER_OPTIONS = {
  rendezvous: { type: 'string', describe: 'The URL of a mailbox server, instead of the public one' },
  relay: { type: 'string', describe: 'A transit relay, as HOST:PORT or a WebSocket URL' },
  local: { type: 'boolean', conflicts: ['rendezvous', 'relay'], describe: 'Use only this network or machine' },
  direct: { type: 'boolean', default: true, describe: 'Try a direct connection; --no-direct uses only your relay' },
  verify: { type: 'boolean', describe: 'Compare a verifier with the other person before anything moves' },
  timeout: { type: 'number', describe: 'Seconds to wait for the other person' },
} as const;

export function transferChoices(args: Args<typeof TRANSFER_OPTIONS>, ui: Ui): TransferChoices {
  const { rendezvous, relay, local, direct, timeout } = args;
  const verify = async (verifier: string, signal: AbortSignal): Promise<boolean> => {
    if (ui.yes) return true;
    const message = `Does the other person see ${verifier}?`;
    return ui.prompt<boolean>(
      async ({ confirm }, io) => (await confirm({ message, initialValue: false, ...io, signal })) === true,
    );
  };
  return { ...ui.controls, rendezvous, relay, local, direct, wait: timeout, verify: args.verify ? verify : undefined };
}

export function showEvent(event: TransferEvent, ui: Ui): void {
  if (event.event !== 'progress') ui.status(...newsOf(event));
}

function newsOf(event: TransferEvent): string[] {
  switch (event.event) {
    case 'fallback':
      return [
        event.reason,
        'So this code works only on the local network. To reach further, use --rendezvous wss://HOST or HTTPS_PROXY.',
      ];
    case 'motd':
      return event.message.split('\n').map((line) => `The mailbox server says: ${line}`);
    case 'waiting':
      return ['No sender with this number yet. Still looking; Ctrl-C stops.'];
    case 'verifier':
      return [`Verifier: ${event.verifier}`];
    case 'connected':
      return [`Connected ${event.route === 'direct' ? 'directly to' : 'through the relay at'} ${event.address}.`];
    case 'reconnecting':
      return [`The connection to the ${event.to === 'peer' ? 'other side' : event.to} dropped. Reconnecting.`];
    default:
      return [];
  }
}

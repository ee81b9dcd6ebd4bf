// Finds out whether the servers that a transfer would use are there, without taking a code.
import { randomBytes } from 'node:crypto';
import { errorMessage } from '../base/errors.ts';
import { reach } from './dial.ts';
import { ownRelays } from './hints.ts';
import { Mailbox } from './mailbox.ts';
import { type Context, makeContext, type TransferOptions, WORMHOLE } from './options.ts';
import { openWire, relayRequest } from './race.ts';
import type { Endpoint } from './servers.ts';

export interface ServerCheck {
  role: 'mailbox' | 'relay';
  /** Without any token. */
  url: string;
  /** Why it cannot be used. Absent if it works. */
  problem?: string;
}

/** The mailbox, then each relay that would be tried. There may be none, which leaves only direct connections. */
export async function probeServers(options: TransferOptions): Promise<ServerCheck[]> {
  const context = makeContext(options, WORMHOLE);
  const { network, signal } = context;
  const [addresses] = network.mailboxes;
  if (!addresses) return [];
  const problemOf = (error: unknown): string => {
    signal.throwIfAborted();
    return errorMessage(error);
  };
  const checkAll = (relays: Endpoint[]): Promise<ServerCheck[]> =>
    Promise.all(
      relays.map(async (relay) => {
        const problem = await meetSelf(relay, context).catch(problemOf);
        return { role: 'relay', url: relay.url.href, problem };
      }),
    );

  const mailbox = await Mailbox.connect(addresses, context, signal).catch(problemOf);
  if (typeof mailbox === 'string') {
    return [{ role: 'mailbox', url: addresses[0].url.href, problem: mailbox }, ...(await checkAll(network.relays))];
  }
  try {
    return [{ role: 'mailbox', url: mailbox.endpoint.url.href }, ...(await checkAll(ownRelays(mailbox, network)))];
  } finally {
    await mailbox.close('lonely');
  }
}

/** An open port proves little, so the relay has to pair two connections of ours. */
function meetSelf(relay: Endpoint, context: Context): Promise<undefined> {
  const key = randomBytes(32);
  return reach(relay, context, context.signal, async (signal) => {
    const arrive = async (): Promise<void> => {
      const wire = await openWire(relay, context, signal);
      signal.addEventListener('abort', () => wire.destroy(), { once: true });
      wire.write(relayRequest(key, randomBytes(8).toString('hex')));
      await wire.expect('ok\n', context.timeouts.server);
    };
    await Promise.all([arrive(), arrive()]);
    return undefined;
  });
}

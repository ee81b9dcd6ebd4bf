// The sender's half of the meeting: get a code, in exactly one place, and wait there.
import { randomInt } from 'node:crypto';
import { BatonError, errorMessage } from '../base/errors.ts';
import { nameplateOf } from './code.ts';
import { ownAddresses, ownRelays } from './hints.ts';
import { Mailbox } from './mailbox.ts';
import type { CodeEvent, Context } from './options.ts';
import { parseRendezvous, spellAddress } from './servers.ts';
import { scope, spellDuration, within } from './waits.ts';

/** Public servers hand out numbers below this while any is free, so a local code does not meet a stranger there. */
const FIRST_LOCAL_NAMEPLATE = 1000;
/** For the receiver to read the last messages and close. A stock client whose mailbox vanishes first waits for it. */
const GRACE_SECONDS = 2;

export interface Invitation {
  mailbox: Mailbox;
  nameplate: string;
  /** The context from here on, which after a fallback is for the local network. */
  context: Context;
  /** The mailbox as a receiver would name it, unless it is the public one. */
  rendezvous?: string;
  /** Stops the announcement on the local network. */
  withdraw?(): void;
  /** Stops the embedded relay. */
  close?(): Promise<void>;
}

export async function invite(code: string | undefined, context: Context): Promise<Invitation> {
  const { network, timeouts, signal } = context;
  const wanted = code && nameplateOf(code);
  const [addresses] = network.mailboxes;
  if (!addresses?.[0]) return inviteNearby(wanted, context);
  const { url } = addresses[0];
  const open = async (signal: AbortSignal): Promise<Invitation> =>
    claim(await Mailbox.connect(addresses, context, signal), wanted, context, signal);
  try {
    if (network.kind === 'named') return { ...(await open(signal)), rendezvous: url.href };
    const late = (): Error => new Error(`${spellAddress(url)} did not answer in ${spellDuration(timeouts.fallback)}.`);
    return await within(timeouts.fallback, signal, late, open);
  } catch (error) {
    signal.throwIfAborted();
    if (network.kind === 'named') throw withAlternatives(error);
    context.emit({ event: 'fallback', reason: errorMessage(error) });
    return inviteNearby(wanted, { ...context, network: { ...network, kind: 'local', relays: [] } });
  }
}

/** What a receiver needs to know besides the code. */
export function directionsTo({
  mailbox,
  rendezvous,
  context: { network },
}: Invitation): Omit<CodeEvent, 'event' | 'code'> {
  if (network.kind !== 'named') return { local: network.kind === 'local', rendezvous };
  const tcp = ownRelays(mailbox, network).find(({ url }) => url.protocol === 'tcp:');
  return { local: false, rendezvous, relay: network.relays[0]?.url.href, tcpRelay: tcp && `tcp:${tcp.url.host}` };
}

export function withAlternatives(error: unknown): BatonError {
  return new BatonError(
    `${errorMessage(error)}\nYou can name a server that both sides reach with --rendezvous wss://HOST, ` +
      'set HTTPS_PROXY, use --local on a shared network, or hand over a file with baton share.',
  );
}

async function claim(
  mailbox: Mailbox,
  wanted: string | undefined,
  context: Context,
  signal: AbortSignal,
): Promise<Invitation> {
  try {
    return { mailbox, nameplate: await mailbox.claim(wanted, signal), context };
  } catch (error) {
    await mailbox.close('errory');
    throw error;
  }
}

async function inviteNearby(wanted: string | undefined, context: Context): Promise<Invitation> {
  const [{ startRelay }, { announce }] = await Promise.all([import('../../relay/index.ts'), import('./lan.ts')]);
  const relay = await startRelay({ host: '0.0.0.0', transitPort: false });
  const announcement = scope(context.signal);
  const close = (): Promise<void> => {
    announcement.abort();
    return relay.close({ graceSeconds: GRACE_SECONDS });
  };
  try {
    const own = { ...parseRendezvous(`ws://127.0.0.1:${relay.port}`), nearby: true };
    const nameplate = wanted ?? String(randomInt(FIRST_LOCAL_NAMEPLATE, 10 * FIRST_LOCAL_NAMEPLATE));
    const mailbox = await Mailbox.connect([own], context, context.signal);
    const invitation = await claim(mailbox, nameplate, context, context.signal);
    announce(nameplate, relay.port, announcement.signal);
    const address = ownAddresses().find((each) => !each.includes(':')) ?? own.url.hostname;
    return { ...invitation, rendezvous: `ws://${address}:${relay.port}/v1`, withdraw: announcement.abort, close };
  } catch (error) {
    await close();
    throw error;
  }
}

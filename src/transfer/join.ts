// The receiver's half of the meeting: look everywhere the sender could be, and try the code in one place.
import { setTimeout as sleep } from 'node:timers/promises';
import { BatonError } from '../base/errors.ts';
import { nameplateOf } from './code.ts';
import { withAlternatives } from './invite.ts';
import { Mailbox } from './mailbox.ts';
import type { Context } from './options.ts';
import type { Endpoint } from './servers.ts';
import { firstOf, scope, spellDuration, until, within } from './waits.ts';
import { Wormhole, WrongCodeError } from './wormhole.ts';

/** Claiming a public nameplate would spoil a stranger's transfer, so a sender nearby gets a moment to answer. */
const NEARBY_HEAD_START_MS = 250;
const WAITING_NOTICE_MS = 3000;
const MAX_NEARBY_MAILBOXES = 16;

type Search = (signal: AbortSignal) => Promise<Mailbox>;

/**
 * Nothing that depends on the words is sent until a sender has been seen, and then only to that sender.
 * However many places are searched, the code is open to one guess.
 */
export async function join(code: string, context: Context): Promise<Wormhole> {
  const nameplate = nameplateOf(code);
  const { kind, mailboxes } = context.network;
  const headStart = kind === 'public' ? NEARBY_HEAD_START_MS : 0;
  const searches = mailboxes.map((addresses) => searchServer(addresses, nameplate, context, headStart));
  if (kind !== 'named') searches.push(searchNearby(nameplate, context));
  const mailbox = await patiently(nameplate, context, (signal) =>
    firstOf(searches, signal, (late) => late.close('lonely')),
  );
  return Wormhole.establish(mailbox, code, context, context.signal);
}

/**
 * For a sender that may be on any of several servers, where a stranger can hold the same number on another.
 * The code is tried on each, so each allows one guess.
 */
export function joinOnAny(code: string, context: Context): Promise<Wormhole> {
  const nameplate = nameplateOf(code);
  const { network, timeouts } = context;
  return patiently(nameplate, context, (parent) => {
    const rest = scope(parent);
    const attempts = network.mailboxes.map((addresses) => async (signal: AbortSignal) => {
      const mailbox = await searchServer(addresses, nameplate, context, 0)(signal);
      return Wormhole.establish(mailbox, code, context, signal).catch((error) => {
        // A sender on another server is there already, so a mismatch need not wait long to be believed.
        if (error instanceof WrongCodeError) setTimeout(rest.abort, timeouts.server, error).unref();
        throw error;
      });
    });
    return firstOf(attempts, rest.signal, (late) => late.mailbox.close('lonely'));
  });
}

/** Limits a search, and lets it clean up before it fails. */
async function patiently<T>(
  nameplate: string,
  context: Context,
  find: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { timeouts, network, emit } = context;
  const { signal, abort } = scope(context.signal);
  const where = network.kind === 'local' ? 'are on the same network' : 'use the same server';
  const nobody = new BatonError(
    `No sender with the number ${nameplate} was found in ${spellDuration(timeouts.sender)}. ` +
      `Check the number, that the sender is still waiting, and that you both ${where}.`,
  );
  const timers = [
    setTimeout(emit, WAITING_NOTICE_MS, { event: 'waiting' }),
    setTimeout(abort, timeouts.sender, nobody),
  ];
  try {
    return await find(signal);
  } finally {
    timers.forEach(clearTimeout);
  }
}

function searchServer(addresses: Endpoint[], nameplate: string, context: Context, delay: number): Search {
  return async (signal) => {
    const pause = sleep(delay);
    const mailbox = await Mailbox.connect(addresses, context, signal).catch((error) => {
      throw withAlternatives(error);
    });
    await pause;
    return awaitSender(mailbox, nameplate, signal);
  };
}

function searchNearby(nameplate: string, context: Context): Search {
  const { network, timeouts } = context;
  // Beside a public mailbox that may be out of reach, this search must end soon for that failure to be told.
  const limit = network.kind === 'local' ? 2 * timeouts.sender : timeouts.connect;
  const nobody = (): Error => new BatonError(`No sender with the number ${nameplate} is on the local network.`);
  return async (parent) => {
    const { search } = await import('./lan.ts');
    const mailbox = await within(limit, parent, nobody, (signal) => {
      const tried = new Set<string>();
      let taken = false;
      // A sender answers from each of its addresses, and not all of them can be reached from here.
      return new Promise<Mailbox>((resolve) =>
        search(nameplate, signal, async (endpoint) => {
          if (tried.has(endpoint.url.href) || tried.size >= MAX_NEARBY_MAILBOXES) return;
          tried.add(endpoint.url.href);
          const reached = await Mailbox.connect([endpoint], context, signal).catch(() => undefined);
          if (!reached || taken) return reached?.close('lonely');
          taken = true;
          resolve(reached);
        }),
      );
    });
    return awaitSender(mailbox, nameplate, parent);
  };
}

async function awaitSender(mailbox: Mailbox, nameplate: string, signal: AbortSignal): Promise<Mailbox> {
  try {
    signal.throwIfAborted();
    await mailbox.claim(nameplate, signal);
    await until(mailbox.get('pake'), signal);
    return mailbox;
  } catch (error) {
    await mailbox.close('lonely');
    throw error;
  }
}

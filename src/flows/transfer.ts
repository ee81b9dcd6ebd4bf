import { randomBytes } from 'node:crypto';
import { closeSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type Config, loadConfig } from '../base/config.ts';
import { UsageError } from '../base/errors.ts';
import type { Controls } from '../base/progress.ts';
import { downloadUrl } from '../carriers/web.ts';
import {
  type Download,
  hostnamesOf,
  probeServers,
  type ServerCheck,
  type Servers,
  type TransferOptions,
} from '../transfer/index.ts';
import { type FlowOptions, hostOf } from './options.ts';

// What sending and receiving have in common.

const MAX_WAIT_SECONDS = 86_400;

export interface TransferChoices extends FlowOptions, Servers, Omit<TransferOptions, 'host' | 'servers'> {
  /** How many seconds to wait for the other person. */
  wait?: number;
}

/** Each server comes from the options, else from the environment, else from the config file. */
export function transferOptions(
  choices: TransferChoices,
  config: Config = loadConfig(hostOf(choices)),
): TransferOptions {
  const { local, defaults, direct, verify, signal, wait } = choices;
  const host = hostOf(choices);
  const { BATON_RENDEZVOUS, BATON_RELAY, BATON_RELAY_TOKEN } = host.env;
  const sources: Servers[] = [
    choices,
    { rendezvous: BATON_RENDEZVOUS, relay: BATON_RELAY, token: BATON_RELAY_TOKEN },
    config,
  ];
  const first = (key: 'rendezvous' | 'relay'): string | undefined => {
    // An unset shell variable must not turn a private server into the public one.
    if (choices[key]?.trim() === '') throw new UsageError(`--${key} is empty. Give an address, or leave it out.`);
    return sources.map((each) => each[key]?.trim()).find(Boolean);
  };
  const servers = { rendezvous: first('rendezvous'), relay: first('relay'), local };
  const token = sources.find((source) => source.token && mayGoTo(source, servers))?.token;

  if (wait !== undefined && !(wait > 0 && wait <= MAX_WAIT_SECONDS)) {
    throw new UsageError(`--timeout takes a number of seconds, up to ${MAX_WAIT_SECONDS}.`);
  }
  const timeouts = { ...choices.timeouts, ...(wait && { sender: wait * 1000, receiver: wait * 1000 }) };
  return { host, servers: { ...servers, token }, defaults, direct, verify, timeouts, signal };
}

/** Passes every event on, and those that count bytes to `onProgress` too. */
export function withProgress(
  phase: 'sending' | 'receiving',
  { onEvent, onProgress }: Controls & Pick<TransferOptions, 'onEvent'>,
): TransferOptions['onEvent'] {
  return (event) => {
    if (event.event === 'progress') onProgress?.({ phase, done: event.bytes, total: event.total });
    onEvent?.(event);
  };
}

/** Contacts the mailbox and the relays that a transfer with these choices would use, and says which of them work. */
export async function checkServers(choices: TransferChoices = {}): Promise<ServerCheck[]> {
  return probeServers(transferOptions(choices));
}

/** A token that is stored beside a server's address is for that server, and not for one pasted from a chat. */
function mayGoTo(source: Servers, chosen: Servers): boolean {
  const own = hostnamesOf(source);
  return own.length === 0 || hostnamesOf(chosen).every((hostname) => own.includes(hostname));
}

/** A URL names its own server, so no configured one is used, and no token is sent. */
export function downloadTo(
  descriptor: number,
  url: string,
  options: TransferChoices,
  folder?: string,
): Promise<number> {
  const { signal, timeouts } = options;
  if (options.verify) throw new UsageError('--verify is for a code. A link has no other side to compare with.');
  const onEvent = withProgress('receiving', options);
  return downloadUrl(url, descriptor, { host: hostOf(options), signal, timeouts, onEvent }, folder);
}

/** As a transfer's download, with no sender to report to. On failure nothing is left in the folder. */
export async function downloadInto(folder: string, url: string, options: TransferChoices): Promise<Download> {
  const path = join(folder, `baton-${randomBytes(6).toString('hex')}.tar.zst`);
  const descriptor = openSync(path, 'wx', 0o600);
  try {
    const bytes = await downloadTo(descriptor, url, options, folder).finally(() => closeSync(descriptor));
    return { path, bytes, report: async () => {} };
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  }
}

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { Limits, LogEntry, RelayOptions } from '../../relay/index.ts';
import { LIMIT_NAMES, LIMITS, optionOf } from '../../relay/limits.ts';
import { UsageError } from '../base/errors.ts';
import { type Args, defineVerb, type OptionSet } from './command.ts';
import type { Ui } from './ui.ts';

const TRANSIT_PORT = 4001;
const MAX_PORT = 65_535;

const SETTINGS = {
  host: { type: 'string', default: '127.0.0.1', describe: 'Address to listen on; 0.0.0.0 or :: for all' },
  port: { type: 'number', default: 4000, describe: 'Port for the mailbox and WebSocket transit; 0 picks a free one' },
  'transit-port': { type: 'number', defaultDescription: String(TRANSIT_PORT), describe: 'Port for TCP transit' },
  tcp: { type: 'boolean', default: true, describe: 'Offer TCP transit; --no-tcp opens one port only' },
  token: { type: 'string', describe: 'Access token that clients must give (or BATON_RELAY_TOKEN)' },
  'tls-cert': { type: 'string', implies: 'tls-key', describe: 'PEM file with the certificate chain' },
  'tls-key': { type: 'string', implies: 'tls-cert', describe: 'PEM file with its private key' },
  'trust-proxy': { type: 'string', array: true, describe: 'Address or range whose X-Forwarded-For is believed' },
  links: { type: 'string', describe: 'Store links in this folder, or in s3://BUCKET' },
  redis: { type: 'string', describe: 'URL of the Redis or Valkey that replicas share (or BATON_RELAY_REDIS)' },
  'replica-host': { type: 'string', describe: 'Address at which other replicas reach this one' },
  'replica-port': { type: 'number', describe: 'Port for other replicas; by default a free one' },
  'grace-seconds': { type: 'number', default: 30, describe: 'How long running handovers may take when stopping' },
} as const;

const LIMIT_OPTIONS: OptionSet = Object.fromEntries(
  LIMIT_NAMES.map((name) => [
    optionOf(name),
    { type: 'number', default: LIMITS[name].value, describe: LIMITS[name].about, group: 'Limits:' },
  ]),
);

export const verb = defineVerb({
  isServer: true,
  options: { ...SETTINGS, ...LIMIT_OPTIONS },
  examples: [
    ['baton relay', 'Serve this machine only'],
    ['baton relay --host 0.0.0.0 --tls-cert cert.pem --tls-key key.pem', 'Serve everyone, over TLS'],
    ['baton relay --links /var/lib/baton', 'Also store links, for "send --link"'],
    ['baton relay --no-tcp --trust-proxy 127.0.0.1', 'Run behind nginx'],
  ],
  async run(args, ui) {
    const { graceSeconds } = args;
    if (!(graceSeconds >= 0)) throw new UsageError('--grace-seconds must be a number, 0 or more.');
    const options = optionsFrom(args, ui);
    const { startRelay } = await import('../../relay/index.ts');
    const { port, transitPort, replica, close } = await startRelay(options);

    const { host } = options;
    const origin = `${options.tls ? 'wss' : 'ws'}://${withPort(host, port)}`;
    const [mailbox, transit] = [`${origin}/v1`, `${origin}/transit`];
    ui.event({ event: 'listening', host, port, transitPort, mailbox, transit, replica });
    if (!ui.json) {
      const lines = [`Mailbox   ${mailbox}`, `Transit   ${transit}`];
      if (transitPort) lines.push(`          tcp:${withPort(host, transitPort)}`);
      if (options.links) lines.push(`Links     ${origin.replace(/^ws/, 'http')}/l, stored in ${options.links}`);
      if (replica) lines.push(`Replicas  ${withPort(replica.host, replica.port)}`);
      ui.result(undefined, lines);
    }

    if (!ui.signal.aborted) await once(ui.signal, 'abort');
    log(ui, { event: 'stopping', graceSeconds });
    await close({ graceSeconds });
  },
});

function optionsFrom(args: Args<typeof SETTINGS>, ui: Ui): RelayOptions & { host: string } {
  for (const name of ['port', 'transit-port', 'replica-port'] as const) {
    const port = args[name] ?? 0;
    if (!Number.isInteger(port) || port < 0 || port > MAX_PORT) {
      throw new UsageError(`--${name} must be a whole number from 0 to ${MAX_PORT}.`);
    }
  }
  const { env } = ui.host;
  const { port, tlsCert, tlsKey } = args;
  return {
    host: args.host.trim().replace(/^\[(.*)\]$/, '$1'),
    port,
    // Whoever asks for a free port does not want a fixed one beside it.
    transitPort: args.tcp && (args.transitPort ?? (port === 0 ? 0 : TRANSIT_PORT)),
    token: (args.token ?? env.BATON_RELAY_TOKEN)?.trim(),
    tls:
      tlsCert === undefined || tlsKey === undefined
        ? undefined
        : { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) },
    trustProxy: args.trustProxy?.flatMap((ranges) => ranges.split(',')),
    links: args.links?.trim(),
    env,
    redis: (args.redis ?? env.BATON_RELAY_REDIS)?.trim(),
    replicaHost: args.replicaHost?.trim(),
    replicaPort: args.replicaPort,
    limits: Object.fromEntries(LIMIT_NAMES.map((name) => [name, args[name]])) as Limits,
    log: (entry) => log(ui, entry),
  };
}

function log(ui: Ui, entry: LogEntry | { event: 'stopping'; graceSeconds: number }): void {
  if (ui.quiet && entry.event === 'error') ui.warn(entry.message);
  else ui.status(JSON.stringify({ time: new Date(), ...entry }));
}

function withPort(host: string, port: number): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

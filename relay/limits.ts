import { UsageError } from '../src/base/errors.ts';

const KIB = 1024;

/** Every limit with its default. The command's flags and their help are made from this table. */
export const LIMITS = {
  maxConnections: { value: 50_000, about: 'Open connections' },
  maxConnectionsPerAddress: { value: 1000, about: 'Open connections from one address' },
  maxMailboxes: { value: 20_000, about: 'Mailboxes' },
  maxMailboxesPerAddress: { value: 500, about: 'Mailboxes started from one address' },
  maxRate: { value: 500, about: 'New connections and mailbox commands a second from one address' },
  maxMessageBytes: { value: 128 * KIB, about: 'Size of one mailbox command' },
  maxMailboxBytes: { value: 256 * KIB, about: 'Size of all messages in one mailbox' },
  maxTransitMessageBytes: { value: 4096 * KIB, about: 'Size of one WebSocket message in transit' },
  idleSeconds: { value: 600, about: 'How long an abandoned mailbox or an unused connection is kept' },
  waitSeconds: { value: 86_400, about: 'How long a connected client may wait for its peer in silence' },
  maxLinkMegabytes: { value: 2000, about: 'Size of one link' },
  maxStorageMegabytes: { value: 20_000, about: 'Size of all links' },
  maxLinks: { value: 10_000, about: 'Stored links' },
  maxLinksPerHour: { value: 300, about: 'New links an hour from one address' },
  maxLinkDays: { value: 30, about: 'How long a link may last' },
  maxLinkUses: { value: 10_000, about: 'Uses of one link' },
  uploadIdleSeconds: { value: 3600, about: 'How long an unfinished upload is kept once it has stopped' },
} as const;

export type Limits = Record<keyof typeof LIMITS, number>;

export const LIMIT_NAMES = Object.keys(LIMITS) as (keyof Limits)[];

/** ws keeps its size limit in a signed 32-bit integer. */
const LARGEST = 2 ** 31 - 1;

export function resolveLimits(given: Partial<Limits> = {}): Limits {
  const limits = {} as Limits;
  for (const name of LIMIT_NAMES) {
    const value = given[name] ?? LIMITS[name].value;
    if (!(value > 0 && value <= LARGEST && Number.isInteger(value))) {
      throw new UsageError(`--${optionOf(name)} must be a whole number from 1 to ${LARGEST}.`);
    }
    limits[name] = value;
  }
  return limits;
}

/** As on the command line, without the leading dashes. */
export function optionOf(name: keyof Limits): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

/** Something a client asked for and does not get. It is told `message`; logs and metrics get only `reason`. */
export class Refusal extends Error {
  readonly reason: string;
  /** For a client that has not got past HTTP yet. */
  readonly status: number;

  constructor(reason: string, message: string = reason, status = 400) {
    super(message);
    this.reason = reason;
    this.status = status;
  }
}

export function overLimit(limits: Limits, name: keyof Limits, status = name === 'maxConnections' ? 503 : 429): Refusal {
  const option = optionOf(name);
  return new Refusal(
    option,
    `over this relay's limit (--${option} ${limits[name]}); try later or ask its operator`,
    status,
  );
}

import { encode, ifDecodable, Message, sameBytes, timestamp } from '../../base/protobuf.ts';
import { toFileUrl } from '../../rewrite/index.ts';
import { type ProjectMove, UNKNOWN_PROJECT } from '../../session/adapter.ts';
import { CASCADE, moveMetadata, moveWorkspace, type Outline } from './trajectory.ts';

// The summary message, of which every list of conversations holds a copy.

/** A conversation as it is to be listed. */
export interface Listing extends Outline {
  id: string;
  title: string;
  project: string;
  updatedAt: number;
}

/** What is to change in all of a store's lists. */
export interface Revision {
  put?: Listing[];
  drop?: string;
  move?: ProjectMove;
}

const IDLE = 1;

export function workspaceUris({ project }: Listing): string[] {
  return project === UNKNOWN_PROJECT ? [] : [toFileUrl(project)];
}

/** A summary that is there already only moves on: its title and all else stay. */
export function summarise(listing: Listing, old?: Uint8Array): Uint8Array {
  const { title, metadata } = listing;
  const time = timestamp(listing.updatedAt);
  const progress = { 2: listing.steps, 3: time, 10: time, 16: listing.lastPrompt };
  const continued = old && ifDecodable(() => new Message(old).with(progress));
  if (continued) return continued;
  const [createdAt] = ifDecodable(() => new Message(metadata).all(2)) ?? [];
  const workspaces = workspaceUris(listing).map((uri) => encode({ 1: uri, 2: uri }));
  const origin = {
    4: listing.trajectoryId,
    7: createdAt,
    9: workspaces,
    17: metadata,
    20: listing.source,
    22: CASCADE,
  };
  return encode({ 1: title, 5: IDLE, 15: encode({ 1: title }), ...progress, ...origin });
}

export function moveSummary(summary: Uint8Array, move: ProjectMove): Uint8Array {
  const edits = {
    9: (each: Uint8Array) => moveWorkspace(each, move),
    17: (each: Uint8Array) => moveMetadata(each, move),
  };
  return ifDecodable(() => new Message(summary).map(edits)) ?? summary;
}

/** The IDE may wrap a summary as `{1: its base64}`. A bare one has more fields than that. */
function unwrap(value: Uint8Array): Uint8Array | undefined {
  return ifDecodable(() => {
    const message = new Message(value);
    const text = message.countOthers([1, 2]) === 0 && message.integer(2) === undefined ? message.text(1) : undefined;
    const inner = text && /^[A-Za-z0-9+/]+=*$/.test(text) ? Buffer.from(text, 'base64') : undefined;
    return inner && new Message(inner).has(1) ? inner : undefined;
  });
}

function wrap(summary: Uint8Array, old?: Uint8Array): Uint8Array {
  return new Message(old).with({ 1: Buffer.from(summary).toString('base64') });
}

/** A list is repeated `{1 id, 2 summary}`. */
export function summariesIn(list: Uint8Array): Map<string, Uint8Array> {
  const entries = new Message(list).messages(1).map((entry) => {
    const value = entry.all(2).at(-1) ?? new Uint8Array();
    return [entry.text(1) ?? '', unwrap(value) ?? value] as const;
  });
  return new Map(entries);
}

/** Other entries keep their bytes. A new one is wrapped if those are, or in an empty list, if `wraps`. */
export function reviseList(list: Uint8Array, { put = [], drop, move }: Revision, wraps = false): Uint8Array {
  const waiting = new Map(put.map((listing) => [listing.id, listing]));
  const wrapped: boolean[] = [];
  function revise(bytes: Uint8Array): Uint8Array | undefined {
    const entry = new Message(bytes);
    const id = entry.text(1) ?? '';
    const listing = waiting.get(id);
    waiting.delete(id);
    if (id === drop) return undefined;
    return entry.map({
      2(value) {
        const inner = unwrap(value);
        const old = inner ?? value;
        wrapped.push(inner !== undefined);
        const summary = listing ? summarise(listing, old) : move ? moveSummary(old, move) : old;
        return sameBytes(summary, old) ? value : inner ? wrap(summary, value) : summary;
      },
    });
  }
  const revised = new Message(list).map({ 1: revise });
  const isWrapped = wrapped.length > 0 ? wrapped.includes(true) : wraps;
  const added = [...waiting.values()].map((listing) => {
    return encode({ 1: listing.id, 2: isWrapped ? wrap(summarise(listing)) : summarise(listing) });
  });
  return Buffer.concat([revised, encode({ 1: added })]);
}

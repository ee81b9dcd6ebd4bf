import { Tally } from '../../base/tally.ts';
import { readBatches, toJsonLines } from '../../jsonl/lines.ts';
import { countDamage, mapRecords } from '../../jsonl/records.ts';
import {
  type Adapter,
  type Arrival,
  type ArrivingFile,
  INERT,
  type LandContext,
  landingOf,
  required,
  type Session,
  type SessionFile,
} from '../../session/adapter.ts';
import type { PortableItem } from '../../session/conversation.ts';
import { fileAt } from '../../session/files.ts';
import { filterContext, sieveFor, sift } from '../../session/filtering.ts';
import { lineageOf } from '../../session/lineage.ts';
import { conversationIn, type Departure, departure, forkSeeds } from './compare.ts';
import { portable } from './portable.ts';

/** A session to convert, wherever it is stored. */
export interface Original {
  adapter: Adapter;
  id: string;
  title: string;
  /** Where the converted session will run. */
  project: string;
  updatedAt: number;
  files: SessionFile[];
}

export interface Converted {
  arrival: Arrival;
  /** `unchanged` needs no landing. `forked`: an earlier conversion is here, and the two have parted. */
  status: 'new' | 'unchanged' | 'updated' | 'forked';
  forkedFrom?: string;
  leftOut: Tally;
  /** What was given to the target's writer. */
  items: Iterable<PortableItem>;
}

/** What is already stored under an id. */
export interface Earlier {
  files: SessionFile[];
  /** Absent where it cannot be added to. */
  session?: Session;
}

export type Lookup = (id: string) => Earlier | undefined;

/** Each search walks the whole store, so after this many, one full listing is cheaper. */
const SINGLE_SEARCHES = 4;

/** Looks sessions up in the target's store. */
export function earlierIn({ host }: LandContext, target: Adapter): Lookup {
  let searches = 0;
  let all: Map<string, Session> | undefined;
  return (id) => {
    if (++searches > SINGLE_SEARCHES)
      all ??= new Map(target.store.list(host, () => true).map((each) => [each.id, each]));
    const session = all ? all.get(id) : target.store.list(host, (candidate) => candidate === id)[0];
    return session && { session, files: target.store.files(host, session) };
  };
}

/** Turns sessions into arrivals for one agent, under ids that a repeat will find again. */
export class Converter {
  readonly #target: Adapter;
  readonly #context: LandContext;
  readonly #withTools: boolean;
  readonly #find: Lookup;
  /** One command can name one session twice. */
  readonly #planned = new Map<string, Earlier>();

  constructor(target: Adapter, context: LandContext, withTools = false, find = earlierIn(context, target)) {
    this.#target = target;
    this.#context = context;
    this.#withTools = withTools;
    this.#find = find;
  }

  /** Returns undefined if the session holds no message. `variant` tells apart conversions that the user wants side by side. */
  convert(original: Original, variant = ''): Converted | undefined {
    const target = this.#target;
    const withTools = this.#withTools;
    const leftOut = new Tally();
    const { items, images } = this.#stageItems(original, leftOut);
    const [first] = items;
    if (!first) return undefined;

    let id = landingOf(target).deriveId(
      `${original.adapter.name} ${original.id} to ${target.name} ${withTools} ${variant}`,
    );
    for (let forkedFrom: string | undefined; ; ) {
      const earlier = this.#planned.get(id) ?? this.#find(id);
      const arrival = this.#write(original, id, items, earlier?.session);
      const standing = earlier ? this.#compare(earlier, arrival) : forkedFrom ? 'forked' : 'new';
      if (typeof standing === 'object') {
        forkedFrom = id;
        const [numbered, lasting] = forkSeeds(standing).map((seed) =>
          landingOf(target).deriveId(`${forkedFrom} from ${seed}`),
        );
        id = numbered !== lasting && this.#find(numbered) ? numbered : lasting;
        continue;
      }
      if (standing !== 'unchanged') this.#planned.set(id, { files: arrival.files });
      leftOut.add('images', images - arrival.kept.of('images'));
      return { arrival, status: standing, forkedFrom, leftOut, items };
    }
  }

  /** Reads the original once, so that every later pass sees the same conversation. */
  #stageItems(
    { adapter, id, updatedAt, files }: Original,
    leftOut: Tally,
  ): { items: Iterable<PortableItem>; images: number } {
    const origin = { label: adapter.label, id, updatedAt };
    const all = portable(conversationIn(adapter, files, leftOut), origin, { withTools: this.#withTools, leftOut });
    let images = 0;
    function* counted(): Generator<PortableItem> {
      for (const item of all) {
        if (item.kind === 'image') images++;
        yield item;
      }
    }
    const path = this.#context.stage.write(toJsonLines(counted(), `session ${id}`));
    leftOut.add('damaged lines', countDamage(files[0].read()));
    leftOut.add('side files, such as subagent logs and plans', files.length - 1);
    return {
      images,
      items: { [Symbol.iterator]: () => mapRecords(readBatches(path), (record) => record.parse() as PortableItem) },
    };
  }

  #write(original: Original, id: string, items: Iterable<PortableItem>, local?: Session): Arrival {
    const { stage, settings } = this.#context;
    const { updatedAt, adapter } = original;
    const project = local?.project ?? original.project;
    const title = original.title || `From ${adapter.label}`;
    const { model, provider } = settings;
    const counts = filterContext(INERT);
    const decide = this.#target.format.filter(counts);
    const files = required(
      this.#target,
      this.#target.format.writeConversation,
    )({ id, title, project, items, model, provider }).flatMap((file): ArrivingFile[] => {
      const keep = decide(file.name);
      if (!keep) return [];
      const staged = fileAt(file.name, stage.write(sift(file.read(), sieveFor(file.name, keep, counts.leftOut))));
      return [{ ...staged, inert: staged, lineage: { action: 'create' } }];
    });
    return { id, sourceId: id, project, title, updatedAt, policy: INERT, kept: counts.kept, files, local };
  }

  /** Returns the departure if the arrival has to be a fork. */
  #compare({ files, session }: Earlier, arrival: Arrival): 'unchanged' | 'updated' | Departure {
    const parted = departure(conversationIn(this.#target, arrival.files), conversationIn(this.#target, files));
    if (!parted) return 'unchanged';
    const isInMidReply = parted.next.kind === 'message' && parted.next.role === 'assistant';
    // Only whole turns are added, and only to a session that holds nothing else.
    if (!session || parted.earlierWentOn || isInMidReply) return parted;
    const lineage = lineageOf(this.#target, files[0], arrival.files[0]);
    if (lineage.action !== 'append') return parted;
    arrival.files[0].lineage = lineage;
    return 'updated';
  }
}

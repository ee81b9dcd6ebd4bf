import { isAgent, loadAdapter } from '../../agents/index.ts';
import type { Controls } from '../../base/progress.ts';
import { parseEntryName, splitSessionFile } from '../../bundle/names.ts';
import type { Spool, SpoolSpan } from '../../bundle/workers/spool.ts';
import { folderNameHere, plainRoots } from '../../carriers/contents.ts';
import { readFrames } from '../../carriers/git/frames.ts';
import { chainOf, type Push, type Version } from '../../carriers/git/history.ts';
import { isMachine } from '../../carriers/git/project.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { syntaxOf } from '../../jsonl/formats.ts';
import type { Json } from '../../jsonl/json.ts';
import { editTexts, LINE_FEED } from '../../jsonl/lines.ts';
import { mapRecords } from '../../jsonl/records.ts';
import { createLocaliser, type Rewriter, type Root } from '../../rewrite/index.ts';
import { accountAdapter, agentOf } from '../../session/accounts.ts';
import { type Adapter, INERT, type SessionFile, TRANSCRIPT } from '../../session/adapter.ts';
import { filterContext, type Sieve, sieveFor } from '../../session/filtering.ts';
import { type Places, placesFor } from './places.ts';

/** One push's part of a file. */
interface PushedPart {
  spans: SpoolSpan[];
  /** For a log, its records up to the end of this part. */
  records?: number;
}

interface Assembly {
  assembled: Map<Version, SessionFile[]>;
  /** What is wrong with each of the others, in words that follow "is damaged:". */
  damaged: Map<Version, string>;
}

/** Reads stored versions back, in this machine's paths. */
export class Assembler {
  readonly places: Places;
  readonly #store: SyncStore;
  readonly #adapters: Map<string, Adapter>;
  readonly #localisers = new Map<Push, Rewriter>();

  private constructor(store: SyncStore, adapters: Map<string, Adapter>, places: Places) {
    this.places = places;
    this.#store = store;
    this.#adapters = adapters;
  }

  static async for(store: SyncStore, pushes: Push[]): Promise<Assembler> {
    const named = [...new Set(pushes)].flatMap(({ sessions, documents = [], roots }) => [
      ...sessions,
      ...documents,
      ...roots.flatMap((root) => (root.role === 'folder' ? { agent: root.homeOf ?? root.agent } : [])),
    ]);
    const adapters: Adapter[] = [];
    for (const name of new Set(named.map(({ agent }) => agent))) {
      const agent = isMachine(store) ? agentOf(name) : name;
      const usual = isAgent(agent) ? await loadAdapter(agent) : undefined;
      const adapter = usual && agent !== name ? accountAdapter(usual, name) : usual;
      if (adapter) adapters.push(adapter);
    }
    return new Assembler(store, new Map(adapters.map((adapter) => [adapter.name, adapter])), await placesFor(store));
  }

  /** Returns undefined for an agent that only a newer baton knows. */
  adapterOf({ session }: Version): Adapter | undefined {
    return this.#adapters.get(session.agent);
  }

  adapterNamed(agent: string): Adapter | undefined {
    return this.#adapters.get(agent);
  }

  projectOf({ push, session }: Version): string {
    return this.places.of(push, session.project).path;
  }

  titleOf({ push, session }: Version): string {
    return editTexts([session.title], this.#localiserOf(push))[0];
  }

  /** Part of a pushed file, in this machine's paths. */
  localise(push: Push, name: string, bytes: Buffer): Buffer {
    const syntax = syntaxOf(name);
    return syntax ? this.#localiserOf(push)(bytes, syntax) : bytes;
  }

  /** Each version's whole files, which last as long as the spool. A damaged version costs no other. */
  async assemble(versions: Version[], spool: Spool, { onProgress }: Controls = {}): Promise<Assembly> {
    const links = new Map(versions.flatMap(chainOf).map((link) => [link, new Map<string, SpoolSpan[]>()]));
    const items = [...links].map(([link, files]) => ({ push: link.push.id, frames: link.session.frames, link, files }));
    const total = [...links.keys()].reduce((sum, { session }) => sum + session.bytes, 0);
    const faults = new Map<Version, string>();
    for await (const [{ link, files }, batch] of readFrames(this.#store, items)) {
      if (typeof batch === 'string') {
        if (!faults.has(link)) faults.set(link, batch);
        continue;
      }
      const file = splitSessionFile(parseEntryName(batch.name).file).name;
      files.set(file, [...(files.get(file) ?? []), ...spool.add([this.localise(link.push, file, batch.bytes)])]);
      onProgress?.({ phase: 'unpacking', done: spool.size, total: Math.max(spool.size, total) });
    }

    const assembly: Assembly = { assembled: new Map(), damaged: new Map() };
    for (const version of versions) {
      const files = new Map<string, PushedPart[]>([[TRANSCRIPT, []]]);
      let fault: string | undefined;
      for (const link of chainOf(version)) {
        fault ??= faults.get(link);
        for (const { name, log, continues } of link.session.files) {
          const spans = links.get(link)?.get(name);
          const earlier = continues ? files.get(name) : [];
          if (spans && earlier) earlier.push({ spans, records: log?.records });
          else fault ??= `${link.push.id} lacks a part of ${name}`;
          files.set(name, earlier ?? []);
        }
      }
      const adapter = this.adapterOf(version) as Adapter;
      if (adapter.landing?.isId(version.session.id) === false) fault ??= `${version.push.id} lists an id that is none`;
      const whole = [...files].map(([name, parts]) => ({
        name,
        read: () => joined(adapter, name, parts, spool),
      }));
      if (fault) assembly.damaged.set(version, fault);
      else assembly.assembled.set(version, whole);
    }
    return assembly;
  }

  #localiserOf(push: Push): Rewriter {
    const known = this.#localisers.get(push);
    if (known) return known;
    const { host } = this.#store;
    const targets = push.roots.map((root, index): Root => {
      if (root.role === 'project') return { path: this.places.of(push, index).path, os: host.os };
      if (root.role === 'home') return { path: host.home, os: host.os };
      if (root.role === 'folder')
        return { name: folderNameHere(root, this.#adapters, this.places.of(push, root.project).path, host.home) };
      const adapter = this.#adapters.get(root.agent);
      return adapter ? { path: adapter.store.dataDir(host), os: host.os } : root;
    });
    const localiser = createLocaliser(plainRoots(push.roots), targets);
    this.#localisers.set(push, localiser);
    return localiser;
  }
}

/** The next part starts right after the last record that has an identity, so what trails that is dropped. */
function* joined(adapter: Adapter, name: string, parts: PushedPart[], spool: Spool): Generator<Buffer> {
  if (parts.length === 1) return yield* spool.read(parts[0].spans);
  const counter = new RecordCounter(adapter, name);
  for (const part of parts) {
    const limit = part === parts.at(-1) ? undefined : part.records;
    for (const batch of spool.read(part.spans))
      yield limit === undefined ? batch : batch.subarray(0, counter.advance(batch, limit));
  }
}

/** Finds where a log is cut between two pushes. It counts the records of the conversation, but cuts the whole log. */
class RecordCounter {
  readonly #sieve: Sieve;
  readonly #identify: (record: Json) => string | undefined;
  #passed = 0;

  constructor({ format }: Adapter, name: string) {
    const context = filterContext(INERT);
    this.#sieve = sieveFor(name, format.filter(context)(name) || (() => false), context.leftOut);
    this.#identify = format.identify();
  }

  /** Reads on until `limit` named records have passed in all. Returns how many bytes of the batch that took. */
  advance(batch: Buffer, limit: number): number {
    let end = 0;
    while (this.#passed < limit && end < batch.length) {
      const start = end;
      end = batch.indexOf(LINE_FEED, start) + 1 || batch.length;
      for (const _ of mapRecords([this.#sieve.add(batch.subarray(start, end))], this.#identify)) this.#passed++;
    }
    return end;
  }
}

/** All that follows the first `shared` named records of a log. */
export function* linesAfter(adapter: Adapter, log: SessionFile, shared: number): Generator<Buffer> {
  const counter = new RecordCounter(adapter, log.name);
  for (const batch of log.read()) yield batch.subarray(counter.advance(batch, shared));
}

import { isAgent, loadAdapter } from '../../agents/index.ts';
import { DamagedBundleError } from '../../base/errors.ts';
import type { Controls } from '../../base/progress.ts';
import { decodeFrame } from '../../bundle/frames.ts';
import { projectAt } from '../../bundle/manifest.ts';
import { parseEntryName, splitSessionFile } from '../../bundle/names.ts';
import { fromTar } from '../../bundle/tar.ts';
import type { Extent, Spool } from '../../bundle/workers/spool.ts';
import { loadZstd } from '../../bundle/zstd.ts';
import { plainRoots } from '../../carriers/contents.ts';
import { frameName } from '../../carriers/git/format.ts';
import { chainOf, type Push, placeInProject, type Version } from '../../carriers/git/history.ts';
import type { TreeEntry } from '../../carriers/git/repository.ts';
import type { SyncStore } from '../../carriers/git/store.ts';
import { syntaxOf } from '../../jsonl/formats.ts';
import { fromTextLines, toTextLines } from '../../jsonl/lines.ts';
import { filterRecords } from '../../jsonl/records.ts';
import { createLocaliser, joinPath, type Rewriter, type Root, tailOf } from '../../rewrite/index.ts';
import type { Adapter, SessionFile } from '../../session/adapter.ts';
import { TRANSCRIPT } from '../../session/adapter.ts';

/** One push's part of a file. */
interface Segment {
  extents: Extent[];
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
  readonly #store: SyncStore;
  readonly #adapters: Map<string, Adapter>;
  readonly #localisers = new Map<Push, Rewriter>();

  private constructor(store: SyncStore, adapters: Map<string, Adapter>) {
    this.#store = store;
    this.#adapters = adapters;
  }

  static async for(store: SyncStore, versions: Version[]): Promise<Assembler> {
    const agents = [...new Set(versions.map(({ session }) => session.agent))].filter(isAgent);
    const adapters = await Promise.all(agents.map(loadAdapter));
    return new Assembler(store, new Map(adapters.map((adapter) => [adapter.name, adapter])));
  }

  /** Returns undefined for an agent that only a newer baton knows. */
  adapterOf({ session }: Version): Adapter | undefined {
    return this.#adapters.get(session.agent);
  }

  projectOf({ push, session }: Version): string {
    return this.#placeOf(push, session.project);
  }

  titleOf({ push, session }: Version): string {
    return fromTextLines(this.#localiserOf(push)(toTextLines([session.title]), 'json'))[0];
  }

  /** Each version's whole files, which last as long as the spool. A damaged version costs no other. */
  async assemble(versions: Version[], spool: Spool, { onProgress }: Controls = {}): Promise<Assembly> {
    const { repository, cipher } = this.#store;
    const links = new Map(versions.flatMap(chainOf).map((link) => [link, new Map<string, Extent[]>()]));
    const frames = [...links].flatMap(([link, files]) =>
      link.session.frames.map((name) => ({ ...(link.push.files.get(name) as TreeEntry), name, link, files })),
    );
    const zstd = await loadZstd();
    const total = [...links.keys()].reduce((sum, { session }) => sum + session.bytes, 0);
    const faults = new Map<Version, string>();
    for await (const [{ path, name, link, files }, stored] of repository.blobs(frames)) {
      if (frameName(stored) !== name) {
        faults.set(link, `${path} does not match its hash`);
        continue;
      }
      try {
        const labelled = await cipher.unlock(stored).catch(() => Buffer.alloc(0));
        for await (const piece of fromTar([decodeFrame(zstd, labelled)])) {
          const file = splitSessionFile(parseEntryName(piece.name).file).name;
          const syntax = syntaxOf(file);
          const bytes = syntax ? this.#localiserOf(link.push)(piece.bytes, syntax) : piece.bytes;
          files.set(file, [...(files.get(file) ?? []), ...spool.add([bytes])]);
        }
      } catch (error) {
        if (!(error instanceof DamagedBundleError)) throw error;
        faults.set(link, `${path} cannot be unpacked`);
      }
      onProgress?.({ phase: 'unpacking', done: spool.size, total: Math.max(spool.size, total) });
    }

    const assembly: Assembly = { assembled: new Map(), damaged: new Map() };
    for (const version of versions) {
      const files = new Map<string, Segment[]>([[TRANSCRIPT, []]]);
      let fault: string | undefined;
      for (const link of chainOf(version)) {
        fault ??= faults.get(link);
        for (const { name, log, continues } of link.session.files) {
          const extents = links.get(link)?.get(name);
          const earlier = continues ? files.get(name) : [];
          if (extents && earlier) earlier.push({ extents, records: log?.records });
          else fault ??= `${link.push.id} lacks a part of ${name}`;
          files.set(name, earlier ?? []);
        }
      }
      const adapter = this.adapterOf(version) as Adapter;
      if (adapter.landing?.isId(version.session.id) === false) fault ??= `${version.push.id} lists an id that is none`;
      const whole = [...files].map(([name, segments]) => ({ name, read: () => joined(adapter, segments, spool) }));
      if (fault) assembly.damaged.set(version, fault);
      else assembly.assembled.set(version, whole);
    }
    return assembly;
  }

  #placeOf(push: Push, index: number): string {
    const { project, repository, host } = this.#store;
    const place = joinPath(project.root, placeInProject(push, projectAt(push, index)) ?? []);
    // A backslash is part of a name on one system and a separator on another.
    if (tailOf(place, project.root, host.os)) return place;
    throw repository.damaged(`${push.id} points to a directory outside the project`);
  }

  #localiserOf(push: Push): Rewriter {
    const known = this.#localisers.get(push);
    if (known) return known;
    const { host } = this.#store;
    const targets = push.roots.map((root, index): Root => {
      if (root.role === 'project') return { path: this.#placeOf(push, index), os: host.os };
      if (root.role === 'home') return { path: host.home, os: host.os };
      const adapter = this.#adapters.get(root.agent);
      if (root.role === 'data') return adapter ? { path: adapter.store.dataDir(host), os: host.os } : root;
      return { name: adapter?.store.folderName?.(this.#placeOf(push, root.project)) ?? root.name };
    });
    const localiser = createLocaliser(plainRoots(push.roots), targets);
    this.#localisers.set(push, localiser);
    return localiser;
  }
}

/** The next part starts right after the last record that has an identity, so what trails that is dropped. */
function* joined(adapter: Adapter, segments: Segment[], spool: Spool): Generator<Buffer> {
  if (segments.length === 1) return yield* spool.read(segments[0].extents);
  const identify = adapter.format.identify();
  let passed = 0;
  for (const segment of segments) {
    const limit = segment === segments.at(-1) ? Infinity : (segment.records ?? Infinity);
    for (const batch of spool.read(segment.extents)) {
      yield filterRecords(batch, (record) => {
        if (passed >= limit) return false;
        if (identify(record) !== undefined) passed++;
        return true;
      });
    }
  }
}

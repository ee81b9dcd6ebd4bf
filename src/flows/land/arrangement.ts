import { existsSync } from 'node:fs';
import { isAgent, loadAdapter } from '../../agents/index.ts';
import { BatonError, DamagedBundleError, UsageError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { MAX_SESSIONS } from '../../base/limits.ts';
import { formatBytes } from '../../base/text.ts';
import { type Manifest, type ManifestSession, projectAt } from '../../bundle/manifest.ts';
import { MANIFEST } from '../../bundle/names.ts';
import { folderNameHere, plainRoots } from '../../carriers/contents.ts';
import type { Source } from '../../carriers/source.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { osOfPath, PathIndex, type Root, samePath, tailOf } from '../../rewrite/index.ts';
import { accountAdapter, agentOf, besideAccounts } from '../../session/accounts.ts';
import { type Adapter, INERT, type Session } from '../../session/adapter.ts';
import { pathOf } from '../../session/files.ts';
import { normaliseId } from '../select.ts';
import { type Placement, Placer } from './placement.ts';
import { Target, type TargetOptions } from './target.ts';
import type { BundleSession } from './unpack.ts';
import { type Destination, type Localising, localisedText, localisers } from './unpack-task.ts';

export interface ArrangeOptions extends TargetOptions {
  /** Where a shared session attaches, instead of the current directory. */
  dir?: string;
  /** @internal The bundle is in this machine's paths already, so its sessions do not attach to the current directory. */
  inPlace?: boolean;
  /** Only this project, with its subdirectories: its path on either machine, or its folder's name. */
  project?: string;
  /** @internal Projects to leave out, by the sender's path. */
  skip?: string[];
  /** @internal The ids of sessions that are about to be removed here. */
  leaving?: string[];
  agent?: string;
  /** Only these sessions, by id or unique prefix, and nothing else that the bundle holds. */
  ids?: string[];
  /** The bundle is the user's own, so that what can run commands or grant rights may land too. */
  trust?: boolean;
}

/** Where everything in a bundle goes, decided from its manifest alone. */
export interface Arrangement {
  adapters: Map<string, Adapter>;
  sessions: BundleSession[];
  /** By root index, for the projects that are wanted. */
  placements: Map<number, Placement>;
  /** The places of the projects that are not. */
  skipped: string[];
  localising: Localising;
  /** The sender's, in this machine's paths. */
  message?: string;
  /** It comes from someone else, so its sessions end with a note if there is something to say. */
  isHandOver: boolean;
  notes: string[];
}

export async function arrange(
  host: Host,
  { manifest, isInert }: Source,
  options: ArrangeOptions,
): Promise<Arrangement> {
  const target = new Target(host, options);
  const notes: string[] = [];
  const adapters = await adaptersOf(manifest, notes);
  const only = options.agent === undefined ? undefined : (await loadAdapter(options.agent)).name;
  const isWanted = projectFilter(host, manifest, target, options);
  const mayLand = (agent: string): boolean =>
    options.inPlace === true || (adapters.has(agent) && (options.trust || agentOf(agent) === agent) === true);
  const entries = chosenById(manifest.sessions, options.ids).filter(
    ({ agent, project }) => mayLand(agent) && (only ?? agentOf(agent)) === agentOf(agent) && isWanted(project),
  );
  for (const { name, label } of adapters.values())
    if (!mayLand(name)) notes.push(`Left out the second account ${label}. --trust lands it.`);
  if (entries.length === 0 && (only ?? options.project) !== undefined) {
    throw new BatonError('No session in the bundle fits --project and --agent. "baton inspect" lists what it holds.');
  }
  // A sync store's come in no bundle, and nobody may be there to choose among them.
  if (!options.inPlace) requireFewEnough(host, entries);

  const used = new Set(entries.map(({ project }) => project));
  const placer = new Placer(host, manifest, target, {
    dir: options.dir,
    inPlace: options.inPlace,
    used,
  });
  const locals = findLocals(
    host,
    entries.filter(({ id }) => !options.leaving?.includes(id)),
    adapters,
    placer.place(new Map()),
  );
  const placements = placer.place(commonPins(entries, locals));
  const destination = (places: Map<number, Placement>): Destination =>
    destinationOf(host, manifest, target, adapters, places);
  const localising: Localising = {
    roots: plainRoots(manifest.roots),
    destinations: [destination(placements)],
    exceptions: new Map(),
  };
  const firsts = new Map<string, ManifestSession>();
  // A session that is here already, but not where its project goes, takes its paths from where it is. Placing takes
  // time for every project, so the nth such place of each project shares one destination.
  const strays = new Map<number, Map<string, number>>();
  const rounds: Map<number, string>[] = [];
  function pin({ folder, project }: ManifestSession, place: string): void {
    const places = strays.get(project) ?? new Map<string, number>();
    const round = places.get(place) ?? places.size;
    strays.set(project, places.set(place, round));
    rounds[round] = (rounds[round] ?? new Map()).set(project, place);
    localising.exceptions.set(folder, 1 + round);
  }

  const sessions = entries.map((entry): BundleSession => {
    const { to, reason, from } = placements.get(entry.project) as Placement;
    const first = firsts.get(keyOf(entry)) ?? entry;
    firsts.set(keyOf(entry), first);
    // One id twice in one project is two versions of a session, which `reconcile` tells apart.
    const isFirstProject = first.project === entry.project;
    const twin = locals.get(isFirstProject ? first : entry);
    const isElsewhere = twin !== undefined && !samePath(twin.project, to);
    const isCopy = (isElsewhere && reason === 'map') || (!twin && !isFirstProject);
    const local = isCopy ? undefined : twin;
    const project = local?.project ?? to;
    if (local && isElsewhere) pin(entry, project);
    const policy = options.trust && !isInert ? { state: true, reasoning: project === from } : INERT;
    const adapter = adapters.get(entry.agent) as Adapter;
    return { entry, adapter, policy, project, isCopy, local, localLogs: local && logsOf(host, adapter, local) };
  });
  for (const pins of rounds) localising.destinations.push(destination(placer.place(pins)));

  notes.push(...choiceNotes(manifest, target, [...placements.values()], options));

  // A patch applies only to the text that it was made from.
  const asSent = localising.destinations.push({ targets: localising.roots }) - 1;
  for (const { file, agent } of manifest.extras) if (agent === undefined) localising.exceptions.set(file, asSent);
  const skipped = [...placements].flatMap(([index, { to }]) => (isWanted(index) ? [] : to));
  const landing = new PathIndex([...used], (index) => projectAt(manifest, index).path);
  const isHeld = (index: number): boolean =>
    (isWanted(index) && !options.ids?.length) ||
    landing.within(projectAt(manifest, index).path).some((project) => holds(manifest, index, project));
  return {
    adapters,
    sessions,
    placements: new Map([...placements].filter(([index]) => isHeld(index))),
    skipped,
    localising,
    message: messageIn(manifest, localising),
    isHandOver: manifest.kind === 'share' && !options.inPlace,
    notes,
  };
}

/** The limit can be raised, so that no export is ever out of reach. */
export function requireFewEnough({ env }: Host, { length }: ManifestSession[]): void {
  const most = Number(env.BATON_MAX_SESSIONS) || MAX_SESSIONS;
  if (length <= most) return;
  throw new BatonError(
    `These are ${length} sessions, and baton's limit is ${most} at a time. Import them in parts, with --project or ` +
      `--agent, or set BATON_MAX_SESSIONS=${length} if this machine has ${formatBytes(length * 10_000)} of memory to spare.`,
  );
}

function chosenById(sessions: ManifestSession[], ids: string[] = []): ManifestSession[] {
  const chosen = ids.flatMap((typed) => {
    const prefix = normaliseId(typed);
    const starting = sessions.filter(({ id }) => prefix !== '' && id.toLowerCase().startsWith(prefix));
    const exact = starting.filter(({ id }) => id.length === prefix.length);
    const found = new Set((exact.length > 0 ? exact : starting).map(({ id }) => id));
    if (found.size === 1) return [...found];
    const count = found.size === 0 ? 'No session' : 'More than one session';
    throw new UsageError(`${count} in the bundle has an id that starts with "${typed}". "baton inspect" lists them.`);
  });
  return ids.length === 0 ? sessions : sessions.filter(({ id }) => chosen.includes(id));
}

export function messageIn({ message }: Manifest, localising: Localising): string | undefined {
  return message && localisedText(message, localisers(localising)(MANIFEST));
}

/** A mistyped `--map` or `--dir` would otherwise pass unnoticed, and a session stays where it first lands. */
function choiceNotes({ roots }: Manifest, target: Target, placements: Placement[], { dir }: ArrangeOptions): string[] {
  const holdsRoot = (path: string): boolean =>
    roots.some((root) => root.role !== 'folder' && tailOf(root.path, path, root.os));
  const notes = target.maps.flatMap(({ from }) =>
    holdsRoot(from) ? [] : `--map ${from} holds none of the sender's projects, so it only changes paths in the text.`,
  );
  if (dir === undefined) return notes;
  const folder = target.folder(dir);
  const settled = placements.findLast(
    ({ reason, to }) => reason === 'here' && !tailOf(to, folder) && !tailOf(folder, to),
  );
  if (settled) notes.push(`What is already in ${settled.to} stays there, despite --dir. --map lands a copy elsewhere.`);
  else if (target.isThisMachine && !existsSync(folder)) notes.push(`${folder} does not exist yet. Check --dir.`);
  return notes;
}

const keyOf = ({ agent, id }: { agent: string; id: string }): string => `${agent} ${id}`;

function holds(manifest: Manifest, repository: number, project: number): boolean {
  const outer = projectAt(manifest, repository);
  return outer.git !== undefined && tailOf(projectAt(manifest, project).path, outer.path, outer.os) !== undefined;
}

/** The adapters of the agents in a bundle. Ids are checked here, before any can become part of a path. */
export async function adaptersOf(
  { roots, sessions, extras }: Manifest,
  notes: string[],
): Promise<Map<string, Adapter>> {
  const adapters = new Map<string, Adapter>();
  const named = roots.flatMap((root) => (root.role === 'folder' ? { agent: root.homeOf ?? root.agent } : []));
  for (const name of new Set(
    [...sessions, ...extras, ...named.filter(({ agent }) => isAgent(agent))].flatMap(({ agent }) => agent ?? []),
  )) {
    const agent = isAgent(agentOf(name)) ? await loadAdapter(agentOf(name)) : undefined;
    const adapter = agent && agent.name !== name ? accountAdapter(agent, name) : agent;
    if (adapter) adapters.set(name, adapter);
    else notes.push(`Left out what is for ${name}, an agent that this baton does not know. A newer one may.`);
  }
  for (const [name, adapter] of adapters) {
    const accounts = [...adapters.values()].filter((other) => other !== adapter && agentOf(other.name) === name);
    adapters.set(name, besideAccounts(adapter, accounts));
  }
  const invalid = sessions.find(({ agent, id }) => adapters.get(agent)?.landing?.isId(id) === false);
  if (invalid) throw new DamagedBundleError(`${JSON.stringify(invalid.id.slice(0, 80))} is not a session id`);
  return adapters;
}

function projectFilter(
  host: Host,
  manifest: Manifest,
  target: Target,
  { project, skip = [] }: ArrangeOptions,
): (index: number) => boolean {
  const typed = project?.trim().replace(/(?<=.)[\\/]+$/, '');
  const usual =
    typed === undefined ? undefined : new Placer(host, manifest, target, { used: new Set() }).place(new Map());
  const chosen = [...(usual?.values() ?? [])].filter(({ from, to }) => {
    return typed && (tailOf(from, typed) || tailOf(to, target.folder(typed)) || from.split(/[\\/]/).at(-1) === typed);
  });
  const [skipped, holders] = [new Set(skip), new PathIndex(chosen, ({ from }) => from)];
  return (index) => {
    const { path, os } = projectAt(manifest, index);
    return !skipped.has(path) && (!usual || holders.around(path).some(({ from }) => tailOf(path, from, os)));
  };
}

/** The session that is already here for each entry. One id can be in two projects, and then goes by its project. */
function findLocals(
  host: Host,
  entries: ManifestSession[],
  adapters: Map<string, Adapter>,
  usual: Map<number, Placement>,
): Map<ManifestSession, Session> {
  const wanted = new Set(entries.map(keyOf));
  const unclaimed = new Map<string, Session[]>();
  for (const agent of new Set(entries.map((entry) => entry.agent))) {
    for (const session of adapters.get(agent)?.store.list(host, (id) => wanted.has(keyOf({ agent, id }))) ?? []) {
      unclaimed.set(keyOf(session), [...(unclaimed.get(keyOf(session)) ?? []), session]);
    }
  }
  const locals = new Map<ManifestSession, Session>();
  for (const isExact of [true, false]) {
    for (const entry of entries) {
      const candidates = locals.has(entry) ? [] : (unclaimed.get(keyOf(entry)) ?? []);
      const index = candidates.findIndex(
        ({ project }) => !isExact || samePath(project, usual.get(entry.project)?.to ?? ''),
      );
      if (index >= 0) locals.set(entry, candidates.splice(index, 1)[0]);
    }
  }
  return locals;
}

/** Returns undefined for a session that cannot be read, which is reported when it is reconciled. */
function logsOf(host: Host, { store }: Adapter, local: Session): BundleSession['localLogs'] {
  try {
    const logs = store.files(host, local).filter(({ name }) => formatOf(name) === 'log');
    return new Map(logs.map((log) => [log.name, pathOf(log)]));
  } catch {
    return undefined;
  }
}

/** The projects all of whose sessions are already here, in one place. */
function commonPins(entries: ManifestSession[], locals: Map<ManifestSession, Session>): Map<number, string> {
  const places = new Map<number, Set<string | undefined>>();
  for (const entry of entries)
    places.set(entry.project, (places.get(entry.project) ?? new Set<undefined>()).add(locals.get(entry)?.project));
  return new Map(
    [...places].flatMap(([index, [place, ...others]]) => (place && others.length === 0 ? [[index, place]] : [])),
  );
}

function destinationOf(
  host: Host,
  { roots }: Manifest,
  target: Target,
  adapters: Map<string, Adapter>,
  places: Map<number, Placement>,
): Destination {
  const at = (path: string): Root => ({ path, os: osOfPath(path, target.os) });
  const originals = plainRoots(roots);
  const targets = roots.map((root, index): Root => {
    if (root.role === 'folder')
      return { name: folderNameHere(root, adapters, places.get(root.project)?.to ?? '', target.home) };
    const dataDir = root.role === 'data' ? adapters.get(root.agent)?.store.dataDir(host) : undefined;
    const usual =
      root.role === 'home' ? (target.mapped(root.path, root.os) ?? target.home) : dataDir && target.spell(dataDir);
    const path = places.get(index)?.to ?? usual;
    return path && path !== root.path ? at(path) : originals[index];
  });
  const isRoot = (path: string): boolean =>
    roots.some((root) => root.role !== 'folder' && root.role !== 'data' && samePath(root.path, path, root.os));
  const maps = target.maps.every(({ from }) => isRoot(from))
    ? undefined
    : target.maps.map(({ from, to }) => ({ from, to: at(to) }));
  return { targets, maps };
}

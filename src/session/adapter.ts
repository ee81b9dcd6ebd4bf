import type { Tally } from '../base/collections.ts';
import { UsageError } from '../base/errors.ts';
import type { Host } from '../base/host.ts';
import type { Scratch } from '../base/scratch.ts';
import type { Change } from '../journal/changes.ts';
import type { Stage } from '../journal/stage.ts';
import type { Json } from '../jsonl/json.ts';
import type { RecordFilter } from '../jsonl/records.ts';
import type { Links } from './chain.ts';
import type { Conversation, Item } from './conversation.ts';
import type { FilterContext, Kept, Policy } from './counts.ts';
import type { Vocabulary } from './drift.ts';
import type { Drafts } from './extras/drafts.ts';
import type { ExtraSource } from './extras/source.ts';
import type { Scan } from './stores/scan.ts';
import type { Dialect } from './tools.ts';
import type { Unmasking } from './unmasking.ts';

/**
 * All that baton knows of one agent's storage. An adapter reads the store and describes changes; it never writes.
 * `S` is its own view of a stored session, which flows only hand back to it.
 */
export interface Adapter<S extends Session = Session> {
  readonly name: string;
  readonly label: string;
  readonly support: Support;
  readonly store: Store<S>;
  readonly format: Format;
  /** Absent if the agent is only read. Its sessions are then continued in another. */
  readonly landing?: Landing<S>;
  readonly upkeep?: Upkeep<S>;
  /** For a second account, the variables that the agent must be started with. */
  environment?(host: Host): Host['env'];
}

/** Where the agent's data is. */
export interface Store<S extends Session = Session> {
  /**
   * The agent's data folder: `host.store?.root` if there is one (`--source-root`, `--target-root`), or else where the
   * agent's own overrides put it. Every other path of the store, and any agent that `land` starts, follows it.
   */
  dataDir(host: Host): string;
  /** The name under which the agent files a project, if such names turn up in session text. */
  folderName?(project: string): string;
  /** What the agent keeps besides sessions. */
  readonly extras: readonly ExtraSource[];
  /**
   * Stored sessions whose id is `wanted`, without subagents. Never starts the agent or reads a whole transcript.
   * Files and folders are read through `scan`, so it throws only if the store as a whole cannot be read.
   */
  list(host: Host, wanted: (id: string) => boolean, scan?: Scan): S[];
  /** A session as files, `TRANSCRIPT` first. `scan` is told of those that cannot go. */
  files(host: Host, session: S, scan?: Scan): SessionFile[];
  /** The paths of what lies among the sessions and is not understood. `listed` need not be read again. */
  strays?(host: Host, listed?: S[]): string[];
  /** A transcript file outside any store, or the agent's own export of a session, if it is this agent's. */
  openTranscript?(path: string): S | undefined;
}

/** What the agent's records mean. It touches neither disk nor host, so it runs on any thread. */
export interface Format {
  /** The allow-list for one session. It runs when packing and again when landing. */
  filter(context: FilterContext): FileFilter;
  /**
   * Names the records of one log, in order, as the `INERT` filter leaves them: `undefined` for one that is not part
   * of the conversation. A name survives masking, path rewriting, landing and forking.
   */
  identify(): (record: Json) => string | undefined;
  /**
   * The stored state that can neither run anything nor give a right, by its `Grant.setting`, and the names of
   * checkpoint files. All other state is shown before it lands.
   */
  readonly harmlessState?: RegExp;
  /** The stored state that is only text for the model, such as system prompts. A terminal's plan passes over it. */
  readonly promptState?: RegExp;
  /** The kinds of record that the tested version writes, so that a later version's can be named. */
  readonly vocabulary?: Vocabulary;
  /** Whether a record that has a name is still being written, in an agent that completes records in place. */
  isUnfinished?(record: Json): boolean;
  /** Reads one log through. Returns undefined if all of it is live. Absent if the agent's logs cannot branch. */
  findDeadBranches?(log: SessionFile): DeadBranches | undefined;
  /**
   * For a file that one turn made, such as a subagent's log: texts of which the log with that turn holds at least one.
   * Returns undefined for a file of the whole session. `files` are all of the session's.
   */
  referencesTo?(file: SessionFile, files: SessionFile[]): string[] | undefined;
  /** The live branch of one log: `TRANSCRIPT` or a subagent's. `leftOut` counts prompts off it, and damaged lines. */
  readConversation(log: SessionFile, leftOut?: Tally): Iterable<Item>;
  /** The agent's tools and its models' window. Without it, calls keep their names, both ways. */
  readonly dialect?: Dialect;
  /** A conversation from another agent as files that `filter` and `land` accept. Absent if the agent is only read. */
  writeConversation?(conversation: Conversation): SessionFile[];
  /** How a transcript is cut to chosen turns. Absent if it cannot be. */
  readonly cut?: Cut;
  /**
   * The records that end `log` with baton's note, so that the model reads it on resume. The `INERT` filter must drop
   * them, which keeps a note from travelling on and from being a difference between copies. See `session/note.ts`.
   */
  writeNote?(log: SessionFile, note: Addition): object[];
  /** The files that give a session the title `title.text`. They replace those of the same name among `files`. */
  writeTitle?(files: SessionFile[], title: Addition): SessionFile[];
  /** Finds the tools of MCP servers in a log's text, as its first group. By default they are `mcp__SERVER__TOOL`. */
  readonly mcpTools?: RegExp;
}

/**
 * What `session/turns.ts` must know of a live, inert transcript. A turn starts where the filter counts one, so a flat
 * log of messages declares nothing.
 */
export interface Cut {
  /** Records that name a parent are linked across what is cut out. */
  links?: Links;
  /** A record that every excerpt needs. */
  isHeader?(record: Json): boolean;
  /** A record that belongs to the turn of the next prompt, though it comes first. */
  opensTurn?(record: Json): boolean;
  /** A title. It may be made from any turn, so an excerpt gets its own. */
  isTitle?(record: Json): boolean;
  /** Part of a compaction. It tells of all earlier turns, so it goes if any of them does. */
  isSummary?(record: Json): boolean;
  /** Makes a filter that sees each record with the verdict on it, mends those that stay, and has the last word. */
  mend?(): (record: Json, stays: boolean) => boolean;
}

/** A text that baton adds to a session. */
export interface Addition {
  text: string;
  /** A UUID for its record. */
  id: string;
  /** The id that the session's files hold. */
  sessionId: string;
  project: string;
  time: number;
}

/** What was rewound, rolled back or reverted in a log. Parallel tool results and compacted turns are live. */
export interface DeadBranches {
  /** How many prompts are on them. */
  turns: number;
  /** A filter for one reading of the log, which keeps the rest and leaves no link to what it drops. */
  prune(): RecordFilter;
}

/** How a session gets into the agent. */
export interface Landing<S extends Session = Session> {
  /** Whether an id from a bundle is one that this agent could have made. */
  isId(id: string): boolean;
  /** A session id that depends only on `seed`. */
  deriveId(seed: string): string;
  resumeCommand(id: string): string[];
  /** The log that an incoming one would continue, if it is not under that name among `stored`, the local files. */
  storedLog?(host: Host, session: Address<S>, name: string, stored: SessionFile[]): SessionFile | undefined;
  /** The changes that make the agent list and resume these sessions. */
  land(arrivals: Arrival<S>[], context: LandContext): ArrivalChanges | Promise<ArrivalChanges>;
  /** A converted session as the one file that `openTranscript` reads, with the id in its name. By default `TRANSCRIPT`. */
  exportTranscript?(arrival: Arrival<S>, context: LandContext): SessionFile;
}

/** Looking after the sessions that are there. */
export interface Upkeep<S extends Session = Session> {
  /** Whether a running agent has the session open. */
  isOpen(host: Host, session: S): boolean;
  /** Whether the agent is running in this folder or below it. */
  isRunningIn(host: Host, folder: string): boolean;
  /** The changes that re-file all that the agent keeps under a project's path. Only location fields change. */
  move(move: ProjectMove, context: ChangeContext): Change[] | Promise<Change[]>;
  /** The changes that give a session another title, for an agent that keeps titles outside its logs. */
  rename?(session: S, title: string, context: ChangeContext): Change[];
  /** The changes that delete a session. */
  remove(session: S, context: ChangeContext): Change[];
  /** Faults particular to this agent. `doctor` itself looks for missing directories and nearing clean-ups. */
  diagnose(host: Host): Diagnosis;
  /** What the agent noted, outside the transcript, of the repository in which a session ran. */
  repositoryOf?(host: Host, session: S): Repository | undefined;
  /** Absent if the agent never deletes sessions. */
  retention?(host: Host, read?: SettingsReader): Retention | undefined;
  /** The changes that put real values in place of masks. Absent if a session's logs are plain files. */
  unmask?(edits: Map<Session, Unmasking>, context: ChangeContext): Change[] | Promise<Change[]>;
}

export interface Repository {
  rootCommit?: string;
  hasRemote(url: string): boolean;
}

/** A part that a command cannot do without. Throws for an agent that is only read. */
export function required<Part>(adapter: Adapter, part: Part | undefined): Part {
  if (part !== undefined) return part;
  throw new UsageError(
    `baton reads ${adapter.label}'s sessions, but does not change them. Choose another agent with --to.`,
  );
}

export const landingOf = (adapter: Adapter): Landing => required(adapter, adapter.landing);

/** The little of an adapter that is loaded on every run. */
export interface Registration {
  name: string;
  aliases?: string[];
  /** Its adapter has no `landing`. */
  isOnlyRead?: boolean;
  /** Paths of which one exists wherever the agent has been used. */
  traces(host: Host): string[];
  /** Absent for an app that has no command of its own. */
  program?: Program;
  load(): Promise<{ adapter: Adapter }>;
}

/** The agent as something that runs. It looks for skills in the first of its `extras` of that kind. */
export interface Program {
  command: string;
  /** Where its installer may put it without adding to the PATH, below the home. */
  folders?: string[];
  /** The variable in which it tells the commands that it runs the id of their session. */
  sessionVariable?: string;
  /** Failing that, a variable that it sets for them. */
  insideVariable?: string;
  /** A variable that it sets when its sandbox keeps them off the network. */
  offlineVariable?: string;
}

export interface Support {
  /** The version of the agent whose format the adapter follows. */
  version: string;
  /** Whether the tests have the real agent list and resume what baton lands. */
  realAgent: boolean;
  /** What does not work, or was not tried. */
  limits: string[];
}

export interface Session {
  id: string;
  agent: string;
  /** The directory in which it runs, spelled as on the machine that recorded it. */
  project: string;
  /** Unmasked. Never shortened inside a word, which could disguise a secret. */
  title: string;
  /** Milliseconds since the epoch. */
  updatedAt: number;
  bytes: number;
}

/** Stands in as the project of a session that records no directory. */
export const UNKNOWN_PROJECT = '/(unknown)';

/** Whether a project is `UNKNOWN_PROJECT`, or a folder in it where a store tells such projects apart. */
export const isUnknownProject = (project: string): boolean => /[\\/]\(unknown\)([\\/]\w+)?$/.test(project);

/** The log that holds a session's own conversation. */
export const TRANSCRIPT = 'transcript.jsonl';

/** The ending of `name` says how it is treated: see `formatOf`. Rows of a database travel as a `.jsonl` log. */
export interface SessionFile {
  /** Relative, with `/` between its parts. */
  name: string;
  /** Batches of whole lines. May be called more than once. A caller that keeps no batch can lend memory for them. */
  read(scratch?: Scratch): Iterable<Buffer>;
}

export type { FilterContext, Policy };

export const INERT: Policy = { state: false, reasoning: false };
/** What goes to someone else. */
export const LIVE: Policy = { ...INERT, liveOnly: true };

/**
 * Decides on each of a session's files, in order: `false` rejects it, `true` takes it whole, and a function filters
 * the records of a `.jsonl` log or the one object of a `.json` file. Filtering twice gives what filtering once gave.
 */
export type FileFilter = (name: string) => boolean | RecordFilter;

export interface StagedFile extends SessionFile {
  path: string;
  /** The path of a local log that starts with the same bytes. Its own `path` then costs a copy, as does a spread. */
  heldBy?: string;
}

/** What a file of an arrival does to the local one. `keep`: it has nothing new. */
export type Lineage = { action: 'create' | 'keep' } | Append;

/** The incoming log continues the local one. All three logs are inert, and may be without their dead branches. */
export interface Append {
  action: 'append';
  local: SessionFile;
  incoming: SessionFile;
  /** The end of `incoming` that `local` lacks. */
  added: SessionFile;
  /** How many named records come before it. */
  shared: number;
  /** The name of its first. */
  next: string;
}

export interface ArrivingFile extends StagedFile {
  lineage: Lineage;
  /** The file as it would arrive without trust. */
  inert: SessionFile;
  /** It is trusted and the local log differs, so that one gains its stored state if it landed as `inert` before. */
  mayComplete?: boolean;
}

/** Where a session lands. */
export interface Address<S extends Session = Session> {
  id: string;
  project: string;
  /** The session with this id that is already here. One of the two transcripts continues the other. */
  local?: S;
}

/** A session that is verified, filtered, in the receiver's paths, and compared with what is here. */
export interface Arrival<S extends Session = Session> extends Address<S> {
  /** The id inside `files`. It differs for a fork, whose ids the adapter must replace. */
  sourceId: string;
  title: string;
  updatedAt: number;
  /** The time of last use to give it. Without one it is dated now, so that the agent continues it first. */
  date?: number;
  policy: Policy;
  /** What the filter counted. */
  kept: Tally<Kept>;
  files: ArrivingFile[];
}

export interface ChangeContext {
  host: Host;
  stage: Stage;
  /** Is told of the files that a move cannot read, and so leaves unedited. */
  scan?: Scan;
  /** Takes what the person should know about a move. */
  moveNotes?: string[];
}

export interface LandContext extends ChangeContext {
  /** Nothing may be started or created, not even the agent's empty store. */
  dryRun: boolean;
  /** Choices that only some agents have, by the name of their flag: `model`, `provider`, `workbuddy-user-id`. */
  settings: Readonly<Record<string, string | undefined>>;
  /** Settings files as the plan will leave them, where it also lands some. */
  drafts?: Drafts;
}

export interface ArrivalChanges {
  /** One for each arrival, in order. No changes means that nothing was new. */
  sessions: { changes: Change[]; pending?: string }[];
  /** Changes that serve all the sessions. They come first. */
  changes?: Change[];
  /** What the user should know before agreeing, such as the provider on which they will resume. */
  notes?: string[];
  /** Throws a `BusyError` if the agent must be closed for these changes. It runs again under the commit's lock. */
  requireClosed?(): void;
  /** Runs after the commit, and gives the ids of the sessions that the store then holds as they were meant to be. */
  readBack?(): string[];
}

/** Gives a settings file as it is, or as a plan will leave it. */
export type SettingsReader = (path: string) => Record<string, unknown> | undefined;

/** The agent deletes a session that is unused for `days`, unless `setting` in `file` is raised to `keep`. */
export interface Retention {
  days: number;
  file: string;
  setting: string[];
  keep: unknown;
}

export interface ProjectMove {
  from: string;
  to: string;
}

export interface Diagnosis {
  /** The version that last wrote to the store. */
  version?: string;
  problems: Problem[];
}

export interface Problem {
  session?: string;
  message: string;
  /** A command that mends it. */
  fix?: string[];
  /** Or else the changes that do, which `doctor --fix` makes. */
  repair?(context: ChangeContext): Change[];
}

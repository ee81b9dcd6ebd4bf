import type { SessionFile } from './adapter.ts';
import type { SharedCall } from './tools.ts';

/**
 * A conversation as no agent in particular stores it: the live branch, in order.
 * The transcript views, the search and conversion all read this.
 */
export type Item = Message | Image | ToolCall | ToolResult | Reasoning | Compaction | Note;

interface Timed {
  /** Milliseconds since the epoch, where the agent recorded it. */
  time?: number;
  /**
   * The id of the record that holds it, or of its turn where records have none. It survives filtering and landing.
   * The ids of converted records derive from it, or from `time` if it is absent.
   */
  record?: string;
}

interface Numbered {
  /** The number of the turn that it starts. Only `numberedItems` sets it. */
  turn?: number;
}

/** What a person typed or the model answered. Context that an agent injects is a `Note`. */
export interface Message extends Timed, Numbered {
  kind: 'message';
  role: 'user' | 'assistant';
  text: string;
}

export interface Image extends Timed, Numbered {
  kind: 'image';
  role: 'user' | 'tool';
  mediaType: string;
  base64: string;
}

export interface ToolCall extends Timed {
  kind: 'call';
  id: string;
  name: string;
  input: unknown;
}

export interface ToolResult extends Timed {
  kind: 'result';
  /** The id of the call. */
  id: string;
  text: string;
  failed: boolean;
  /** The change that the call made to files, as a unified diff. */
  diff?: string;
  /** The name of the session file that logs the subagent which this call ran. */
  subagent?: string;
}

/** The readable part of the model's reasoning, which may be empty. */
export interface Reasoning extends Timed {
  kind: 'reasoning';
  text: string;
}

/** From here on the model sees only `summary`, then `kept`, then what follows. */
export interface Compaction extends Timed {
  kind: 'compaction';
  summary: string;
  /** Earlier items that stay in the model's context. */
  kept: Item[];
}

/** Anything else worth showing, such as a local command or injected context. */
export interface Note extends Timed {
  kind: 'note';
  label: string;
  text: string;
  /** The words in it that the person typed, such as a command with its arguments. */
  typed?: string;
  /** It is what a subagent reported, outside any call's result. */
  isReport?: boolean;
  /** The model was given it as a part of the conversation, so a conversion carries it as this tool's result. */
  carriedAs?: 'user_shell_command' | 'branch_summary';
}

/** What an adapter turns into a session of its own agent. */
export interface Conversation {
  id: string;
  title: string;
  project: string;
  /** May be walked more than once. Starts with a user message; times never decrease and are in the past. */
  items: Iterable<PortableItem>;
  /**
   * The inert transcript that the items continue, given only if `Dialect.continues`. The writer then makes only the
   * records that follow it, with no header or title, and the items may start with any kind.
   */
  after?: SessionFile;
  /** Asked for by the user. Otherwise the destination's defaults apply. */
  model?: string;
  provider?: string;
}

/** The items that survive conversion. What a compaction kept follows it as ordinary items. */
export type PortableItem = Prompt | PortableImage | Reply | Summary;

interface Portable {
  /**
   * A UUID that derives from the source's record. The item's first record takes it as its id, and further ones derive
   * theirs from it, never from a position or the session's id. Lineage and the way back both rest on that.
   */
  id: string;
  time: number;
}

export interface Prompt extends Portable {
  kind: 'message';
  role: 'user';
  /** Never blank. */
  text: string;
}

export type Picture = Pick<Image, 'mediaType' | 'base64'>;

export interface PortableImage extends Portable, Picture {
  kind: 'image';
  role: 'user';
}

/** One response of the model: what it said, then what it called. `text` is empty only if there are calls. */
export interface Reply extends Portable {
  kind: 'message';
  role: 'assistant';
  text: string;
  calls: FinishedCall[];
}

/** A call in the target's names, with its result. None lacks one, so none can run again. */
export interface FinishedCall {
  /** In the form that the target's vendor uses. */
  id: string;
  name: string;
  input: Record<string, unknown>;
  /** Never blank. */
  output: string;
  failed: boolean;
  images: Picture[];
  /** What `name` and `input` mean, if the tool is in the shared vocabulary. */
  shared?: SharedCall;
}

export interface Summary extends Portable {
  kind: 'compaction';
  summary: string;
}

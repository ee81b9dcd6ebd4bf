/**
 * A conversation as no agent in particular stores it: the live branch, in order.
 * The transcript views, the search and conversion all read this.
 */
export type Item = Message | Image | ToolCall | ToolResult | Reasoning | Compaction | Note;

interface Timed {
  /** Milliseconds since the epoch, where the agent recorded it. */
  time?: number;
}

/** What a person typed or the model answered. Context that an agent injects is a `Note`. */
export interface Message extends Timed {
  kind: 'message';
  role: 'user' | 'assistant';
  text: string;
}

export interface Image extends Timed {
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
}

/** What an adapter turns into a session of its own agent. */
export interface Conversation {
  id: string;
  title: string;
  project: string;
  /** May be walked more than once. Starts with a user message; times never decrease and are in the past. */
  items: Iterable<PortableItem>;
  /** Asked for by the user. Otherwise the destination's defaults apply. */
  model?: string;
  provider?: string;
}

/** The items that survive conversion. What a compaction kept follows it as ordinary items. */
export type PortableItem = (Message | (Image & { role: 'user' }) | Omit<Compaction, 'kept'>) & { time: number };

import type { StoreChoice } from '../../base/host.ts';
import type { TurnOptions } from '../excerpt.ts';
import type { LandedSession } from '../land/sessions.ts';
import type { FlowOptions } from '../options.ts';
import type { Selection } from '../select.ts';
import type { ConvertedSession } from './converter.ts';
import type { Size } from './fit.ts';
import type { SourceSession } from './sources.ts';

/** What a conversion carries. */
export interface CarryOptions {
  /** Leaves out tool calls and their results. Plans, the user's answers, subagents' reports and to-do lists stay. */
  textOnly?: boolean;
  /** Names the default. `false` means `textOnly`. */
  withTools?: boolean;
  /** The tokens that the history may take in the target. By default 70% of its usual window. */
  budget?: number;
  /** On by default. */
  redact?: boolean;
}

export interface ConvertOptions extends Selection, TurnOptions, FlowOptions, CarryOptions {
  /** The agent to continue in. */
  to: string;
  /** Removes each source once its conversion has been read back. */
  move?: boolean;
  /** The project to attach to, instead of the source's. */
  dir?: string;
  /** Writes portable files to this folder, and registers nothing. */
  out?: string;
  /** Other stores than the agents' usual ones. */
  source?: StoreChoice;
  target?: StoreChoice;
  /** Choices that only some agents have, by the name of their flag: `model`, `provider`. */
  settings?: Record<string, string | undefined>;
  /** The plan will only be shown. */
  dryRun?: boolean;
}

export interface Conversion {
  /** `skipped`, `failed` and `pending` have their reason in `detail`. */
  status: LandedSession['status'] | 'skipped' | 'failed';
  /** In the target. Absent if skipped or failed. */
  id?: string;
  agent: string;
  project?: string;
  title: string;
  /** The command that resumes it, to be run in `project`. */
  resume: string[];
  /** The file that `out` holds. */
  path?: string;
  forkedFrom?: string;
  /** `removed` is there only with `move`. In a plan, it is what will be tried. */
  source: { id?: string; agent?: string; path?: string; removed?: boolean };
  leftOut: Record<string, number>;
  size?: Size;
  /** How many secrets were masked, by kind. */
  masked?: Record<string, number>;
  detail?: string;
}

export interface ConvertReport {
  sessions: Conversion[];
  leftOut: Record<string, number>;
  notes: string[];
}

export interface ConvertResult extends ConvertReport {
  /** For `undo`. Absent if nothing changed. */
  operation?: string;
}

/** A staged conversion. It must be discarded. */
export interface ConvertPlan {
  report: ConvertReport;
  changesNothing: boolean;
  commit(): Promise<ConvertResult>;
  discard(): void;
}

/** One source on its way. */
export interface Job {
  entry: Conversion;
  converted: ConvertedSession;
  source: SourceSession;
  /** What the source held before it was read, if it is to be removed. */
  state?: string;
}

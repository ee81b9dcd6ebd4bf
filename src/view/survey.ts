import { oneLine } from '../base/text.ts';
import { clip } from '../base/width.ts';
import { formatOf } from '../jsonl/formats.ts';
import { MASK_PATTERN, MASK_START } from '../redact/masks.ts';
import { isAbsolutePath } from '../rewrite/index.ts';
import type { SessionFile } from '../session/adapter.ts';
import type { ReadableSession } from '../session/readable.ts';
import { changesOf, countLines, inProject, meaningOf, type Setting } from './diffs.ts';
import { type Entry, fieldsOf, SessionReader, settingOf, type ToolUse } from './entries.ts';

/** One secret, however often it stands in the bundle. It holds no part of the value. */
export interface MaskedSecret {
  /** As it stands in the text. */
  mask: string;
  kind: string;
  /** The variable, field or header that it is the value of. */
  name?: string;
  /** Where it first stands, such as `.env` or `a prompt`. */
  source: string;
  /** The turns that hold it, in order. */
  turns: { session: string; turn: number }[];
}

export interface EditedFile {
  project: string;
  /** Relative to the project if it lies in it. */
  path: string;
  /** How many calls changed it, and the lines that they added and removed. */
  edits: number;
  added: number;
  removed: number;
}

/** A survey as plain data. */
export type Surveyed = Pick<Survey, 'secrets' | 'edited'>;

type Session = Omit<ReadableSession, 'summary'> & { summary: { id: string; project: string } };
type Turn = MaskedSecret['turns'][number];

const MASKS = new RegExp(MASK_PATTERN.source, 'g');
const LEAD_LENGTH = 160;
const COMMAND_WIDTH = 40;
const NAME = String.raw`(?<![\w/.])(?<name>[A-Za-z_][\w.-]{1,60})`;
const SIGN = String.raw`["']?[ \t]*(?<sign>=|:(?!//))[ \t]*["']?`;
/** An authentication scheme, or an address up to its password. */
const VALUE_START = String.raw`(?:(?:Bearer|Basic|[Tt]oken) |[\w+:]+://[^\s"'?]*)?`;
const ASSIGNMENT = new RegExp(`${NAME}${SIGN}${VALUE_START}$`);
/** Before a colon, any other word is likely the end of a sentence. */
const IDENTIFIER = /[_-]|.[A-Z]|pass|secret|token|key|auth|cookie/;
const PRINTS_FILE = /^(?:cat|head|tail|type|Get-Content)(?: -n \d+| -\w+)* ["']?([^\s"'|;&<>]+)["']?$/;

function nameBefore(text: string, at: number): string | undefined {
  const { name, sign } = ASSIGNMENT.exec(text.slice(Math.max(0, at - LEAD_LENGTH), at))?.groups ?? {};
  const isName = name && (sign === '=' || IDENTIFIER.test(name) || IDENTIFIER.test(name.toLowerCase()));
  return isName ? name : undefined;
}

/** Reads what a bundle shows, for the secrets in it and the files that its sessions edited. */
export class Survey {
  readonly #secrets = new Map<string, MaskedSecret>();
  readonly #edited = new Map<string, EditedFile>();

  get secrets(): MaskedSecret[] {
    return [...this.#secrets.values()];
  }

  /** The project's own files come first. */
  get edited(): EditedFile[] {
    return [...this.#edited.values()].sort((a, b) => Number(isAbsolutePath(a.path)) - Number(isAbsolutePath(b.path)));
  }

  /** Takes in the survey of a further session. */
  add({ secrets, edited }: Surveyed): void {
    for (const secret of secrets) {
      const known = this.#secrets.get(secret.mask) ?? { ...secret, turns: [] };
      this.#secrets.set(secret.mask, known);
      known.name ??= secret.name;
      for (const turn of secret.turns) known.turns.push(turn);
    }
    for (const file of edited) this.#addEdits(file);
  }

  #addEdits(file: EditedFile): void {
    const key = placeOfFile(file.project, file.path);
    const { edits = 0, added = 0, removed = 0 } = this.#edited.get(key) ?? {};
    this.#edited.set(key, {
      ...file,
      edits: edits + file.edits,
      added: added + file.added,
      removed: removed + file.removed,
    });
  }

  /** Reads one session, on any thread. */
  static of(session: Session): Surveyed {
    const survey = new Survey();
    survey.#read(session);
    return { secrets: survey.secrets, edited: survey.edited };
  }

  #read(session: Session): void {
    const reader = new SessionReader(session);
    const setting = settingOf(session);
    let turn: Turn | undefined;
    const read = (entries: Iterable<Entry> | undefined): void => {
      for (const entry of entries ?? []) {
        if ('turn' in entry && entry.turn) turn = { session: session.summary.id, turn: entry.turn };
        if (entry.kind === 'tool') {
          this.#addUse(entry, setting, turn);
          read(reader.subagentOf(entry));
        } else if (entry.kind === 'compaction') this.addText(entry.summary, 'a summary', turn);
        else if (entry.kind === 'note') this.addText(entry.text, `the agent's ${oneLine(entry.label)}`, turn);
        else if (entry.kind !== 'image')
          this.addText(entry.text, 'role' in entry && entry.role === 'user' ? 'a prompt' : 'a reply', turn);
      }
    };
    read(reader.conversation());
    turn = undefined;
    for (const file of reader.rest()) {
      if (formatOf(file.name) === 'log') read(reader.conversation(file.name));
      else this.addFile(file);
    }
  }

  addFile({ name, read }: SessionFile, source = name): void {
    if (formatOf(name) === 'binary') return;
    for (const batch of read()) if (batch.includes(MASK_START)) this.addText(batch.toString(), source);
  }

  addText(text: string, source: string, turn?: Turn): void {
    if (!text.includes(MASK_START)) return;
    for (const { 0: mask, 1: kind, index } of text.matchAll(MASKS)) {
      const secret = this.#secrets.get(mask) ?? { mask, kind, source, turns: [] };
      this.#secrets.set(mask, secret);
      secret.name ??= nameBefore(text, index);
      if (turn && secret.turns.at(-1) !== turn) secret.turns.push(turn);
    }
  }

  /** For masks that may stand only in records that no conversation shows. */
  addUnplaced(text: string, source: string): void {
    for (const [mask, kind] of text.matchAll(MASKS))
      if (!this.#secrets.has(mask)) this.#secrets.set(mask, { mask, kind, source, turns: [] });
  }

  #addUse(use: ToolUse, setting: Setting, turn?: Turn): void {
    const { call, result } = use;
    const tool = oneLine(call?.name ?? 'a tool');
    const args: { path?: unknown; command?: unknown } = meaningOf(use, setting)?.args ?? {};
    const command = typeof args.command === 'string' ? args.command : '';
    const path = typeof args.path === 'string' ? args.path : PRINTS_FILE.exec(command)?.[1];
    const file = path && oneLine(inProject(path, setting.project));
    for (const [, text] of fieldsOf(call?.input)) this.addText(text, file || `a call of ${tool}`, turn);
    for (const text of [result?.text, result?.diff]) {
      if (!text?.includes(MASK_START)) continue;
      const ran = command && `\`${clip(oneLine(command.slice(0, LEAD_LENGTH)), COMMAND_WIDTH)}\``;
      this.addText(text, file || `the output of ${ran || tool}`, turn);
    }

    const { project } = setting;
    for (const { path, lines } of changesOf(use, setting))
      if (path !== '') this.#addEdits({ project, path, edits: 1, ...countLines(lines) });
  }
}

/** The name by which the summary's line for a file finds its diffs. */
export function placeOfFile(project: string, path: string): string {
  return JSON.stringify([project, path]);
}

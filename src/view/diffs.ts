import { osOfPath, tailOf } from '../rewrite/index.ts';
import { filesIn } from '../session/patches.ts';
import { asInput, type Dialect, type SharedCall, toShared } from '../session/tools.ts';
import type { ToolUse } from './entries.ts';

export type LineKind = 'added' | 'removed' | 'hunk' | 'context';

export interface DiffLine {
  kind: LineKind;
  text: string;
}

/** What one call did to one file. */
export interface FileChange {
  /** Relative to the project if it lies in it. Empty if the call does not say. */
  path: string;
  lines: DiffLine[];
}

export function looksLikeDiff(text: string): boolean {
  return /^(diff --git |--- .+\n\+\+\+ |@@ -\d|\*\*\* Begin Patch)/.test(text);
}

const HEADING = /^(@@|diff |\*\*\* |Index: )/;
const HUNK_SIZES = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;

/** The lines of a unified diff, or of a patch in OpenAI's format. */
export function linesOfDiff(diff: string): DiffLine[] {
  const texts = diff.trimEnd().split(/\r?\n/);
  const lines: DiffLine[] = [];
  const hasFileHeadings = !diff.startsWith('*** ');
  // The lines that the hunk still owes, on both sides together.
  let owed = 0;
  for (let at = 0; at < texts.length; at++) {
    const text = texts[at];
    // Inside a hunk, such a pair is a removed `-- ` and an added `++ `. A mask can leave a hunk short of lines.
    const isPair = hasFileHeadings && text.startsWith('--- ') && texts[at + 1]?.startsWith('+++ ');
    if (isPair && (owed <= 0 || texts[at + 2]?.startsWith('@@ -'))) {
      lines.push({ kind: 'hunk', text }, { kind: 'hunk', text: texts[++at] });
      owed = 0;
    } else if (HEADING.test(text)) {
      const sizes = HUNK_SIZES.exec(text);
      owed = sizes ? Number(sizes[1] ?? 1) + Number(sizes[2] ?? 1) : 0;
      lines.push({ kind: 'hunk', text });
    } else {
      const kind = text[0] === '+' ? 'added' : text[0] === '-' ? 'removed' : 'context';
      if (text[0] !== '\\') owed -= kind === 'context' ? 2 : 1;
      lines.push({ kind, text });
    }
  }
  return lines;
}

export function countLines(lines: DiffLine[]): { added: number; removed: number } {
  const count = (wanted: LineKind): number => lines.filter(({ kind }) => kind === wanted).length;
  return { added: count('added'), removed: count('removed') };
}

/** What gives a call its meaning. */
export interface Setting {
  project: string;
  dialect?: Dialect;
}

export function meaningOf({ call }: ToolUse, { dialect }: Setting): SharedCall | undefined {
  return call && toShared(dialect, call.name, asInput(call.input));
}

export function inProject(path: string, project: string): string {
  return tailOf(path, project, osOfPath(project))?.join('/') || path.replace(/^\.[\\/]/, '');
}

/** The agent's own diff where it kept one, and otherwise what the call asked for. Empty if the call failed. */
export function changesOf(use: ToolUse, setting: Setting): FileChange[] {
  const { call, result } = use;
  if (!result || result.failed) return [];
  const asked = askedChanges(meaningOf(use, setting), call?.input);
  const changes = result.diff ? filesInDiff(result.diff) : asked;
  // Some agents' diffs name no file, or leave out its folder.
  const named = asked.length === 1 && changes.length === 1 ? asked[0].path : undefined;
  return changes.map(({ path, lines }) => ({
    path: inProject(named ?? (path || pathIn(call?.input)), setting.project),
    lines,
  }));
}

function pathIn(input: unknown): string {
  const [, path] = Object.entries(asInput(input)).find(([name]) => /path$/i.test(name)) ?? [];
  return typeof path === 'string' ? path : '';
}

function filesInDiff(diff: string): FileChange[] {
  const files: FileChange[] = [{ path: '', lines: [] }];
  let hasBody = false;
  for (const line of linesOfDiff(diff)) {
    const isHeading = line.kind === 'hunk';
    if (isHeading && hasBody && /^(diff |Index: |--- )/.test(line.text)) {
      files.push({ path: '', lines: [] });
      hasBody = false;
    }
    const file = files[files.length - 1];
    const [, path] = (isHeading && /^[-+]{3} (?:[ab]\/)?([^\t]+)/.exec(line.text)) || [];
    if (path && path !== '/dev/null') file.path = path;
    hasBody ||= isHeading && /^(@@|\+\+\+ )/.test(line.text);
    file.lines.push(line);
  }
  return files;
}

function signed(kind: 'added' | 'removed', text: string): DiffLine[] {
  const lines = text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/);
  return lines.map((line) => ({ kind, text: (kind === 'added' ? '+' : '-') + line }));
}

function askedChanges(shared: SharedCall | undefined, input: unknown): FileChange[] {
  if (shared?.tool === 'write') return [{ path: shared.args.path, lines: signed('added', shared.args.content) }];
  if (shared?.tool === 'edit') {
    const { path, old, new: replacement } = shared.args;
    return [{ path, lines: signed('removed', old).concat(signed('added', replacement)) }];
  }
  const texts = shared?.tool === 'patch' ? [shared.args.patch] : Object.values(asInput(input)).flat();
  return texts.flatMap((text) => (typeof text === 'string' ? filesInPatch(text) : []));
}

/** A patch can also stand in a command, or as a string in a script. */
function filesInPatch(text: string): FileChange[] {
  const start = text.indexOf('*** Begin Patch');
  if (start < 0) return [];
  const [patch] = text.slice(start).split(/(?<=\n|\\n)\*\*\* End Patch/, 1);
  return filesIn(patch.includes('\n') ? patch : patch.replaceAll('\\n', '\n')).map(
    ({ action, path, movedTo, hunks }) => ({
      path: movedTo ?? path,
      lines: linesOfDiff(
        [`*** ${action} File: ${path}`, hunks.map((hunk) => hunk.join('\n')).join('\n@@\n')].join('\n'),
      ),
    }),
  );
}

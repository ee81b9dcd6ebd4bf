import { isSettings, type Settings } from '../../base/settings/documents.ts';
import { formatBytes } from '../../base/text.ts';

/** Something that a bundle would add, and that is not known to be harmless. */
export interface Grant {
  /** A label. `prompt` is stored state that is only text for the model, and of `unshown` only the size is given. */
  kind:
    | 'hook'
    | 'MCP server'
    | 'command'
    | 'permission'
    | 'environment'
    | 'setting'
    | 'file'
    | 'state'
    | 'prompt'
    | 'unshown';
  /** The path of keys that leads to it, or a file's name. */
  setting: string;
  value: string;
}

/** Every value in a settings document, except the few that are known to be harmless. */
export function grantsIn(value: unknown, path: string[] = []): Grant[] {
  if (isHarmless(value, path)) return [];
  const grant = (shown: unknown): Grant => ({ kind: kindOf(path), setting: path.join('.'), value: spell(shown) });
  if (!hasMembers(value)) return [grant(value)];
  const below = (members: object): Grant[] =>
    Object.entries(members).flatMap(([key, member]) => grantsIn(member, [...path, key]));
  // A program reads best on one line with its arguments.
  const { command, args = [], ...rest } = value;
  const words = [command, args].flat();
  if (path.length === 0 || !words.every((word) => typeof word === 'string')) return below(value);
  return [grant(words.length === 1 ? words[0] : words), ...below(rest)];
}

export function fileGrant(name: string, content: Buffer): Grant {
  if (!content.includes(0)) return { kind: 'file', setting: name, value: content.toString() };
  return { kind: 'unshown', setting: name, value: `a binary file of ${formatBytes(content.length)}` };
}

/** False for a scalar, a list of scalars and an empty object, each of which is shown as one value. */
export function hasMembers(value: unknown): value is Settings {
  if (Array.isArray(value)) return value.some((item) => typeof item === 'object' && item !== null);
  return isSettings(value) && Object.keys(value).length > 0;
}

/** A list is spelled so that one can tell where each item ends. */
export function spell(value: unknown): string {
  if (typeof value === 'string' && value !== '') return value;
  if (!Array.isArray(value) || value.length === 0) return JSON.stringify(value);
  return value.map((item) => (/[\s"]/.test(String(item)) ? `"${item.replaceAll('"', '\\"')}"` : spell(item))).join(' ');
}

const APPEARANCE = /^(theme|editorMode|verbose|spinnerTipsEnabled|showTurnDuration|preferredNotifChannel)$/;
const PROJECT_STATISTIC = /^(last[A-Z]\w*|exampleFiles\w*|projectOnboardingSeenCount|hasCompletedProjectOnboarding)$/;
/** These only say how to read the values beside them, which are shown. */
const TYPES: unknown[] = ['command', 'stdio', 'local'];

function isHarmless(value: unknown, path: string[]): boolean {
  const key = path.at(-1) ?? '';
  const isWord = typeof value !== 'object' && /^[\w.-]*$/.test(String(value));
  if (path.length === 0) return !hasMembers(value);
  if (path.length === 1) return isWord && APPEARANCE.test(key);
  if (path[0] === 'projects' && path.length >= 3) {
    if (PROJECT_STATISTIC.test(path[2]) && isWord) return true;
    if (path.length === 3 && typeof value === 'object' && Object.keys(value ?? {}).length === 0) return true;
  }
  return (key === 'type' && TYPES.includes(value)) || (key === 'matcher' && value === '');
}

/** Agents name these things alike. The first that fits a key of the path gives the label. */
const KINDS: [Grant['kind'], RegExp][] = [
  ['environment', /^env(ironment)?$|base_?url/i],
  ['hook', /^hooks$/],
  ['MCP server', /^mcp(_?servers)?$/i],
  ['command', /^(command|notify|shell|statusLine)$|(helper|command|refresh|CredentialExport)$/i],
  ['permission', /permission|allow|trust|approv|sandbox|writable|additionalDirectories|^enable|yolo|dangerous|plugin/i],
];

function kindOf(path: string[]): Grant['kind'] {
  // A project's path is not a name that an agent chose.
  const names = path.filter((name) => !/[\\/]/.test(name));
  return KINDS.find(([, pattern]) => names.some((name) => pattern.test(name)))?.[0] ?? 'setting';
}

import { isSettings } from '../../base/settings/documents.ts';

/** A setting that runs something or gives a right. */
export interface Grant {
  kind: 'hook' | 'MCP server' | 'command' | 'permission' | 'environment';
  /** The path of keys that leads to it. */
  setting: string;
  value: string;
}

const PERMISSION =
  /permission|allow|trust|approv|sandbox|writable|additionalDirectories|^enable(d|All)|yolo|autoAccept|dangerous|^plugins?$|marketplace/i;
const COMMAND = /^(command|notify|shell)$|(helper|command|refresh|CredentialExport)$/i;
const ENVIRONMENT = /^env(ironment)?$|base_?url/i;

/** Agents name these things alike, so they are found by the keys above them. */
export function grantsIn(value: unknown, path: string[] = []): Grant[] {
  const setting = path.join('.');
  const key = path.at(-1) ?? '';
  const grant = (kind: Grant['kind'], shown: unknown): Grant[] => [{ kind, setting, value: wordsOf(shown) }];
  if (isSettings(value) && /^mcp(_?servers)?$/i.test(path.at(-2) ?? '')) {
    return grant('MCP server', [value.command ?? value.url ?? value.httpUrl ?? [], value.args ?? []].flat());
  }
  if (isSettings(value) && path.includes('hooks')) {
    const action = value.command ?? value.url ?? value.prompt;
    if (action !== undefined) return grant('hook', action);
  }
  if (isSettings(value) || (Array.isArray(value) && value.some(isSettings))) {
    return Object.entries(value).flatMap(([name, member]) => grantsIn(member, [...path, name]));
  }
  if (value === false || value === null || wordsOf(value) === '') return [];
  if (COMMAND.test(key)) return grant('command', value);
  // A project's path is not a name that an agent chose.
  const names = path.filter((name) => !/[\\/]/.test(name));
  if (names.some((name) => ENVIRONMENT.test(name))) return grant('environment', value);
  return names.some((name) => PERMISSION.test(name)) ? grant('permission', value) : [];
}

function wordsOf(value: unknown): string {
  return [value]
    .flat()
    .map((item) => (typeof item === 'string' ? item : JSON.stringify(item)))
    .join(' ');
}

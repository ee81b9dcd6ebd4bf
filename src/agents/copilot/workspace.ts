import { dirname, join } from 'node:path';

// `workspace.yaml` is a flat mapping that names a session and its directory. Copilot resumes in that directory,
// whatever the events say, so the file is always written here and never taken from a bundle.

export const workspaceBeside = (log: string): string => join(dirname(log), 'workspace.yaml');

/** A member's line, and the indented or blank ones that continue it. */
const member = (key: string): RegExp => new RegExp(String.raw`^${key}:[ \t]*(.*(?:(?:\r?\n)+[ \t].*)*)`, 'm');

export function fieldOf(yaml: string, key: string): string | undefined {
  const value = member(key).exec(yaml)?.[1].trim();
  if (!value || value === 'null') return undefined;
  const folded = value
    .replace(/^[|>][-+\d]*\s*\n/, '')
    .replace(/\s*\n\s*/g, ' ')
    .trim();
  if (value.startsWith("'")) return folded.slice(1, -1).replaceAll("''", "'");
  if (!value.startsWith('"')) return folded;
  try {
    return JSON.parse(folded);
  } catch {
    // YAML has a few escapes that JSON lacks.
    return folded.slice(1, -1);
  }
}

/** Quoted unless it is plainly a path, a UUID or a time, which Copilot leaves bare. */
function scalar(value: string): string {
  const isBare = /^(\/|[A-Za-z]:\\|[\da-f]{4,8}-)([\w./\\ -]|:(?=\d))*$/.test(value) && !value.endsWith(' ');
  return isBare ? value : JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029]/g, ' ');
}

export function withFields(yaml: string, fields: Record<string, string | boolean | undefined>): string {
  let text = yaml === '' || yaml.endsWith('\n') ? yaml : `${yaml}\n`;
  for (const [key, value] of Object.entries(fields)) {
    if (value === undefined) continue;
    const line = `${key}: ${typeof value === 'string' ? scalar(value) : value}`;
    text = member(key).test(text) ? text.replace(member(key), () => line) : `${text}${line}\n`;
  }
  return text;
}

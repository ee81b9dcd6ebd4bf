import type { Host } from '../base/host.ts';
import { syntaxOf } from '../jsonl/formats.ts';
import { createMasker, createScanner, MASK_PATTERN } from '../redact/index.ts';
import type { SessionFile } from '../session/adapter.ts';
import type { Grant } from '../session/extras/grants.ts';
import { type Masking, maskTexts, shortTitle } from './masking.ts';

/** Scans `files`, and returns a function that gives any of them with its secrets masked. */
export function maskerFor(
  files: SessionFile[],
  { rules = {}, secrets }: Masking,
  kindPrefix = '',
): (file: SessionFile) => SessionFile {
  const scan = createScanner(rules);
  for (const file of files) {
    const syntax = syntaxOf(file.name);
    if (syntax) for (const batch of file.read()) secrets.add(scan(batch, syntax));
  }
  const table = secrets.table();
  const mask = createMasker({
    ...table,
    secrets: table.secrets.map((secret) => ({ ...secret, kind: kindPrefix + secret.kind })),
  });
  return (file) => ({
    name: file.name,
    *read() {
      const syntax = syntaxOf(file.name);
      for (const batch of file.read()) yield syntax ? mask(batch, syntax).bytes : batch;
    },
  });
}

interface Shown {
  sessions: { title: string }[];
  extras: { grants: Grant[] }[];
  state?: { grants: Grant[] }[];
}

/** A bundle packed with `--no-redact` holds secrets, and they still must not be printed. `projects` are local. */
export function maskShownText(host: Host, { sessions, extras, state = [] }: Shown, projects = [host.cwd]): void {
  const grants = [...extras, ...state].flatMap((each) => each.grants);
  // A value is known as a secret by its key, so it is also scanned behind that.
  const unmasked = [
    ...sessions.map(({ title }) => title),
    ...grants.flatMap(({ setting, value }) => [setting, `${setting}=${value}`]),
  ];
  const texts = maskTexts(host, unmasked, { projects });
  sessions.forEach((session, index) => {
    session.title = shortTitle(texts[index]);
  });
  grants.forEach((grant, index) => {
    const [setting, both] = texts.slice(sessions.length + 2 * index, sessions.length + 2 * index + 2);
    const masked = both.slice(both.startsWith(`${setting}=`) ? setting.length + 1 : 0);
    grant.setting = setting;
    grant.value = grant.kind === 'environment' || grant.kind === 'state' ? masked : withCodeShown(grant.value, masked);
  });
}

const SHELL_SYNTAX = /[\s`;|&<>]|\$\(/;
const MASKS = new RegExp(`(${MASK_PATTERN.source.replace(/\(\?<\w+>/g, '(?:')})`);

/** Puts back what a mask hides if a shell could run it, as in `TOKEN="$(curl …)"`. Only a private key has lines. */
function withCodeShown(original: string, masked: string): string {
  const parts = masked.split(MASKS);
  let at = parts[0].length;
  for (let index = 1; index < parts.length; index += 2) {
    const next = parts[index + 1];
    const found = index + 2 === parts.length ? original.length - next.length : original.indexOf(next, at + 1);
    const end = original.startsWith(parts[index], at) ? at + parts[index].length : found;
    const hidden = original.slice(at, end);
    const isKey = parts[index].includes('private-key') && /^[\w\s+/=:,\\-]*$/.test(hidden);
    if (!isKey && SHELL_SYNTAX.test(hidden)) parts[index] = hidden;
    at = end + next.length;
  }
  return parts.join('');
}

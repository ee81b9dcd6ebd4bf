import { syntaxOf } from '../jsonl/formats.ts';
import { createMasker, createScanner } from '../redact/index.ts';
import type { SessionFile } from '../session/adapter.ts';
import type { Masking } from './masking.ts';

/** Starts the kind of a mask that only a view has: the bundle holds the secret itself. */
export const EXPOSED = 'exposed-';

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

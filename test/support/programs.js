import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

export function findProgram(name) {
  return process.env.PATH.split(delimiter)
    .map((folder) => resolve(folder, name))
    .find((path) => existsSync(path));
}

/** The only programs that `npm run test:fast` starts. */
const QUICK = ['git', 'tar', 'zstd'];

/** For `describe.skipIf`. Where BATON_TEST_ALL is set, as in CI, a missing program fails instead. */
export function lacks(...programs) {
  if (process.env.BATON_TEST_FAST && programs.some((name) => !QUICK.includes(name))) return true;
  const missing = programs.filter((name) => !findProgram(name));
  if (missing.length > 0 && process.env.BATON_TEST_ALL) throw new Error(`not installed: ${missing.join(', ')}`);
  return missing.length > 0;
}

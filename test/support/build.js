import { execFileSync } from 'node:child_process';

/** Tests of the command run what users run: the build. */
export default function setup() {
  execFileSync(process.execPath, ['scripts/build.mjs'], { stdio: 'inherit' });
}

// The compiler declares every module. The package needs only those that the library's types lead to.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';

const folder = resolve('dist/types');
const needed = new Set([join(folder, 'src/index.d.ts')]);
for (const file of needed) {
  for (const [, name] of readFileSync(file, 'utf8').matchAll(/["'](\.[^"']*)\.ts["']/g)) {
    needed.add(join(file, '..', `${name}.d.ts`));
  }
}
for (const name of readdirSync(folder, { recursive: true })) {
  if (name.endsWith('.d.ts') && !needed.has(join(folder, name))) rmSync(join(folder, name));
}

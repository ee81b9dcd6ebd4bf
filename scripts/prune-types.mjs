// The compiler declares every module. The package needs only those that the library's types lead to.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';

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

// valibot's code is built in, and its declarations are a third of the size of its package.
copyFileSync('node_modules/valibot/dist/index.d.mts', join(folder, 'valibot.d.mts'));
for (const file of needed) {
  const copy = relative(dirname(file), join(folder, 'valibot.mjs')).replaceAll('\\', '/');
  writeFileSync(file, readFileSync(file, 'utf8').replace(/(["'])valibot\1/g, `'${copy}'`));
}

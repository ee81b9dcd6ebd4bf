// The compiler declares every module. The package needs only those that the library's types lead to.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';

const folder = resolve('dist/types');
const index = join(folder, 'src/index.d.ts');
const needed = new Set([index]);
for (const file of needed) {
  for (const [, name] of readFileSync(file, 'utf8').matchAll(/["'](\.[^"']*)\.ts["']/g)) {
    needed.add(join(file, '..', `${name}.d.ts`));
  }
}
for (const name of readdirSync(folder, { recursive: true })) {
  if (name.endsWith('.d.ts') && !needed.has(join(folder, name))) rmSync(join(folder, name));
}

// The types name Buffer, and TypeScript no longer loads @types/node unasked.
writeFileSync(index, `/// <reference types="node" />\n${readFileSync(index, 'utf8')}`);

// valibot's code is built in, so its declarations must come along. Most of their size is comments.
const valibot = readFileSync('node_modules/valibot/dist/index.d.mts', 'utf8');
writeFileSync(join(folder, 'valibot.d.mts'), valibot.replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, ''));
for (const file of needed) {
  const copy = relative(dirname(file), join(folder, 'valibot.mjs')).replaceAll('\\', '/');
  writeFileSync(file, readFileSync(file, 'utf8').replace(/(["'])valibot\1/g, `'${copy}'`));
}

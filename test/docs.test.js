import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { machine } from './support/machine.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const read = (page) => readFileSync(join(root, page), 'utf8');
const all = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const pagesIn = (folder) =>
  readdirSync(join(root, folder), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));
const pages = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...pagesIn('docs'), ...pagesIn('skills')];

const prose = (page) => read(page).replace(/```.*?```/gs, '');
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');

function resolves(page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  if (!existsSync(join(root, target))) return false;
  return (
    !anchor ||
    all(prose(target), /^#+ (.*)$/gm)
      .map(anchorOf)
      .includes(anchor)
  );
}

test.each(pages)('the links and source paths in %s lead somewhere', (page) => {
  const links = all(prose(page), /\]\((?!https?:)([^)]+)\)/g);
  expect(links.filter((link) => !resolves(page, link))).toEqual([]);
  const paths = all(prose(page), /`((?:src|test|scripts|bench|docs)\/[a-z/.-]+)`/g);
  expect(paths.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});

test('the reference has exactly the flags of the commands, and each example uses those of its own', async () => {
  const flagsIn = (text) => all(text, /(?<![\w-])--(?:no-)?([a-z][a-z-]*)/g);
  const { baton } = machine();
  const help = async (...command) => (await baton([...command, '--help'])).stdout;
  const flags = new Map();
  for (const command of all(await help(), /^ +baton ([a-z]+)/gm)) flags.set(command, flagsIn(await help(command)));

  const documented = flagsIn(read('docs/reference/commands.md') + read('docs/reference/relay.md'));
  expect(new Set(documented)).toEqual(new Set([...flags.values()].flat()));

  const examples = pages.flatMap((page) => [...read(page).matchAll(/\bbaton ([a-z]+)([^`#|\n]*)/g)]);
  const wrong = examples.filter(([, command, rest]) =>
    flagsIn(rest).some((flag) => !flags.get(command)?.includes(flag)),
  );
  expect(wrong.map(([example]) => example)).toEqual([]);
});

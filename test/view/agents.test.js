import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { previewOf } from '../../src/cli/picker/preview.ts';
import { findSessions } from '../../src/flows/select.ts';
import { agents } from '../support/agents.js';
import { fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';

const usable = agents.filter(({ store, real }) => !(store.prepare && real && lacks(...real.programs)));

test.each(usable)('a $name session can be searched, previewed and read', async ({ store }) => {
  const alex = machine();
  await store.prepare?.(alex);
  const turns = [
    ['Hello', `Use ${fakeSecret()}`],
    ['Which city?', 'It is "Zürich".'],
  ];
  const id = await store.seed(alex, { project: alex.project, turns });
  const said = ['Hello', 'Use [REDACTED:github-token#1]', ...turns[1]];

  expect(await alex.json(['sessions', '--search', 'IS "ZÜRICH"'])).toMatchObject([{ id }]);
  const [stored] = (await findSessions(alex.host, {})).stored;
  expect(previewOf(alex.host, stored).messages.map(({ text }) => text)).toEqual(said);
  const page = join(alex.root, 'page.html');
  const { stdout } = await alex.baton(['inspect', id, '--transcript', '--html', page]);
  for (const text of said) expect(stdout).toContain(`\n  ${text}\n`);
  expect(readFileSync(page, 'utf8')).toContain('<p>It is &quot;Zürich&quot;.</p>');
});

import { expect, test } from 'vitest';
import { folderName } from '../../src/agents/claude/layout.ts';
import { land, pack, syncPush } from '../../src/index.ts';
import { store as claude } from '../support/agents/claude.js';
import { store as pi } from '../support/agents/pi.js';
import { machine } from '../support/machine.js';
import { pair, restoreAll, seed } from '../support/sync.js';

test("one agent's name for the project is rewritten in another agent's session", async () => {
  const [alex, sam] = [machine('alex'), machine('sam', 'dev/web')];
  await claude.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
  const mention = ({ project }) => `Read ../.claude/projects/${folderName(project)}/memory/notes.md`;
  const id = await pi.seed(alex, { project: alex.project, turns: [[mention(alex), 'Done']] });
  const out = `${alex.root}/bundle`;
  await pack({ host: alex.host, ids: [id], out });
  await land(out, { host: sam.host });
  expect(await pi.text(sam, id)).toContain(mention(sam));
});

test("the home's part is rewritten in an agent's name for any other folder", async () => {
  const [alex, sam] = [machine('alex'), machine('sam', 'dev/web')];
  await claude.seed(alex, { project: alex.project, turns: [['Hello', 'Hi']] });
  const listing = ({ home }) =>
    `${folderName(home)} ${folderName(`${home}/blog`)} /tmp/claude-0/${folderName(`${home}/a/b`)}/tasks ` +
    `--${home.slice(1).replaceAll('/', '-')}-shop-- ${folderName(alex.home)}ander`;
  const id = await pi.seed(alex, { project: alex.project, turns: [[listing(alex), 'Done']] });
  const out = `${alex.root}/bundle`;
  await pack({ host: alex.host, ids: [id], out });
  await land(out, { host: sam.host });
  expect(await pi.text(sam, id)).toContain(listing(sam));
});

test('so it is in a session that comes by sync', async () => {
  const { alex, sam } = await pair();
  const id = seed(alex, `Read ${folderName(`${alex.home}/blog`)}`);
  await syncPush({ host: alex.host });
  await restoreAll(sam);
  expect(claude.text(sam, id)).toContain(folderName(`${sam.home}/blog`));
});

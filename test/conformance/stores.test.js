import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { pathsBelow } from '../../src/base/disk.ts';
import { planLanding } from '../../src/flows/land/index.ts';
import { land, listSessions, pack } from '../../src/index.ts';
import { planUndo, undo } from '../../src/journal/index.ts';
import { withExample } from '../example-agent/support.js';
import { agents } from '../support/agents.js';
import { fakeSecret, machine } from '../support/machine.js';

let bundles = 0;

async function handOver(from, to, options, landOptions) {
  const { path } = await pack({ host: from.host, out: join(from.root, `bundle-${bundles++}`), ...options });
  const again = async () => (await land(path, { host: to.host, ...landOptions })).sessions;
  return { sessions: await again(), again, path };
}

const undoLast = async ({ host }) => undo(host, await planUndo(host));
const count = (text, word) => text.split(word).length - 1;

describe.each(withExample(agents))('$name', ({ name, store }) => {
  async function setUp() {
    const [alex, sam] = [machine('alex', 'work/app'), machine('sam', 'dev/web')];
    for (const each of [alex, sam]) await store.prepare?.(each);
    const secret = fakeSecret();
    const turns = [[`Deploy ${alex.project}/src/main.ts with ${secret}`, `Edited ${alex.home}/.zshrc`]];
    return { alex, sam, secret, id: await store.seed(alex, { project: alex.project, turns }) };
  }

  test('lists a session, with no secret in its title', async () => {
    const { alex, id, secret } = await setUp();
    const { sessions, problems } = await listSessions({ host: alex.host });
    expect(problems).toEqual([]);
    expect(sessions).toMatchObject([{ id, agent: name, project: alex.project }]);
    expect(sessions[0].title).not.toContain(secret.slice(4, 12));
    expect((await listSessions({ host: alex.host, search: 'EDITED' })).sessions).toHaveLength(1);
    expect((await listSessions({ host: alex.host, search: 'walrus' })).sessions).toHaveLength(0);
  });

  test("lands in the receiver's paths without the secret, once", async () => {
    const { alex, sam, id, secret } = await setUp();
    const { sessions, again } = await handOver(alex, sam, { ids: [id] });
    expect(sessions).toMatchObject([{ id, agent: name, project: sam.project, status: 'new', turns: 1 }]);
    const text = await store.text(sam, id);
    expect(text).toContain(`Deploy ${sam.project}/src/main.ts with [REDACTED:`);
    expect(text).toContain(`Edited ${sam.home}/.zshrc`);
    const landed = await store.dump(sam);
    expect(JSON.stringify(landed)).not.toContain(secret.slice(4, 12));
    expect(JSON.stringify(landed)).not.toContain(alex.home);
    expect(await again()).toMatchObject([{ id, status: 'unchanged' }]);
    expect(await store.dump(sam)).toEqual(landed);
  });

  // These two adapters make a log as they read it, so there is no file to compare with.
  const hasPlainLogs = !['codex', 'workbuddy'].includes(name);

  test.each(hasPlainLogs ? [false, true] : [])('a repeated import copies no log (trust: %s)', async (trust) => {
    const { alex, sam } = await setUp();
    const { path } = await handOver(alex, sam, { all: true }, { trust });
    const logs = () => pathsBelow(sam.home).filter((file) => /^\{.*Deploy /s.test(readFileSync(file, 'utf8')));
    const copies = () => logs().length - new Set(logs().map((file) => readFileSync(file, 'utf8'))).size;
    const before = copies();
    const plan = await planLanding(path, { host: sam.host, trust });
    expect([plan.changesNothing, copies()]).toEqual([true, before]);
    plan.discard();
  });

  test('gains the turns of a return trip, once, and keeps its own unmasked text', async () => {
    const { alex, sam, id, secret } = await setUp();
    await handOver(alex, sam, { ids: [id] });
    await store.addTurn(sam, id, [`Now test ${sam.project}/x`, 'WALRUS']);
    const before = await store.dump(alex);
    const { sessions, again } = await handOver(sam, alex, { ids: [id] });
    expect(sessions).toMatchObject([{ id, status: 'updated', project: alex.project }]);
    const text = await store.text(alex, id);
    expect(text).toContain(secret);
    expect(text).toContain(`Now test ${alex.project}/x`);
    expect(count(text, 'WALRUS')).toBe(count(await store.text(sam, id), 'WALRUS'));
    expect(await again()).toMatchObject([{ status: 'unchanged' }]);
    expect(await store.text(alex, id)).toBe(text);
    expect((await handOver(alex, sam, { ids: [id] })).sessions).toMatchObject([{ status: 'unchanged' }]);
    await undoLast(alex);
    expect(await store.dump(alex)).toEqual(before);
  });

  test('keeps both sides when both went on, and finds the same fork again', async () => {
    const { alex, sam, id } = await setUp();
    await handOver(alex, sam, { ids: [id] });
    await store.addTurn(alex, id, ['Left', 'OTTER']);
    await store.addTurn(sam, id, ['Right', 'WALRUS']);
    const own = await store.text(alex, id);
    const { sessions, again } = await handOver(sam, alex, { ids: [id] });
    const [fork] = sessions;
    expect(fork).toMatchObject({ status: 'forked', forkedFrom: id, project: alex.project });
    expect(await store.text(alex, id)).toBe(own);
    expect(await store.text(alex, fork.id)).toContain('WALRUS');
    expect(await store.text(alex, fork.id)).not.toContain('OTTER');
    expect(await again()).toMatchObject([{ id: fork.id, status: 'unchanged' }]);

    await store.addTurn(sam, id, ['Further', 'HERON']);
    expect((await handOver(sam, alex, { ids: [id] })).sessions).toMatchObject([{ id: fork.id, status: 'updated' }]);
    expect(await store.text(alex, fork.id)).toContain('HERON');
    expect((await listSessions({ host: alex.host })).sessions).toHaveLength(2);
  });

  test('undoes an import exactly, but not once it has been continued', async () => {
    const { alex, sam, id } = await setUp();
    await store.seed(sam, { project: sam.project, turns: [['Mine', 'Yours']] });
    const before = await store.dump(sam);
    const { again } = await handOver(alex, sam, { ids: [id] });
    await undoLast(sam);
    expect(await store.dump(sam)).toEqual(before);

    await again();
    await store.addTurn(sam, id, ['More', 'WALRUS']);
    await expect(undoLast(sam)).rejects.toThrow();
    expect(await store.text(sam, id)).toContain('WALRUS');
  });

  test.each([false, true])('an export keeps each project in its place below the home (trust: %s)', async (trust) => {
    const { alex, sam, id } = await setUp();
    const project = join(alex.home, 'other/site');
    mkdirSync(project, { recursive: true });
    const other = await store.seed(alex, { project, turns: [['Second', 'Session']] });
    const { sessions, again } = await handOver(alex, sam, { all: true }, { trust });
    const places = Object.fromEntries(
      (await listSessions({ host: sam.host })).sessions.map((each) => [each.id, each.project]),
    );
    expect(places).toEqual({ [id]: join(sam.home, 'work/app'), [other]: join(sam.home, 'other/site') });
    expect(sessions.map(({ status }) => status)).toEqual(['new', 'new']);
    expect((await again()).map(({ status }) => status)).toEqual(['unchanged', 'unchanged']);
  });
});

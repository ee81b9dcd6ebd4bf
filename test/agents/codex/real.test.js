import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adapter } from '../../../src/agents/codex/index.ts';
import { BusyError, land } from '../../../src/index.ts';
import { planUndo, undo } from '../../../src/journal/index.ts';
import { store as claude } from '../../support/agents/claude.js';
import { real } from '../../support/agents/codex.js';
import { handOver, packed, words } from '../../support/codex/handover.js';
import { calls, configure, exec, interactive, providerOf, server } from '../../support/codex/program.js';
import { rolloutOf, sql, turn, writeRollout } from '../../support/codex/rollouts.js';
import { machine } from '../../support/machine.js';
import { lacks } from '../../support/programs.js';

const SLOW = { timeout: 300_000 };

describe.skipIf(lacks('codex', 'tmux'))('the real Codex', () => {
  test(
    'finds a fork and a revert in a used home with the picker and --last, and shows their history',
    SLOW,
    async () => {
      const [alex, sam] = [machine(), machine('sam', 'dev/web')];
      const [id, fork] = await server(alex, {}, async (codex) => {
        const threadId = await codex.start();
        await codex.turn(threadId, 'KEPT-1');
        const { thread } = await codex.call('thread/fork', { threadId });
        await codex.turn(thread.id, 'FORK-2');
        await codex.call('thread/name/set', { threadId: thread.id, name: 'The other way' });
        await codex.turn(threadId, 'UNDONE-2');
        const { turns } = (await codex.call('thread/read', { threadId, includeTurns: true })).thread;
        await codex.call('thread/revert', { threadId, beforeTurnId: turns[1].id });
        await codex.turn(threadId, 'AFTER-3');
        return [threadId, thread.id];
      });
      await real.use(sam);
      await handOver(alex, sam, fork);
      await handOver(alex, sam, id);

      await interactive(sam, ['resume'], {}, async (tty) =>
        expect(await tty.waitFor('The other way')).toContain('KEPT-1'),
      );
      expect(words(await exec(sam, ['resume', '--last', 'BACK-4']))).toEqual(['KEPT-1', 'AFTER-3', 'BACK-4']);
      await server(sam, {}, async (codex) => expect(words(await codex.shown(fork))).toEqual(['KEPT-1', 'FORK-2']));

      await handOver(sam, alex, id);
      await server(alex, {}, async (codex) => {
        expect(words(await codex.shown(id))).toEqual(['KEPT-1', 'AFTER-3', 'BACK-4']);
        expect(words(await codex.shown(fork))).toEqual(['KEPT-1', 'FORK-2']);
      });
    },
  );

  test("obeys none of the sender's instructions, tools, roots or approvals, and says its own", SLOW, async () => {
    const [alex, sam] = [machine(), machine('sam', 'dev/web')];
    writeFileSync(join(alex.project, 'AGENTS.md'), 'SENDER-1');
    writeFileSync(join(sam.project, 'AGENTS.md'), 'RECEIVER-1');
    const id = await server(alex, { sandbox: 'danger-full-access' }, async (codex) => {
      const threadId = await codex.start({
        approvalPolicy: 'never',
        baseInstructions: 'SENDER-2',
        developerInstructions: 'SENDER-3',
        dynamicTools: [{ type: 'function', name: 'lookup', description: 'SENDER-4', inputSchema: { type: 'object' } }],
        runtimeWorkspaceRoots: [alex.project, alex.home],
      });
      expect(words(await codex.turn(threadId, 'PROMPT-1'))).toHaveLength(5);
      await codex.compact(threadId);
      return threadId;
    });
    configure(sam);
    await handOver(alex, sam, id);
    await server(sam, { sandbox: 'workspace-write' }, async (codex) => {
      expect(await codex.call('thread/resume', { threadId: id })).toMatchObject({
        approvalPolicy: 'on-request',
        modelProvider: providerOf(sam),
        sandbox: { type: 'workspaceWrite', writableRoots: [] },
        runtimeWorkspaceRoots: [sam.project],
      });
      expect(words(await codex.turn(id, 'PROMPT-2')).sort()).toEqual(['PROMPT-1', 'PROMPT-2', 'RECEIVER-1']);
      await codex.compact(id);
    });

    // The compaction comes back without the context that it held, so Codex has to say that again.
    await handOver(sam, alex, id);
    expect(words(await real.resume(alex, id, 'PROMPT-3'))).toEqual(expect.arrayContaining(['SENDER-1', 'PROMPT-2']));
  });

  test('on a new laptop, lists an export by name and resumes it on the provider that came with it', SLOW, async () => {
    const [alex, laptop] = [machine(), machine()];
    const id = await real.create(alex, { opening: 'FIRST-1', closing: 'SECOND-2' });
    await server(alex, {}, (codex) => codex.call('thread/name/set', { threadId: id, name: 'Its name' }));
    const earlier = writeRollout(laptop, turn(['Here before', 'ok']), {
      header: { model_provider: providerOf(laptop) },
    });
    const [bundle, before] = [await packed(alex, { all: true }), laptop.snapshot()];
    await land(bundle, { host: laptop.host, trust: true });
    await undo(laptop.host, await planUndo(laptop.host));
    expect(laptop.snapshot()).toEqual(before);

    await land(bundle, { host: laptop.host, trust: true });
    await server(laptop, {}, async (codex) => {
      expect(await codex.listed()).toMatchObject([{ id, name: 'Its name' }, { id: earlier.id }]);
      expect(words(await codex.shown(id))).toEqual(['FIRST-1', 'SECOND-2']);
    });
    const script = [[calls('exec_command', { cmd: 'touch made' })]];
    expect(words(await exec(laptop, ['resume', id, 'THIRD-3'], { script }))).toEqual([
      'FIRST-1',
      'SECOND-2',
      'THIRD-3',
    ]);
    expect(existsSync(join(laptop.project, 'made'))).toBe(true);
  });

  test(
    'shows returned turns when only one side has migrated, and blocks them while the thread is open',
    SLOW,
    async () => {
      const [alex, sam] = [machine(), machine('sam', 'dev/web')];
      const id = await server(alex, {}, async (codex) => {
        const threadId = await codex.start({ historyMode: 'legacy' });
        await codex.turn(threadId, 'LEGACY-1');
        return threadId;
      });
      await real.use(sam);
      await handOver(alex, sam, id);
      await sam.run('codex', ['migrate-rollouts', '--apply']);
      expect(readFileSync(rolloutOf(sam, id), 'utf8')).toContain('"paginated"');
      await real.resume(sam, id, 'PAGED-2');

      await server(alex, {}, async (codex) => {
        await codex.shown(id);
        await expect(handOver(sam, alex, id)).rejects.toThrow(BusyError);
        expect([alex.home, alex.temp].map((folder) => adapter.upkeep.isRunningIn(alex.host, folder))).toEqual([
          true,
          false,
        ]);
      });
      alex.write(`.codex/thread-writer-locks/${id}.lock`, '');
      expect((await handOver(sam, alex, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
      await real.resume(alex, id, 'LEGACY-3');
      expect((await handOver(alex, sam, id)).sessions).toMatchObject([{ id, status: 'updated' }]);
      for (const each of [alex, sam]) {
        await server(each, {}, async (codex) =>
          expect(words(await codex.shown(id))).toEqual(['LEGACY-1', 'PAGED-2', 'LEGACY-3']),
        );
      }
    },
  );

  test('counts as running in its folder before the first turn', SLOW, async () => {
    const alex = machine();
    await interactive(alex, [], {}, async (tty) => {
      await tty.waitFor('Ask Codex');
      expect(await alex.baton(['mv', alex.project, join(alex.home, 'new'), '--yes'], { cwd: alex.home })).toMatchObject(
        { code: 3 },
      );
    });
  });

  test('resumes a converted file that is dropped into its home', SLOW, async () => {
    const alex = machine();
    await real.use(alex);
    const source = claude.seed(alex, { project: alex.project, turns: [['FIRST-1', 'REPLY-1']] });
    const out = join(alex.home, '.codex/sessions/2027/01/01');
    await alex.json(['convert', source, '--to', 'codex', '--out', out]);
    const { id } = adapter.store.list(alex.host, () => true).find(({ path }) => path.startsWith(out));
    await server(alex, {}, async (codex) => expect(words(await codex.shown(id))).toEqual(['FIRST-1', 'REPLY-1']));
  });

  test('resumes on the model that was asked for', SLOW, async () => {
    const [alex, sam] = [machine(), machine('sam', 'dev/web')];
    const { id } = writeRollout(alex, turn(['FIRST-1', 'ok']));
    configure(sam);
    const bundle = await packed(alex, { ids: [id] });
    await expect(land(bundle, { host: sam.host, settings: { provider: 'nobody' } })).rejects.toThrow('"nobody"');
    await land(bundle, { host: sam.host, settings: { model: 'chosen-model' } });
    await server(sam, { sandbox: 'workspace-write' }, async (codex) => {
      const resumed = await codex.call('thread/resume', { threadId: id });
      expect(resumed).toMatchObject({
        model: 'chosen-model',
        approvalPolicy: 'on-request',
        sandbox: { type: 'workspaceWrite' },
      });
      expect(await codex.turn(id, 'SECOND-2')).toMatch(/"model":"chosen-model".*<environment_context>/);
    });
  });

  test('lists and resumes what doctor has mended', SLOW, async () => {
    const alex = machine();
    await real.use(alex);
    const own = { header: { model_provider: providerOf(alex) } };
    const [indexed] = adapter.store.list(alex.host, () => true);
    expect(adapter.upkeep.diagnose(alex.host)).toEqual({ version: adapter.support.version, problems: [] });

    sql(alex, `UPDATE threads SET rollout_path = '/old/home/${basename(indexed.path)}'`);
    const stray = writeRollout(alex, turn(['STRAY-1', 'ok']), { ...own, folder: 'sessions' });
    const marked = writeRollout(alex, turn(['MARKED-1', 'ok']), own);
    writeFileSync(marked.path, `\ufeff${readFileSync(marked.path, 'utf8')}`);
    expect(adapter.upkeep.diagnose(alex.host).problems).toHaveLength(4);
    expect(await real.lists(alex, stray.id)).toBe(false);
    expect(await alex.json(['doctor', '--fix'])).toMatchObject({ problems: [] });
    await server(alex, {}, async (codex) => {
      expect(await codex.listed()).toHaveLength(3);
      const shown = [await codex.shown(stray.id), await codex.shown(marked.id), await codex.shown(indexed.id)];
      expect(shown.join()).toMatch(/STRAY-1.*MARKED-1.*An earlier chat/);
    });
  });

  test('continues a thread whose provider is gone, by the command that a diagnosis names', SLOW, async () => {
    const alex = machine();
    await real.use(alex);
    const [{ path }] = adapter.store.list(alex.host, () => true);
    writeFileSync(path, readFileSync(path, 'utf8').replaceAll(providerOf(alex), 'gone-ai'));
    sql(alex, "UPDATE threads SET model_provider = 'gone-ai'");
    const [{ message, fix }] = adapter.upkeep.diagnose(alex.host).problems;
    expect(message).toContain('"gone-ai"');
    await interactive(alex, fix.slice(1), {}, async (tty) =>
      expect(await tty.waitFor(/forked from|\[exit/)).toContain('forked from'),
    );
    expect(await exec(alex, ['resume', '--last', 'Go on'])).toContain('An earlier chat');
  });
});

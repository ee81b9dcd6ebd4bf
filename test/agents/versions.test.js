import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { indexedDirectory } from '../../src/agents/codex/database.ts';
import { land, listSessions } from '../../src/index.ts';
import * as opencode from '../support/agents/opencode.js';
import * as qwen from '../support/agents/qwen.js';
import { handOver, packed, words } from '../support/codex/handover.js';
import { configure, exec, server } from '../support/codex/program.js';
import { filesAndFolders, jsonLines, machine } from '../support/machine.js';
import { findProgram, lacks } from '../support/programs.js';

const message = (role, text) => ({
  type: 'message',
  role,
  content: [{ type: role === 'user' ? 'input_text' : 'output_text', text }],
});

function writeEarlyRollout(on) {
  const id = randomUUID();
  const records = [
    { id, timestamp: '2025-08-20T10:00:00.000Z', instructions: 'SENDER-1' },
    { record_type: 'state' },
    message('user', `<environment_context>\nCurrent working directory: ${on.project}\n</environment_context>`),
    message('user', 'EARLY-1'),
    { type: 'function_call', name: 'shell', arguments: '{"command":["ls"]}', call_id: 'c1' },
    { type: 'function_call_output', call_id: 'c1', output: 'files' },
    message('assistant', 'REPLY-1'),
  ];
  on.write(`.codex/sessions/2025/08/20/rollout-2025-08-20T10-00-00-${id}.jsonl`, jsonLines(records));
  return id;
}

test.each([
  [{ os: 'windows' }, 'c:\\Users\\Me\\App', '\\\\?\\C:\\Users\\Me\\App'],
  [{ os: 'windows' }, '\\\\nas\\share\\App', '\\\\?\\UNC\\nas\\share\\App'],
  [{ os: 'linux', env: { WSL_DISTRO_NAME: 'Debian' } }, '/mnt/q/Users/Émile/App', '/mnt/q/users/Émile/app'],
  [{ os: 'linux', env: { WSL_DISTRO_NAME: 'Debian' } }, '/mnt/data/App', '/mnt/data/App'],
])("on %j Codex's index spells %s as %s", (host, path, spelled) => {
  expect(indexedDirectory(host, path)).toBe(spelled);
});

test('a newer history database stops a landing in Codex', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  sam.write('.codex/thread_history_2.sqlite', '');
  await expect(handOver(alex, sam, writeEarlyRollout(alex))).rejects.toThrow(/thread_history_2.sqlite is of a newer/);
});

describe.skipIf(lacks('codex'))('the real Codex', () => {
  test('resumes an early rollout, at the receiver and after a return trip', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const id = writeEarlyRollout(alex);
    for (const each of [alex, sam]) configure(each);
    await handOver(alex, sam, id);
    expect(words(await exec(sam, ['resume', '--last', 'BACK-2']))).toEqual(['EARLY-1', 'REPLY-1', 'BACK-2']);
    await handOver(sam, alex, id);
    await server(alex, {}, async (codex) =>
      expect(words(await codex.shown(id))).toEqual(['EARLY-1', 'REPLY-1', 'BACK-2']),
    );
  });

  // Needs root, to give the commands a /mnt of their own.
  test.skipIf(process.getuid?.() !== 0)('finds a landed and a moved thread on a drive of WSL', async () => {
    const [alex, sam] = [machine(), machine('sam')];
    const bundle = await packed(alex, { ids: [writeEarlyRollout(alex)] });
    mkdirSync(join(sam.root, 'mnt/c/Users/Me/App'), { recursive: true });
    // A real drive ignores case.
    for (const path of ['Users', 'Users/Me', 'Users/Me/App', 'Users/Me/Shop'])
      symlinkSync(basename(path), join(sam.root, 'mnt/c', dirname(path), basename(path).toLowerCase()));
    const { run } = sam;
    let folder = '/mnt/c/Users/Me/App';
    const script = 'mount --bind "$0" /mnt && cd "$1" && shift && exec "$@"';
    sam.env.WSL_DISTRO_NAME = 'Debian';
    sam.run = (program, args) =>
      run('unshare', ['--mount', 'sh', '-c', script, join(sam.root, 'mnt'), folder, program, ...args]);
    await exec(sam, ['OWNED-1']);
    await sam.json(['import', bundle]);
    expect(words(await exec(sam, ['resume', '--last', 'NEXT-2']))).toContain('EARLY-1');
    expect((await listSessions({ host: sam.host })).sessions.map(({ project }) => project)).toEqual([folder, folder]);
    await sam.json(['mv', folder, '/mnt/c/Users/Me/Shop']);
    folder = '/mnt/c/Users/Me/Shop';
    await sam.json(['doctor', '--agent', 'codex']);
    expect(words(await exec(sam, ['resume', '--last', 'NEXT-3']))).toContain('NEXT-2');
  });

  // The alias has only the binary, so that it puts no second `codex` on the PATH.
  const oldPackage = join(dirname(findProgram('codex') ?? '.'), '../codex-old');
  test.skipIf(!existsSync(oldPackage) && !process.env.BATON_TEST_ALL)(
    '0.144.6 resumes what the newest wrote',
    async () => {
      const [alex, sam] = [machine(), machine('sam')];
      const old = filesAndFolders(join(oldPackage, 'vendor')).find(
        ({ path, isFile }) => isFile && path.endsWith('/codex'),
      );
      sam.env.PATH = `${dirname(old.path)}${delimiter}${sam.env.PATH}`;
      const id = await server(alex, {}, async (codex) => {
        const thread = await codex.start();
        await codex.turn(thread, 'NEWEST-1');
        return thread;
      });
      await exec(sam, ['OWNED-1']);
      await handOver(alex, sam, id);
      expect(words(await exec(sam, ['resume', '--last', 'OLDER-2']))).toEqual(['NEWEST-1', 'OLDER-2']);
      await server(sam, {}, async (codex) => expect(words(await codex.shown(id))).toEqual(['NEWEST-1', 'OLDER-2']));
      await handOver(sam, alex, id);
      await server(alex, {}, async (codex) => expect(words(await codex.shown(id))).toEqual(['NEWEST-1', 'OLDER-2']));
    },
  );
});

test.skipIf(lacks('qwen'))('the real Qwen Code sends neither a refused prompt nor cleared output again', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const call = { id: 'c1', name: 'read_file' };
  const { id } = qwen.writeSession(alex, [
    qwen.user('KEPT-1', { promptId: 'p1' }),
    qwen.assistant([{ functionCall: { ...call, args: {} } }]),
    qwen.toolResult([{ functionResponse: { ...call, response: { output: 'CLEARED-1' } } }]),
    qwen.assistant('REPLY-1'),
    qwen.system('microcompaction', { edits: [{ source: 'call:c1', occurrence: 0, kind: 'tool' }] }),
    qwen.user('REFUSED-2', { promptId: 'p2' }),
    qwen.system('input_rejected', undefined, { promptId: 'p2' }),
  ]);
  await handOver(alex, sam, id);
  expect(words(JSON.stringify(await qwen.real.resume(sam, id, 'NEXT-3')))).toEqual(['KEPT-1', 'REPLY-1', 'NEXT-3']);
});

test.skipIf(lacks('opencode'))("a session in opencode's storage tree lands in the database", async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const [id, time] = [`ses_${'a'.repeat(26)}`, { created: 1.76e12, updated: 1.76e12 }];
  const [messageID, part] = [`msg_${'a'.repeat(26)}`, `prt_${'a'.repeat(26)}`];
  const put = (path, value) => alex.write(`.local/share/opencode/storage/${path}.json`, JSON.stringify(value, null, 2));
  put(`session/global/${id}`, { id, directory: alex.project, title: 'Old work', version: '1.0.100', time });
  put(`message/${id}/${messageID}`, { id: messageID, sessionID: id, role: 'user', time });
  put(`part/${messageID}/${part}`, { id: part, messageID, sessionID: id, type: 'text', text: 'STORED-1' });
  const bundle = await packed(alex, { all: true });
  await opencode.real.use(alex);
  for (const each of [sam, alex]) {
    await land(bundle, { host: each.host });
    expect(opencode.store.text(each, id)).toContain('STORED-1');
    const { sessions } = await listSessions({ host: each.host });
    expect(sessions.filter((session) => session.id === id)).toMatchObject([{ title: 'Old work' }]);
  }
  expect(JSON.stringify(await opencode.real.resume(sam, id, 'NEXT-2'))).toContain('STORED-1');
});

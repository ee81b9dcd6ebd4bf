// Hands a made-up session and its code from one throwaway home to another, through a relay on loopback.
// Usage: node scripts/demo.mjs [BATON]   where BATON is an installed command to try instead of this checkout's.
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const cli = process.argv[2] ?? fileURLToPath(new URL('../dist/cli.js', import.meta.url));
const root = realpathSync(mkdtempSync(join(tmpdir(), 'baton-demo-')));
const children = [];

function person(name, ...projectPath) {
  const home = join(root, name);
  const project = join(home, ...projectPath);
  mkdirSync(project, { recursive: true });
  return { name, home, project, folder: join(home, '.claude', 'projects', project.replace(/[^A-Za-z0-9]/g, '-')) };
}

function git({ home, project }, ...args) {
  const env = { PATH: process.env.PATH, SystemRoot: process.env.SystemRoot, HOME: home };
  const identity = ['-c', 'user.name=Demo', '-c', 'user.email=demo@example.com'];
  return execFileSync('git', [...identity, ...args], { cwd: project, env, stdio: 'pipe', encoding: 'utf8' });
}

/** Two clones of one remote. The sender's has an unpushed commit, an edit and a new file. */
function writeCode(sender, receiver) {
  const remote = join(root, 'app.git');
  const write = (name, text) => writeFileSync(join(sender.project, 'src', name), text);
  git(sender, 'init', '--bare', '-b', 'main', remote);
  git(sender, 'init', '-b', 'main');
  git(sender, 'remote', 'add', 'origin', remote);
  mkdirSync(join(sender.project, 'src'));
  write('config.ts', 'export const port = 80;\n');
  git(sender, 'add', '.');
  git(sender, 'commit', '-m', 'Start');
  git(sender, 'push', 'origin', 'main');
  git(receiver, 'clone', remote, '.');
  git(sender, 'switch', '-c', 'fix-deploy');
  write('config.ts', 'export const port = 8080;\n');
  git(sender, 'commit', '-am', 'Listen on 8080');
  write('config.ts', 'export const port = 8080;\nexport const retries = 3;\n');
  write('health.ts', 'export const isUp = true;\n');
}

/** Starts baton, and gives a way to wait for its output to match or for it to end. */
function baton({ home, project }, args, more) {
  const env = { PATH: process.env.PATH, SystemRoot: process.env.SystemRoot, HOME: home, USERPROFILE: home, ...more };
  const child = spawn(process.execPath, [cli, ...args], { cwd: project, env, stdio: ['ignore', 'pipe', 'pipe'] });
  children.push(child);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const ended = once(child, 'close').then(([code]) => code);
  const failure = () => new Error(`baton ${args[0]} failed:\n${output}`);
  return {
    async match(pattern) {
      while (!pattern.test(output)) {
        if (!Array.isArray(await Promise.race([once(child.stdout, 'data'), ended]))) throw failure();
      }
      return pattern.exec(output);
    },
    async finish() {
      if ((await ended) !== 0) throw failure();
      return output;
    },
  };
}

function writeSession({ project, folder }, secret) {
  const id = randomUUID();
  const config = join(project, 'src', 'config.ts');
  const messages = [
    ['user', `The deploy fails. Look at ${config}; the token is ${secret}`],
    ['assistant', [{ type: 'text', text: `The port in ${config} was wrong. It is 8080 now.` }]],
  ];
  const uuids = messages.map(() => randomUUID());
  const records = messages.map(([role, content], index) => {
    const links = { uuid: uuids[index], parentUuid: uuids[index - 1] ?? null, sessionId: id };
    return { type: role, ...links, cwd: project, timestamp: new Date().toISOString(), message: { role, content } };
  });
  records.push({ type: 'custom-title', customTitle: 'Fix the deploy', sessionId: id });
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${id}.jsonl`), records.map((record) => `${JSON.stringify(record)}\n`).join(''));
  return id;
}

try {
  const [sender, receiver] = [person('sender', 'work', 'app'), person('receiver', 'dev', 'web')];
  const secret = `ghp_${randomBytes(60).toString('base64').replace(/\W/g, '').slice(0, 36)}`;
  const id = writeSession(sender, secret);
  writeCode(sender, receiver);

  const [mailbox] = await baton(sender, ['relay', '--port', '0', '--transit-port', '0']).match(/ws:\/\/\S+\/v1/);
  const servers = { BATON_RENDEZVOUS: mailbox };
  const sending = baton(sender, ['send', '--last', '--with-changes', '--yes'], servers);
  const [, code] = await sending.match(/baton receive (\d+(?:-[a-z]+)+)\s/);
  const received = await baton(receiver, ['receive', code, '--apply', '--yes'], servers).finish();
  console.log(
    `sender$ baton send --last --with-changes\n${await sending.finish()}\nreceiver$ baton receive ${code} --apply\n${received}`,
  );

  const [first] = readFileSync(join(receiver.folder, `${id}.jsonl`), 'utf8').split('\n');
  const prompt = JSON.parse(first).message.content;
  console.log(`The receiver's copy begins:\n  ${prompt}\n`);
  if (prompt.includes(secret) || !prompt.includes(receiver.project))
    throw new Error('The session did not land as it should.');
  const [ours, theirs] = [sender, receiver].map((who) => git(who, 'status', '--porcelain=v2', '--branch'));
  if (ours !== theirs) throw new Error('The code did not land as it should.');
  console.log("It arrived with the receiver's paths and without the token. Both checkouts are in the same state.");
} finally {
  const running = children.filter((child) => child.exitCode === null);
  await Promise.all(running.map((child) => child.kill() && once(child, 'close')));
  rmSync(root, { recursive: true, force: true });
}

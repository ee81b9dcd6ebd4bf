// Runs the everyday commands on a made-up session, and stores the bytecode that V8 has then compiled. Other functions
// are compiled at their first call: storing them all would take every run three times as long to load.
// The build starts this in an empty folder, with an empty environment.
import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { writeSession } from '../bench/histories/claude.mjs';
import { bytecodeOf, loadProgram, optimiseSparingly } from '../dist/launch.js';

const { script, program } = loadProgram('command');
const { main } = await program.loadCommand();
const [sender, receiver, bundle] = ['sender', 'receiver', 'bundle.tar.zst'].map((name) => resolve(name));
const project = join(sender, 'app');
for (const folder of [project, receiver]) mkdirSync(folder, { recursive: true });

const word = (length) => randomBytes(length).toString('hex').slice(0, length);
const text = `import { a } from '${project}/a.ts';\nconst password = "${word(16)}";\nexport TOKEN=ghp_${word(36)}\n`;
const turn = () => ({
  prompt: 'Why does the deploy fail?',
  reasoning: { text, signature: word(200) },
  calls: [{ path: join(project, 'config.ts'), text }],
  reply: 'The port is wrong: see https://example.com/docs?page=1',
});
const id = writeSession(sender, project, 8000, { turn, uuid: randomUUID, word });

for (const [home, ...args] of [
  [sender, 'convert', id, '--to', 'codex'],
  [sender, 'sessions'],
  [sender, 'sessions', '--search', 'port'],
  [sender, 'share', '--last', '--out', bundle],
  [sender, 'share', id, '--out', bundle],
  [receiver, 'inspect', bundle],
  [receiver, 'import', bundle],
]) {
  Object.assign(process.env, { HOME: home, USERPROFILE: home });
  process.exitCode ||= await main([...args, '--yes']);
}

writeFileSync(bytecodeOf('command'), script.createCachedData());
optimiseSparingly();
writeFileSync(bytecodeOf('thread'), script.createCachedData());

// Speed of the path engine in MB per second of CPU time: node bench/rewrite.mjs
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const { outputFiles } = await build({
  entryPoints: [fileURLToPath(new URL('../src/rewrite/index.ts', import.meta.url))],
  platform: 'node',
  bundle: true,
  format: 'esm',
  write: false,
});
const { createLocaliser, createNeutraliser, evidentHome, joinPath, osOfPath } = await import(
  `data:text/javascript;base64,${Buffer.from(outputFiles[0].text).toString('base64')}`
);

const BATCH_BYTES = 4 * 1024 * 1024;
const CODE = `import { load } from './rows/load.js';\n// Draws one chart.\nexport function draw(rows, options = {}) {\n  if (rows.length === 0) throw new Error("no rows to draw");\n  return rows.map((row) => ({ ...row, width: options.width / 2 }));\n}\n`;

/** Records of about 1 KB, each with the project as its `cwd`; one in three also has it in a field and in a command. */
function session(project) {
  let text = '';
  for (let i = 0; text.length < BATCH_BYTES; i++) {
    const file = joinPath(project, ['src', `chart${i % 50}.ts`]);
    const input = i % 3 === 0 ? { file_path: file, command: `wc -l ${file} | sort` } : {};
    const [uuid, parentUuid, sessionId] = Array.from({ length: 3 }, () => crypto.randomUUID());
    const message = {
      role: 'assistant',
      content: [
        { type: 'tool_use', input },
        { type: 'text', text: CODE.repeat(3) },
      ],
    };
    text += `${JSON.stringify({ parentUuid, cwd: project, sessionId, message, uuid, timestamp: new Date(i) })}\n`;
  }
  return Buffer.from(text);
}

function rootsOf(project, others) {
  const paths = [project, ...Array.from({ length: others }, (_, i) => `${project}-${i}`)];
  return [
    ...[...paths, evidentHome(project)].map((path) => ({ path, os: osOfPath(path) })),
    ...paths.map((path) => ({ name: path.replace(/[^A-Za-z0-9]/g, '-') })),
  ];
}

/** The median of seven rounds, after one to warm up. */
function speed(rewrite, bytes) {
  const rounds = Array.from({ length: 8 }, () => {
    const before = process.cpuUsage();
    for (let i = 0; i < 10; i++) rewrite(bytes, 'json');
    const { user, system } = process.cpuUsage(before);
    return (10 * bytes.length) / (user + system);
  });
  return Math.round(rounds.slice(1).sort((a, b) => a - b)[3]);
}

const results = {};
for (const [name, from, to, others = 0] of [
  ['Linux to macOS', '/home/alex/work/app', '/Users/sam/dev/web'],
  ['Linux to macOS, 10,000 roots', '/home/alex/work/app', '/Users/sam/dev/web', 5000],
  ['Windows to Windows', 'C:\\Users\\alex\\work\\app', 'C:\\Users\\sam\\dev\\web'],
  ['Linux to Windows', '/home/alex/work/app', 'C:\\Users\\sam\\dev\\web'],
  ['Windows to Linux', 'C:\\Users\\alex\\work\\app', '/home/sam/dev/web'],
]) {
  const roots = rootsOf(from, others);
  const neutralise = createNeutraliser(roots);
  const bytes = session(from);
  results[name] = {
    'neutralise MB/s': speed(neutralise, bytes),
    'localise MB/s': speed(createLocaliser(roots, rootsOf(to, others)), neutralise(bytes, 'json')),
  };
}
console.table(results);

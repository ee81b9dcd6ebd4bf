// Fails on an import that goes against the direction in docs/internals/architecture.md, and on a cycle.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const ENGINES = ['jsonl', 'redact', 'rewrite'];
const BELOW_FLOWS = [
  ...ENGINES,
  'bundle',
  'journal',
  'session',
  'agents/index.ts',
  'carriers',
  'transfer',
  'view',
  'work',
];

/** The folders or files that each room may import, besides itself and `base`. */
const MAY_IMPORT = {
  base: [],
  jsonl: [],
  journal: [],
  relay: [],
  redact: ['jsonl'],
  rewrite: ['jsonl'],
  // With --local the sender runs a relay of its own.
  transfer: ['relay'],
  bundle: ENGINES,
  session: [...ENGINES, 'bundle', 'journal'],
  work: [...ENGINES, 'bundle', 'journal', 'session'],
  view: [...ENGINES, 'session'],
  agents: [...ENGINES, 'bundle', 'journal', 'session'],
  carriers: [...ENGINES, 'bundle', 'journal', 'session', 'agents/index.ts', 'transfer', 'work'],
  flows: BELOW_FLOWS,
  'index.ts': [...BELOW_FLOWS, 'flows'],
  cli: [...BELOW_FLOWS, 'flows', 'relay'],
  launch: ['cli/main.ts', 'flows/worker.ts'],
};

/** Qwen Code began as a fork of Gemini CLI, and kept its message parts. Kilo Code kept opencode's store. */
const FORKED_FROM = { qwen: 'gemini', kilo: 'opencode' };

const IMPORT = /^(?:import|export) (?<type>type )?(?:[^;']*? from )?'(?<path>\.[^']*)'|\bimport\('(?<lazy>\.[^']*)'/gm;

/** Only imports that load with their file can form a cycle: those of types vanish, and lazy ones come later. */
function importsOf(file) {
  return [...readFileSync(file, 'utf8').matchAll(IMPORT)].map(({ groups: { type, path, lazy } }) => ({
    target: posix.join(posix.dirname(file), path ?? lazy),
    isEager: !type && !lazy,
  }));
}

function isAllowed(file, target) {
  const [from, to] = [file, target].map((path) => path.replace(/^src\//, ''));
  const [[room, agent], [targetRoom, targetAgent]] = [from.split('/'), to.split('/')];
  if (room === 'agents' && targetRoom === 'agents') {
    return agent === 'index.ts' || [agent, FORKED_FROM[agent]].includes(targetAgent);
  }
  return [room, 'base', ...(MAY_IMPORT[room] ?? [])].some((place) => `${to}/`.startsWith(`${place}/`));
}

const files = ['src', 'relay'].flatMap((folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => `${folder}/${name.replaceAll('\\', '/')}`),
);
const graph = new Map(files.map((file) => [file, importsOf(file)]));
const finished = new Set();
const problems = [];

function visit(file, trail) {
  if (trail.includes(file)) problems.push(`A cycle: ${[...trail.slice(trail.indexOf(file)), file].join(' -> ')}`);
  if (trail.includes(file) || finished.has(file)) return;
  for (const { target, isEager } of graph.get(file) ?? []) {
    if (!isAllowed(file, target)) problems.push(`${file} may not import ${target}`);
    if (isEager) visit(target, [...trail, file]);
  }
  finished.add(file);
}

for (const file of files) visit(file, []);
if (problems.length > 0) {
  console.error(
    `${problems.join('\n')}\nMove what both need into a room below them. scripts/check-imports.mjs has the table.`,
  );
  process.exitCode = 1;
}

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startRelay } from '../../relay/index.ts';
import { assistant, call, user, writeSession } from '../support/agents/claude.js';
import { CLI, fakeSecret, parseLines } from '../support/machine.js';
import { checkout, sidecar } from '../support/sync.js';

const released = JSON.parse(readFileSync(new URL('fixtures/fields.json', import.meta.url), 'utf8'));

/** These count things under phrases, which are wording and not fields. */
const COUNTS = /\.(leftOut|unscanned|kept)$/;

/** Each field of a value with its type, such as `.sessions[].id:string`. */
function fieldsOf(value, place = '') {
  if (Array.isArray(value)) return [`${place}:array`, ...value.flatMap((item) => fieldsOf(item, `${place}[]`))];
  if (typeof value !== 'object' || value === null || COUNTS.test(place)) return [`${place}:${typeof value}`];
  return Object.entries(value).flatMap(([key, member]) => fieldsOf(member, `${place}.${key}`));
}

test('every command still prints the fields that it printed in the release', async () => {
  const [alex, sam] = [await checkout('alex', 'work/app'), await checkout('sam', 'dev/web')];
  const read = call('Read', { file_path: join(alex.project, 'a.ts') });
  const result = { type: 'tool_result', tool_use_id: read.id, content: 'HERON' };
  const { id } = writeSession(alex, [
    user(`Use ${fakeSecret()}`),
    assistant([read]),
    user([result]),
    assistant('Done'),
  ]);
  const [bundle, remote] = [join(alex.temp, 'bundle'), sidecar().path];
  const printed = {};
  for (const [name, computer, ...args] of [
    ['sessions', alex],
    ['export', alex, '--include-temp', '--out', bundle],
    ['share', alex, id, '--out', bundle],
    ['inspect', sam, bundle, '--transcript'],
    ['import', sam, bundle],
    ['history', sam],
    ['undo', sam],
    ['doctor', alex],
    ['agents', alex],
    ['sync init', alex, remote],
    ['sync push', alex, '--message', 'First'],
    ['sync status', alex],
    ['sync log', alex],
    ['sync show', alex, id],
    ['sync init', sam, remote],
    ['sync pull', sam],
    ['sync restore', sam, id],
    ['convert', sam, id, '--to', 'pi'],
    ['mv', sam, sam.project, join(sam.home, 'moved')],
  ])
    printed[name] = await computer.json([...name.split(' '), ...args]);

  const relay = await startRelay({});
  onTestFinished(() => relay.close());
  const env = { BATON_RENDEZVOUS: `ws://127.0.0.1:${relay.port}/v1` };
  const sending = alex.start(process.execPath, [CLI, 'send', id, '--json', '--yes'], { env });
  await expect.poll(() => sending.output.stdout, { timeout: 60_000 }).toContain('\n');
  const [{ code }] = parseLines(sending.output.stdout);
  printed['receive --out'] = await alex.json(['receive', code, '--out', join(alex.temp, 'received')], { env });
  for (const event of parseLines((await sending.finished).stdout)) printed[`send: ${event.event}`] = event;

  const lost = Object.entries(released).flatMap(([name, fields]) => {
    const now = new Set(fieldsOf(printed[name]));
    return fields.split(' ').flatMap((field) => (now.has(field) ? [] : `${name} ${field}`));
  });
  expect(lost).toEqual([]);
});

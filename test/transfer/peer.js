// One side of a transfer as a process, for tests between network namespaces and for the benchmark.
// usage: peer send|receive OPTIONS_AS_JSON
import { execSync } from 'node:child_process';
import { currentHost } from '../../src/base/host.ts';
import { receiveFile, sendFile } from '../../src/transfer/index.ts';

const [verb, json] = process.argv.slice(2);
const { midway, ...given } = JSON.parse(json);
const print = (event) => console.log(JSON.stringify(event));
let pending = midway;

function onEvent(event) {
  if (event.event !== 'progress') return print(event);
  if (pending) execSync(pending);
  pending = undefined;
}

const options = { host: currentHost(), filename: 'bundle.tar.zst', ...given, onEvent };
if (verb === 'send') print({ event: 'done', outcome: await sendFile(options) });
else {
  const { path, report } = await receiveFile(options);
  await report('saved');
  print({ event: 'done', path });
}

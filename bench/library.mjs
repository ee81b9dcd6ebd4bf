// One library call in a process of its own, for run.mjs to time: node bench/library.mjs list|pack|inspect|land [FILE]
import { inspect, land, listSessions, pack } from '../dist/index.js';

const [call, file] = process.argv.slice(2);
await {
  list: () => listSessions(),
  pack: () => pack({ last: true, out: file }),
  inspect: () => inspect(file),
  land: () => land(file),
}[call]();

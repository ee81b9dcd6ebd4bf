// A baton in a process of its own, which the fault tests bundle and kill. Usage: child ROOT ACTION [NAME]
import { recover, StalePlanError } from '../../src/journal/index.ts';
import { everything, Home, insert } from './home.js';

const [root, action, name] = process.argv.slice(2);
const home = new Home(root);

/** Plans and commits as a flow does: adds one line to a shared transcript, and a file and a row of its own. */
async function contend() {
  const changes = [
    home.append('agent/old.jsonl', `${name}\n`),
    home.create(`agent/new/${name}`, name),
    home.rows('one.db', insert('message', name, { session_id: 's1' })),
  ];
  await home.commit(changes).catch((error) => (error instanceof StalePlanError ? contend() : Promise.reject(error)));
}

await {
  commit: () => home.commit(everything(home)),
  undo: () => home.undo(),
  recover: () => recover(home.host),
  contend,
}[action]();

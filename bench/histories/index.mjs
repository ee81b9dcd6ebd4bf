import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { material } from './material.mjs';

const PROJECTS = 20;

/** A home in which one agent has `count` sessions of `bytes` each. One that an earlier run left in `folder` is used again. */
export async function history(folder, agent, count, bytes, turnsPerSecret) {
  const home = join(folder, `${agent}-${count}x${bytes}${turnsPerSecret ? `-${turnsPerSecret}` : ''}`);
  const index = join(home, 'sessions.json');
  const writer = await import(`./${agent}.mjs`);
  if (!existsSync(index)) {
    rmSync(home, { recursive: true, force: true });
    const ids = [];
    for (let n = 0; n < count; n++) {
      const project = join(home, 'work', `project-${n % PROJECTS}`);
      mkdirSync(project, { recursive: true });
      const stuff = material(`${agent} ${bytes} ${n}`, project, turnsPerSecret);
      ids.push(await writer.writeSession(home, project, bytes, stuff));
    }
    writeFileSync(index, JSON.stringify(ids));
  }
  return { agent, home, store: writer.store, prepare: writer.prepare, ids: JSON.parse(readFileSync(index, 'utf8')) };
}

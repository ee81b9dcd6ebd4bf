import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readText } from '../../base/disk.ts';
import { BatonError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { oneLine } from '../../base/text.ts';
import { storesFolder } from '../../carriers/git/store.ts';
import { PRIVATE_FILE } from '../../journal/files.ts';
import { lastFailure, type SyncFailure } from './failure.ts';
import { hasMachineStore } from './open.ts';
import { EVERY_MINUTES, type Scheduler, schedulerOn } from './schedulers.ts';

export interface AutoStatus {
  on: boolean;
  scheduler: string;
  everyMinutes: number;
  files: string[];
  failure?: SyncFailure;
}

/** A scheduler has none of the shell's variables. These say where the agents' data and git are, and hold no secret. */
const PLACES = /^(PATH|GIT_SSH(_COMMAND)?|GIT_CONFIG_GLOBAL|(?!XDG_RUNTIME)\w+_(HOME|DIR|DB|CONFIG))$/i;

const launcherPath = (host: Host): string => join(storesFolder(host), 'auto.mjs');
const schedulerFor = (host: Host): Scheduler =>
  schedulerOn(host, [process.execPath, launcherPath(host)], storesFolder(host));

export function autoStatus(host: Host): AutoStatus {
  const { name, files, query } = schedulerFor(host);
  const on = existsSync(launcherPath(host)) && attempt(host, query) === undefined;
  return { on, scheduler: name, everyMinutes: EVERY_MINUTES, files: Object.keys(files), failure: lastFailure(host) };
}

export function requireMachineStore(host: Host): void {
  if (hasMachineStore(host)) return;
  throw new BatonError('Only the machine\'s sync runs by itself. Set it up first: "baton sync init --machine REMOTE".');
}

/** Has the user's scheduler run `program`, which is baton's own script, as `sync --unattended`. */
export function turnAutoOn(host: Host, program: string): AutoStatus {
  requireMachineStore(host);
  const { name, files, clear, start } = schedulerFor(host);
  const all = Object.entries({ ...files, [launcherPath(host)]: launcher(host, program) });
  for (const [path, content] of all) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: PRIVATE_FILE });
  }
  if (clear) attempt(host, clear);
  for (const command of start) {
    const refusal = attempt(host, command);
    if (refusal === undefined) continue;
    for (const [path] of all) rmSync(path, { force: true });
    throw new BatonError(
      `${name} did not take the schedule: ${refusal}. Where there is none, run "baton sync --watch".`,
    );
  }
  return autoStatus(host);
}

export function turnAutoOff(host: Host): AutoStatus {
  const { name, files, stop } = schedulerFor(host);
  const refusal = existsSync(launcherPath(host)) ? attempt(host, stop) : undefined;
  if (refusal !== undefined && autoStatus(host).on)
    throw new BatonError(`${name} did not drop the schedule: ${refusal}.`);
  for (const path of [...Object.keys(files), launcherPath(host)]) rmSync(path, { force: true });
  return autoStatus(host);
}

/** The program that the schedule starts, if that is gone, as it is after a change of Node's version. */
export function missingProgram(host: Host): string | undefined {
  const paths: string[] = JSON.parse(
    /^const \[node, baton\] = (.*);$/m.exec(readText(launcherPath(host)) ?? '')?.[1] ?? '[]',
  );
  return paths.find((path) => !existsSync(path));
}

function launcher({ env, home }: Host, program: string): string {
  const places = Object.fromEntries(Object.entries(env).filter(([name]) => PLACES.test(name)));
  return `// Written by "baton sync auto on", and removed by "baton sync auto off".
import { spawnSync } from 'node:child_process';
const [node, baton] = ${JSON.stringify([process.execPath, program])};
const env = { ...${JSON.stringify({ SSH_AUTH_SOCK: env.SSH_AUTH_SOCK })}, ...process.env, ...${JSON.stringify({ ...places, HOME: home })} };
const args = [baton, 'sync', '--machine', '--unattended', '--quiet'];
process.exitCode = spawnSync(node, args, { env, stdio: 'inherit', windowsHide: true }).status ?? 1;
`;
}

/** Returns the reason if the command fails. */
function attempt({ env }: Host, [program, ...args]: string[]): string | undefined {
  const { status, stderr, error } = spawnSync(program, args, { env, encoding: 'utf8', windowsHide: true });
  if (error) return `${program} could not be started`;
  return status === 0 ? undefined : oneLine(stderr).trim().replace(/\.$/, '') || `${program} gave no reason`;
}

import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { isAlive } from '../../base/processes.ts';
import { readSettings, type Settings } from '../../base/settings/documents.ts';
import { samePath, tailOf } from '../../rewrite/index.ts';
import type { Upkeep } from '../adapter.ts';

type Running = Pick<Upkeep, 'isOpen' | 'isRunningIn'>;

/** The `sessions/PID.json` markers of programs that still run. A crash leaves its marker behind. */
export function liveMarkers(dataDir: string): Settings[] {
  const folder = join(dataDir, 'sessions');
  return entriesOf(folder).flatMap((entry) => {
    if (!entry.isFile() || !entry.name.endsWith('.json')) return [];
    try {
      const marker = readSettings(join(folder, entry.name));
      return marker && isAlive(marker.pid) ? [marker] : [];
    } catch (error) {
      // Another user's marker matters only while its program runs.
      if (isAlive(Number.parseInt(entry.name, 10))) throw error;
      return [];
    }
  });
}

/** For agents whose markers name the open session and its directory. */
export function knownByMarkers(dataDir: (host: Host) => string): Running {
  return {
    isOpen: (host, { id }) => liveMarkers(dataDir(host)).some(({ sessionId }) => sessionId === id),
    isRunningIn: (host, folder) =>
      liveMarkers(dataDir(host)).some(({ cwd }) => typeof cwd === 'string' && tailOf(cwd, folder, host.os)),
  };
}

/** Takes every session of a project for open while such a program runs there. */
export function knownByProcess(command: RegExp): Running {
  return {
    isOpen: (host, { project }) => workingFolders(command).some((cwd) => samePath(cwd, project, host.os)),
    isRunningIn: (host, folder) => workingFolders(command).some((cwd) => tailOf(cwd, folder, host.os)),
  };
}

/**
 * The directories in which programs with a matching command line run, for agents that leave no sign of being open.
 * Windows does not tell, so there it finds none.
 */
export function workingFolders(command: RegExp): string[] {
  const pids = programs().flatMap(({ pid, words }) => (command.test(words) ? pid : []));
  if (process.platform === 'linux') return pids.flatMap((pid) => fromProc(() => readlinkSync(`/proc/${pid}/cwd`)));
  const fields = pids.length > 0 ? linesOf('lsof', ['-a', '-d', 'cwd', '-Fn', '-p', pids.join(',')]) : [];
  return fields.flatMap((field) => (field.startsWith('n') ? field.slice(1) : []));
}

/** These variables of each program with a matching command line, or undefined where the system does not tell. */
export function environmentsOf(command: RegExp, names: string[]): (Host['env'] | undefined)[] {
  return programs().flatMap(({ pid, words }) => {
    if (!command.test(words)) return [];
    if (process.platform !== 'linux') return [undefined];
    return fromProc(() => {
      const entries = readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0');
      const value = (name: string) => entries.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);
      return Object.fromEntries(names.map((name) => [name, value(name)]));
    });
  });
}

interface Program {
  pid: string;
  words: string;
}

let listed: Program[] | undefined;

/** A plan asks about each of its sessions, so one list serves until the running code next yields. */
function programs(): Program[] {
  if (!listed) {
    listed = listPrograms();
    queueMicrotask(() => {
      listed = undefined;
    });
  }
  return listed;
}

function listPrograms(): Program[] {
  if (process.platform === 'linux') {
    const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
    return pids.flatMap((pid) =>
      fromProc(() => ({ pid, words: readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').trim() })),
    );
  }
  if (process.platform !== 'darwin') return [];
  return linesOf('ps', ['-xo', 'pid=,command=']).flatMap((line) => {
    const [, pid, words] = /^\s*(\d+) (.*)/.exec(line) ?? [];
    return words ? { pid, words: words.trim() } : [];
  });
}

function fromProc<T>(read: () => T): T[] {
  try {
    return [read()];
  } catch {
    // It has ended, or is another user's.
    return [];
  }
}

function linesOf(program: string, args: string[]): string[] {
  const { spawnSync } = process.getBuiltinModule('node:child_process');
  return spawnSync(program, args, { encoding: 'utf8' }).stdout?.split('\n') ?? [];
}

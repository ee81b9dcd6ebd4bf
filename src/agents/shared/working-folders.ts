import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { samePath, tailOf } from '../../rewrite/index.ts';
import type { Adapter } from '../adapter.ts';

/** Takes every session of a project for open while such a program runs there. */
export function knownByProcess(command: RegExp): Pick<Adapter, 'isOpen' | 'isRunningIn'> {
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
  if (process.platform === 'linux') return readdirSync('/proc').flatMap((pid) => fromProc(pid, command));
  if (process.platform !== 'darwin') return [];
  const pids = linesOf('ps', ['-xo', 'pid=,command=']).flatMap((line) => {
    const [, pid, words] = /^\s*(\d+) (.*)/.exec(line) ?? [];
    return words && command.test(words.trim()) ? pid : [];
  });
  const fields = pids.length > 0 ? linesOf('lsof', ['-a', '-d', 'cwd', '-Fn', '-p', pids.join(',')]) : [];
  return fields.flatMap((field) => (field.startsWith('n') ? field.slice(1) : []));
}

function fromProc(pid: string, command: RegExp): string[] {
  if (!/^\d+$/.test(pid)) return [];
  try {
    const words = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').trim();
    return command.test(words) ? [readlinkSync(`/proc/${pid}/cwd`)] : [];
  } catch {
    // It has ended, or is another user's.
    return [];
  }
}

function linesOf(program: string, args: string[]): string[] {
  return spawnSync(program, args, { encoding: 'utf8' }).stdout?.split('\n') ?? [];
}

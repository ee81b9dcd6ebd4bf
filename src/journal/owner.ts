import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { hostname, uptime } from 'node:os';
import { join } from 'node:path';
import { unlessMissing } from '../base/disk.ts';
import { errorCode } from '../base/errors.ts';
import { entryOf, removeTree, tidy, unless } from './files.ts';

const OWNER = /^(?<machine>[0-9a-f]{8})-(?<pid>[1-9]\d*)-(?<started>\d+)-[0-9a-f]{12}$/;

/** A fresh file name that says which process it belongs to, so that others can tell when it has been abandoned. */
export function ownedName(prefix: string): string {
  return `${prefix}${machineId()}-${process.pid}-${startTick(process.pid) ?? 0}-${randomBytes(6).toString('hex')}`;
}

/**
 * Removes the entries named by `ownedName` whose process has ended, and returns the others.
 * A process in another container or on another machine cannot be asked: it counts as ended after `silenceMs`.
 */
export function sweep(folder: string, prefix: string, silenceMs: number): { path: string; pid: number }[] {
  const live = [];
  for (const name of unlessMissing(() => readdirSync(folder)) ?? []) {
    const owner = name.startsWith(prefix) && OWNER.exec(name.slice(prefix.length))?.groups;
    const path = join(folder, name);
    const entry = owner && entryOf(path);
    if (!entry) continue;
    const pid = Number(owner.pid);
    const ageMs = Date.now() - entry.mtimeMs;
    if (owner.machine === machineId() ? isRunning(pid, owner.started, ageMs) : ageMs < silenceMs) {
      live.push({ path, pid });
    } else {
      tidy(() => removeTree(path));
    }
  }
  return live;
}

/** Process ids are used again, so the start time must fit too, or failing that the time of the last boot. */
function isRunning(pid: number, started: string, ageMs: number): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== 'EPERM') return false;
  }
  const tick = startTick(pid);
  return tick === undefined ? ageMs < uptime() * 1000 : tick === started;
}

/** When a process started, where /proc tells. A killed process that its parent has not collected has no time. */
function startTick(pid: number): string | undefined {
  const stat = fromProc(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields?.[0] === 'Z' ? '' : fields?.[19];
}

/** Names the set of processes whose ids mean the same as ours. */
function machineId(): string {
  const namespace = fromProc(() => readlinkSync('/proc/self/ns/pid'));
  return createHash('sha256').update(`${hostname()} ${namespace}`).digest('hex').slice(0, 8);
}

function fromProc(read: () => string): string | undefined {
  return unless(['ENOENT', 'ESRCH', 'EACCES', 'EPERM'], read);
}

import { statSync } from 'node:fs';
import { unlessMissing } from './disk.ts';

/**
 * Makes `read`, which goes by the names in a folder, run again only when they may have changed. A folder's time moves
 * in steps, of up to two seconds on some disks, so a reading made within a step of it is not kept.
 */
export function untilChanged<Reading>(read: (folder: string) => Reading): (folder: string) => Reading {
  const kept = new Map<string, { stamp: string; reading: Reading }>();
  return (folder) => {
    const now = Date.now();
    const { ino, ctimeMs = 0, mtimeMs = 0 } = unlessMissing(() => statSync(folder, { throwIfNoEntry: false })) ?? {};
    const stamp = `${ino} ${ctimeMs} ${mtimeMs}`;
    const known = kept.get(folder);
    if (known?.stamp === stamp) return known.reading;
    const reading = read(folder);
    const stepMs = mtimeMs % 1000 === 0 ? 2000 : 20;
    if (Math.abs(now - mtimeMs) > stepMs) kept.set(folder, { stamp, reading });
    return reading;
  };
}

import { readText, realPath } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { cleanPath, osOfPath } from '../../rewrite/index.ts';
import { Scan } from '../../session/stores/scan.ts';

/** A Windows drive as WSL mounts it. */
export const WSL_DRIVE = /^\/mnt\/[a-z](\/|$)/i;

const isWsl = ({ os, env }: Host): boolean =>
  os === 'linux' && (env.WSL_DISTRO_NAME !== undefined || /microsoft/i.test(readText('/proc/version') ?? ''));

/** A directory as Codex's `normalize_cwd_for_state_db` spells it. The picker and `--last` match no other spelling. */
export function indexedDirectory(host: Host, path: string): string {
  const isWindows = osOfPath(path) === 'windows';
  const isHere = path !== '' && isWindows === (process.platform === 'win32');
  const real = (isHere && new Scan().read(path, () => realPath(path))) || path;
  if (isWindows) {
    const plain = cleanPath(real).replace(/^[a-z]:/, (drive) => drive.toUpperCase());
    return plain.startsWith('\\\\') ? `\\\\?\\UNC${plain.slice(1)}` : `\\\\?\\${plain}`;
  }
  return WSL_DRIVE.test(real) && isWsl(host) ? real.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()) : real;
}

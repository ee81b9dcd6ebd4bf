// Programs print a path below a home in a few forms that have lost a part of it, and still name the user.
import type { Place } from './places.ts';

export interface WornForm {
  /**
   * `short`: `C:\Users\ALEXSM~1`, as in `%TEMP%`.
   * `clipped`: `C:\Users\alexan...`, as PowerShell shortens a path or a command in an error.
   * `squashed`: `C:Usersalexapp`, after bash has taken the backslashes for escapes.
   * `rootless`: `Users/alex/app`, relative to the top, as opencode names a file outside a repository.
   */
  kind: 'short' | 'clipped' | 'squashed' | 'rootless';
  /** What stands for the place's body. */
  body: string;
}

/** Fewer letters could be anyone's. */
const SHORTEST_CLIP = 3;

export function wornForms({ volume, body }: Place): WornForm[] {
  const [, top, user, ...below] = body.split('/');
  const isBelowHome = user && (volume === 'drive' ? top === 'Users' : volume === 'posix' && /^(Users|home)$/.test(top));
  if (!isBelowHome) return [];
  const forms: WornForm[] = [];
  // A repository of settings has folders such as `home/alex/.config` of its own.
  if (below.length > 0 && !below[0].startsWith('.')) forms.push({ kind: 'rootless', body: body.slice(1) });
  if (volume !== 'drive') return forms;
  forms.push({ kind: 'squashed', body: body.replaceAll('/', '') });
  for (let kept = SHORTEST_CLIP; below.length === 0 && kept <= user.length; kept++) {
    forms.push({ kind: 'clipped', body: `/Users/${user.slice(0, kept)}` });
  }
  const short = shortName(user);
  if (short) forms.push({ kind: 'short', body: ['/Users', short, ...below].join('/') });
  return forms;
}

/** The first 8.3 name that Windows would give. Returns undefined for a name that needs none. */
function shortName(name: string): string | undefined {
  if (/^[\w!#$%&'()@^`{}~-]{1,8}(\.\w{1,3})?$/.test(name)) return undefined;
  const dot = name.lastIndexOf('.');
  const [stem, ending] = (dot > 0 ? [name.slice(0, dot), name.slice(dot + 1)] : [name, '']).map((part) =>
    part.replace(/[^!-~]|\./g, '').replace(/[+,;=[\]]/g, '_'),
  );
  return stem ? `${stem.slice(0, 6)}~1${ending && `.${ending.slice(0, 3)}`}` : undefined;
}

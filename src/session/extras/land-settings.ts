import { existsSync } from 'node:fs';
import {
  editSettings,
  isSettings,
  parseSettings,
  type SettingEdit,
  type Settings,
} from '../../base/settings/documents.ts';
import { movePath } from '../../rewrite/index.ts';
import { AWAITS_SCRIPT, holdBack, LACKS_FILE } from './aside.ts';
import { fileGrant, grantsIn } from './grants.ts';
import type { Placed, Result, SetupLanding } from './land.ts';
import { canonical, mergeSettings } from './merge.ts';
import { type Reference, referencesOf } from './references.ts';

export function landSettings(placed: Placed, settings: Settings, landing: SetupLanding): Result {
  const { path } = placed;
  const { host, drafts, held: heldFiles, formerHomes = [] } = landing;
  const text = drafts.read(path)?.toString();
  const ours = parseSettings(text ?? '', path);
  const { safe, held } = holdBack(settings, ours, (value, key) => {
    const references = referencesOf(host, path, value, key);
    if (references.some((script) => heldFiles.has(script.path))) return AWAITS_SCRIPT;
    const isLacking = ({ path, written }: Reference): boolean =>
      JSON.stringify(value).includes(`{file:${written}}`) && !landing.paths.has(path) && !existsSync(path);
    return references.some(isLacking) ? LACKS_FILE : undefined;
  });
  const lines = held.map(({ path, value }) => `  ${JSON.stringify({ [path.join('.')]: value })}`);
  const file = held.length > 0 ? landing.keepAside(placed, `[\n${lines.join(',\n')}\n]\n`, '.held.json') : '';
  const aside = held.map(({ path, reason }, index) => ({ file, line: index + 2, setting: path.join('.'), reason }));

  const { edits, kept, toFill } = mergeSettings(ours, safe, [host.home, ...formerHomes]);
  for (const { kind, path: script } of referencesOf(host, path, ours)) {
    const moved = formerHomes.map((home) => movePath(script, home, host.home)).find(Boolean);
    if (kind === 'script' && moved && !existsSync(script))
      landing.notes.push(`Your ${path} runs ${script}, which is under the old home. Change it to ${moved}.`);
  }
  const result = { kept, aside: aside.length > 0 ? aside : undefined };
  if (edits.length === 0) return { ...result, status: held.length > 0 ? 'aside' : 'unchanged', grants: [] };
  drafts.write(path, editSettings(text ?? '', path, edits));
  const grants = edits.flatMap((edit) => grantsIn('value' in edit ? edit.value : edit.append, edit.path));
  return { ...result, status: text === undefined ? 'new' : 'merged', grants, toFill };
}

/**
 * Gives settings that have just been merged the comments and layout that they had, unless the receiver has comments
 * of their own. No value changes, so only the comments are shown.
 */
export function landWording(placed: Placed, theirs: string, landing: SetupLanding): Result {
  const { path } = placed;
  const ours = landing.drafts.read(path)?.toString() ?? '';
  const own = new Set(commentsIn(ours, path));
  const comments = commentsIn(theirs, path).filter((comment) => !own.has(comment));
  const isNew = !existsSync(path);
  if (comments.length === 0 && !isNew) return { status: 'unchanged', grants: [] };
  const reworded = own.size === 0 ? withValues(theirs, parseSettings(ours, path), path) : undefined;
  if (reworded !== undefined) {
    landing.drafts.write(path, reworded);
    const grants = comments.length > 0 ? [fileGrant('comments', Buffer.from(comments.join('\n')))] : [];
    return { status: isNew ? 'new' : 'merged', grants };
  }
  if (comments.length === 0) return { status: 'unchanged', grants: [] };
  const file = landing.keepAside(placed, theirs);
  return { status: 'kept', grants: [], detail: `its values are merged, and its comments are in ${file}` };
}

/** `text` edited so that it holds just `values`. Returns undefined if that cannot be done. */
function withValues(text: string, values: Settings, path: string): string | undefined {
  try {
    const edits = editsTowards(parseSettings(text, path), values, []);
    const edited = edits.length > 0 ? editSettings(text, path, edits) : text;
    const isFaithful = canonical(parseSettings(edited, path)) === canonical(values);
    return isFaithful ? edited : undefined;
  } catch {
    return undefined;
  }
}

function editsTowards(from: Settings, to: Settings, above: string[]): SettingEdit[] {
  return Object.entries(to).flatMap(([key, value]) => {
    const [own, path] = [from[key], [...above, key]];
    if (isSettings(own) && isSettings(value)) return editsTowards(own, value, path);
    return own !== undefined && canonical(own) === canonical(value) ? [] : { path, value };
  });
}

const STRING_OR_COMMENT = {
  toml: /"""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|(#[^\r\n]*)/g,
  json: /"(?:\\.|[^"\\\n])*"|(\/\/[^\r\n]*|\/\*[\s\S]*?\*\/)/g,
};

function commentsIn(text: string, path: string): string[] {
  const pattern = STRING_OR_COMMENT[path.endsWith('.toml') ? 'toml' : 'json'];
  return [...text.matchAll(pattern)].flatMap(([, comment]) => comment ?? []);
}

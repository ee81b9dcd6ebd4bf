import { adaptersOn } from '../agents/index.ts';
import { loadConfig } from '../base/config.ts';
import { workTreeOf } from '../base/git.ts';
import type { Host } from '../base/host.ts';
import { editTexts, toTextLines } from '../jsonl/lines.ts';
import {
  createMasker,
  createScanner,
  knownSecrets,
  packageFolders,
  type ScannerOptions,
  Secrets,
} from '../redact/index.ts';
import type { Adapter } from '../session/adapter.ts';

export interface MaskOptions {
  /** On by default. Without it, only the texts in `mask` are masked. */
  redact?: boolean;
  /** Further texts to mask. */
  mask?: string[];
}

export interface Masking {
  /** Absent if nothing is to be looked for. */
  rules?: ScannerOptions;
  secrets: Secrets;
}

export interface MaskScope {
  adapters: Adapter[];
  /** Whose `.env` files to learn from. */
  projects: string[];
  /** Paths that are never masked. */
  protect: string[];
}

/** The user's rules, and the secrets that are known before anything is scanned. */
export function prepareMasking(host: Host, scope: MaskScope, { redact = true, mask = [] }: MaskOptions = {}): Masking {
  const { adapters, projects, protect } = scope;
  const custom = mask.map((value) => ({ value, kind: 'custom' }));
  if (!redact) return { secrets: new Secrets({ known: custom, protect }) };
  const { patterns, allow } = loadConfig(host).secrets ?? {};
  const loginFiles = adapters.flatMap(({ store }) =>
    store.extras.flatMap((extra) => (extra.kind === 'login' ? extra.path(host) : [])),
  );
  const known = [...knownSecrets({ env: host.env, projects, loginFiles }), ...custom];
  return { rules: { patterns, allow, protect }, secrets: new Secrets({ known, allow, protect }) };
}

/** For what leaves the machine. A session can have read any agent's login, and any `.env` file of its checkout. */
export async function prepareFullMasking(host: Host, scope: MaskScope, options: MaskOptions): Promise<Masking> {
  if (options.redact === false) return prepareMasking(host, scope, options);
  // A home may be a checkout too, but is far too much to look through.
  const checkouts = new Set(
    scope.projects.flatMap((path) => workTreeOf(path) ?? []).filter((top) => top !== host.home),
  );
  const projects = [...new Set([...scope.projects, ...[...checkouts].flatMap(packageFolders)])];
  const adapters = [...new Set([...scope.adapters, ...(await adaptersOn(host))])];
  return prepareMasking(host, { ...scope, projects, adapters }, options);
}

/** For text that is about to be shown, such as titles. Texts in `clean` are masked, but need no scan. */
export function maskTexts(
  host: Host,
  texts: string[],
  scope: Partial<MaskScope> = {},
  clean?: ReadonlySet<string>,
): string[] {
  if (texts.length === 0) return [];
  const { rules = {}, secrets } = prepareMasking(host, { adapters: [], projects: [], protect: [], ...scope });
  secrets.add(createScanner(rules)(toTextLines(texts.filter((text) => !clean?.has(text))), 'json'));
  const mask = createMasker(secrets.table());
  return editTexts(texts, (lines) => mask(lines, 'json').bytes);
}

const SHOWN_TITLE_LENGTH = 120;
const SHOWN_START = new RegExp(`.{0,${SHOWN_TITLE_LENGTH - 1}}`, 'u');

/** Only a title that is already masked may be cut. */
export function shortTitle(masked: string): string {
  const line = masked.replace(/\s+/g, ' ').trim();
  return line.length <= SHOWN_TITLE_LENGTH ? line : `${SHOWN_START.exec(line)}…`;
}

/** The items with titles that are fit to be shown: short, and without the values of their projects' `.env` or a login. */
export async function withShownTitles<Item extends { title: string; project?: string }>(
  host: Host,
  items: Item[],
): Promise<Item[]> {
  if (items.length === 0) return items;
  const titles = items.map(({ title }) => title);
  const projects = [...new Set(items.flatMap(({ project }) => project ?? []))];
  const masked = maskTexts(host, titles, { adapters: await adaptersOn(host), projects });
  return items.map((item, at) => ({ ...item, title: shortTitle(masked[at]) }));
}

// How a root was spelled, and the same spelling for its target. All strings but a target's path are byte strings.
import { toBytes } from '../base/byte-strings.ts';
import { LONG_PREFIX, MOUNT, URL_START } from './boundaries.ts';
import { COLON, depthOfRun, escapeLiteral, FORWARD, SEPARATOR } from './escapes.ts';
import { encodeUrlSegment, osOfPath, type ParsedPath } from './paths.ts';
import type { Place } from './places.ts';

/** The escape character of a POSIX shell, PowerShell or cmd. */
export type ShellEscape = '\\' | '`' | '^';

export interface Style {
  /** A URL's start or a diff's side, after which a path must begin with a slash. */
  lead: string;
  /** Whether the root is a Windows path, whose form another Windows path can keep. */
  windows: boolean;
  /** Whether a backslash after the root separates names. */
  backslashTail: boolean;
  long: boolean;
  /** What stood before the drive letter in a form such as `/mnt/c`. */
  mount: string | undefined;
  /** The colon after a drive letter, which URLs may encode. */
  colon: string;
  /** A forward slash, as this spelling writes it. */
  slash: string;
  /** The separator, if it was a backslash: a run of them, or `%5C`. */
  backslash: string | undefined;
  percent: boolean;
  /** Undefined when the root has no character that would show it. */
  entities: boolean | undefined;
  shell: ShellEscape | undefined;
}

const PARTS = new RegExp(
  `^(?<lead>${URL_START}|[ab](?=${FORWARD}))?(?<long>${LONG_PREFIX}(?:UNC)?)?` +
    `(?:${FORWARD}?(?<drive>[a-z]${COLON})|(?<extra>${FORWARD}(?=${FORWARD}))?(?:(?<mount>${MOUNT})[a-z](?=${SEPARATOR}))?)`,
  'i',
);
const FIRST_SEPARATOR = new RegExp(SEPARATOR, 'i');
const AFTER_SERVER = new RegExp(`^${SEPARATOR}{0,4}[^\\\\/%]+`, 'i');
const IS_FORWARD = new RegExp(`^${FORWARD}$`, 'i');
const PERCENT_CODE = /%[0-9a-f]{2}/i;
const ENTITY = /&(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-f]+);/i;

export function styleOf(spelling: string, place: Place, json: boolean): Style {
  const parts = PARTS.exec(spelling) as RegExpExecArray;
  const { lead = '', long, drive, extra = '', mount } = parts.groups as Record<string, string | undefined>;
  const server = place.volume === 'unc' || (place.volume === 'posix' && /wsl(?:\$|%24|\.localhost)/i.test(spelling));
  const rest = spelling.slice(lead.length + (long?.length ?? 0));
  const body = drive ? spelling.slice(parts[0].length) : server ? rest.replace(AFTER_SERVER, '') : rest;
  const separator = FIRST_SEPARATOR.exec(body)?.[0] ?? '/';
  const forward = IS_FORWARD.test(separator);
  const depth = Math.max(depthOfRun(separator.length), +json);
  const shows = (pattern: RegExp): boolean => pattern.test(spelling) && !pattern.test(place.written);
  const encodingUrl = /^(?!sqlite|duckdb|unix|webpack)[^/]{4,}\//i.test(lead) && !/[ \x80-\xff]/.test(spelling);
  return {
    lead: server ? lead : lead + (lead && place.volume !== 'posix' ? '' : extra),
    windows: osOfPath(place.written) === 'windows' && (place.volume !== 'posix' || server),
    backslashTail: drive !== undefined || server || (place.volume === 'drive' && !forward),
    long: long !== undefined,
    mount: place.volume === 'drive' ? mount : undefined,
    colon: drive?.slice(1) ?? (separator[0] === '%' ? '%3A' : ':'),
    slash: forward ? separator : separator[0] === '%' ? '%2F' : '/',
    backslash: forward ? undefined : separator[0] === '%' ? separator : '\\'.repeat(1 << depth),
    percent: encodingUrl || shows(PERCENT_CODE),
    entities: shows(ENTITY) || (/[&<>]/.test(place.written) ? false : undefined),
    shell: shows(/`[ ()&]/) ? '`' : shows(/\^[ ()&]/) ? '^' : forward && shows(/\\[ ()&$;]/) ? '\\' : undefined,
  };
}

/** What the text around one token adds to its style. */
export interface Surroundings {
  /** The quotes of the escaping strings around it, outermost first. */
  layers: string;
  entities: boolean;
  shell: ShellEscape | undefined;
}

const SHELL_SPECIAL: Record<ShellEscape, RegExp> = {
  '\\': /[ !"#$&'()*;<>?[\\\]`{|}]/g,
  '`': /[ "$&'(),;<>`{|}]/g,
  '^': /[ "&(),;<=>^|]/g,
};
const XML_NAMES: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": 'apos' };

export function isWindowsPath(target: ParsedPath): boolean {
  return target.start.endsWith('\\');
}

/** Whether a target reads the same in all surroundings. */
export function needsNoEscape(target: ParsedPath): boolean {
  return target.segments.every((name) => /^[\w%+,.=@~\x80-\uffff-]+$/.test(name));
}

/** Whether the target is written with backslashes. */
export function takesBackslashes(target: ParsedPath, style: Style): boolean {
  return isWindowsPath(target) && (style.windows ? style.backslash !== undefined : style.lead === '');
}

export function separatorFor(target: ParsedPath, style: Style, { layers, shell }: Surroundings): string {
  // A shell that reads `\ ` as a space would swallow backslashes, and Windows takes either separator.
  if (!takesBackslashes(target, style) || shell === '\\') return style.slash;
  return style.backslash ?? (style.slash[0] === '%' ? '%5C' : '\\'.repeat(2 ** layers.length));
}

export function spellName(name: string, style: Style, { layers, entities, shell }: Surroundings): string {
  let text = name;
  if (style.percent)
    text = style.slash[0] === '%' ? encodeURIComponent(Buffer.from(text).toString()) : encodeUrlSegment(text);
  if (entities) text = text.replace(style.entities ? /[&<>"']/g : /[&<>]/g, (sign) => `&${XML_NAMES[sign]};`);
  if (shell) text = text.replace(SHELL_SPECIAL[shell], `${shell}$&`);
  return toBytes([...layers].reduceRight(escapeLiteral, text));
}

/** The target without a trailing separator, so `/` is empty and `D:\` is `D:`. */
export function spellTarget(target: ParsedPath, style: Style, surroundings: Surroundings): string {
  const separator = separatorFor(target, style, surroundings);
  const body = target.segments.map((name) => separator + spellName(name, style, surroundings)).join('');
  const { lead, slash, colon } = style;
  const fileUrl = /^file/i.test(style.lead);
  if (!isWindowsPath(target)) return lead + body;
  const long = style.windows && style.long && !lead ? `${separator}${separator}?${separator}` : '';
  if (target.start === '\\\\') {
    if (fileUrl) return `file${slash[0] === '%' ? '%3A' : ':'}${slash}${body}`;
    return lead + (long ? `${long}UNC` : separator) + body;
  }
  const letter = target.start[0];
  if (style.windows && style.mount !== undefined) return lead + style.mount + letter.toLowerCase() + body;
  const start = lead.replace(new RegExp(`(?<=${FORWARD}{2})${FORWARD}$`, 'i'), '');
  // VS Code, which encodes the colon of a file URL, compares drive letters in lower case.
  return `${start && start + slash}${long}${fileUrl && colon !== ':' ? letter.toLowerCase() : letter}${colon}${body}`;
}

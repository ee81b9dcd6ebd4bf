import { backslashesBefore } from '../base/byte-strings.ts';
import { BatonError } from '../base/errors.ts';
import { MAX_RECORD_BYTES, MIB } from '../base/limits.ts';
import { depthOfRun, fitsJsonString, matchesAt } from './escapes.ts';
import { lineNeutraliser } from './neutralise.ts';
import { cleanPath, joinPath, osOfPath, type ParsedPath, parsePath, samePath, tailOf } from './paths.ts';
import { isVolumeTop, type Place, placeOf, type Root, spellingsOf } from './places.ts';
import { Quoting } from './quoting.ts';
import { inSlices, type LineRewriter, type Rewriter, remember } from './rewriter.ts';
import {
  isWindowsPath,
  needsNoEscape,
  type Style,
  type Surroundings,
  separatorFor,
  spellName,
  spellTarget,
  styleOf,
  takesBackslashes,
} from './style.ts';
import { Tail } from './tail.ts';
import { MARKER, nextToken, parseToken, spellingOf, tokenAt } from './tokens.ts';

/** Replaces the tokens of `roots[i]` with `targets[i]`, or with what `maps` make of the sender's path. */
export function createLocaliser(
  roots: readonly Root[],
  targets: readonly Root[],
  maps: readonly PathMap[] = [],
): Rewriter {
  return inSlices((json) => {
    const mapped = applyMaps(roots, targets, maps);
    const localise = lineLocaliser(mapped.roots, mapped.targets, json);
    if (mapped.roots.length === roots.length) return localise;
    // The sender made no tokens for the added roots, so its text is restored and searched again.
    const restore = lineLocaliser(roots, roots, json);
    const neutralise = lineNeutraliser(mapped.roots, json);
    return (text, ...size) => localise(neutralise(restore(text, ...size), ...size), ...size);
  });
}

function lineLocaliser(roots: readonly Root[], targets: readonly Root[], json: boolean): LineRewriter {
  const localiser = new Localiser(roots, targets, json);
  return (text, written, inputBytes) => {
    const allowed = Math.min(MIB + MAX_GROWTH * inputBytes, 1.5 * MAX_RECORD_BYTES);
    return localiser.rewrite(text, allowed - written);
  };
}

const MAX_GROWTH = 64;
const MAX_DEPTH = 16;
const MAX_SPELLING = 16 * MIB;

/** A root that changes, in one of its spellings. */
interface Move {
  place: Place;
  style: Style;
  target: ParsedPath;
  /** Whether the target needs no escape in any surroundings. */
  plain: boolean;
  /** Whether the separators of a tail change too. */
  converts: boolean;
  /** The target in each of the surroundings met so far. */
  spellings: Map<string, string>;
}

/** What one token becomes: `text`, or where that depends on its surroundings, a `move`. */
interface Replacement {
  text: string;
  move: Move | undefined;
  /** Whether it can stand in another path's tail. */
  inTail: boolean;
}

const IN_ELEMENT =
  /(?<=<[\w:.-]{1,60}(?: [^<>\n]{0,200})?>)[^<>\n]{0,4096}<\\*\/|(?<=<[\w:.-]{1,60} [^<>\n]{0,200}=\\*["'])/y;
const NAME_FOLLOWS = /[\w.$({[@~%\x80-\xff-]/y;

function forged(): BatonError {
  return new BatonError('The bundle holds a path token that baton did not write. Ask the sender to pack it again.');
}

function oversized(): BatonError {
  return new BatonError('The paths in the bundle would grow far beyond its size. Ask the sender to pack it again.');
}

class Localiser {
  readonly #roots: readonly Root[];
  readonly #targets: readonly Root[];
  readonly #json: boolean;
  readonly #replacements = new Map<string, Replacement>();

  constructor(roots: readonly Root[], targets: readonly Root[], json: boolean) {
    this.#roots = roots;
    this.#targets = targets;
    this.#json = json;
  }

  rewrite(text: string, allowed: number): string {
    const quoting = new Quoting(text, this.#json);
    let output = '';
    let done = 0;
    // A tail that ran up to the next token, and the separator that it takes.
    let open: Tail | undefined;
    let separator = '';
    for (let at = nextToken(text, 0); at < text.length; ) {
      const token = tokenAt(text, at);
      const end = at + token.length;
      const { text: fixed, move, inTail } = this.#replacementFor(token);
      if (!inTail && this.#json && backslashesBefore(text, at) % 2 === 1) throw forged();
      const next = nextToken(text, end);
      output += text.slice(done, at);
      done = end;
      let tail = inTail && open?.end === at ? open : undefined;
      if (move) {
        const layers = this.#layersAt(at, move.style, quoting);
        tail = new Tail(text, at, move.style, layers.length, quoting);
        const below = isVolumeTop(move.place) && matchesAt(NAME_FOLLOWS, text, end);
        tail.read(end, next, below);
        const surroundings = surroundingsOf(text, at, move, layers, tail);
        separator = separatorFor(move.target, move.style, surroundings);
        output += spell(move, surroundings);
        if (below || (move.target.segments.length === 0 && tail.end === end)) output += separator;
        if (!move.converts) tail = undefined;
      } else {
        output += fixed;
        tail?.read(end, next, true);
      }
      for (let i = 0; tail && i < tail.separators.length; i += 2) {
        output += text.slice(done, tail.separators[i]) + separator;
        done = tail.separators[i + 1];
        if (output.length > allowed) throw oversized();
      }
      if (output.length > allowed) throw oversized();
      open = tail;
      at = next;
    }
    return output + text.slice(done);
  }

  /** The spelling of a root shows its depth better than the text around it does. */
  #layersAt(at: number, { backslash, slash }: Style, quoting: Quoting): string {
    const layers = quoting.layersAt(at);
    const exact = backslash?.[0] === '\\' ? depthOfRun(backslash.length) : undefined;
    const shown = slash[0] === '\\' ? depthOfRun(slash.lastIndexOf('\\') + 1) + 1 : 0;
    const depth = Math.max(exact ?? Math.max(layers.length, shown), +this.#json);
    if (depth > MAX_DEPTH) throw oversized();
    return layers.slice(0, depth).padEnd(depth, '"');
  }

  #replacementFor(token: string): Replacement {
    const known = this.#replacements.get(token);
    if (known) return known;
    const replacement = this.#resolve(token);
    return remember(this.#replacements, token, replacement, replacement.text.length);
  }

  #resolve(token: string): Replacement {
    const { id, alias, pattern } = parseToken(token);
    if (id === undefined) return { text: MARKER, move: undefined, inTail: true };
    const [root, to] = [this.#roots[+id], this.#targets[+id]];
    if (!root || !to || alias >= spellingsOf(root).length) throw forged();
    const place = placeOf(root, +id, alias);
    const spelling = spellingOf(place, pattern, this.#json);
    if (spelling === '' || (this.#json && !fitsJsonString(spelling))) throw forged();
    const [from, written] = [spellingsOf(root)[0], spellingsOf(to)[0]];
    const inTail = place.volume === 'name';
    if (inTail ? from === written : cleanPath(from) === cleanPath(written)) {
      return { text: spelling, move: undefined, inTail };
    }
    const style = styleOf(spelling, place, this.#json);
    const bare = { layers: this.#json ? '"' : '', entities: false, shell: undefined };
    if (inTail) return { text: spellName(written, style, bare), move: undefined, inTail };
    const target = parsePath(written);
    const backslashes = takesBackslashes(target, style);
    const converts = isWindowsPath(target) ? !style.windows : style.backslashTail;
    const move = { place, style, target, plain: needsNoEscape(target), converts, spellings: new Map() };
    const varies = converts || (backslashes && !style.backslash) || isVolumeTop(place) || target.segments.length === 0;
    return varies || !move.plain ? { text: '', move, inTail } : { text: spell(move, bare), move: undefined, inTail };
  }
}

function surroundingsOf(text: string, at: number, { style, plain }: Move, layers: string, tail: Tail): Surroundings {
  const entities = style.entities ?? (!plain && matchesAt(IN_ELEMENT, text, at));
  return { layers, entities, shell: tail.shell ? '\\' : plain ? undefined : style.shell };
}

function spell({ target, style, spellings }: Move, surroundings: Surroundings): string {
  const key =
    surroundings.layers + (surroundings.entities ? '&' : '') + (surroundings.shell ? ` ${surroundings.shell}` : '');
  const known = spellings.get(key);
  if (known !== undefined) return known;
  const longest = Math.max(2 ** surroundings.layers.length, style.slash.length, style.backslash?.length ?? 0);
  if (target.segments.join('/').length * longest > MAX_SPELLING) throw oversized();
  const spelled = spellTarget(target, style, surroundings);
  return remember(spellings, key, spelled, spelled.length);
}

/** A `--map OLD=NEW` rule. `from` is one of the sender's paths. */
export interface PathMap {
  from: string;
  to: Root;
}

/**
 * Folds the rules into a list of roots and targets. Roots keep their ids and follow the longest rule at or above them;
 * a rule that names no root becomes one.
 */
function applyMaps(
  roots: readonly Root[],
  targets: readonly Root[],
  maps: readonly PathMap[],
): { roots: readonly Root[]; targets: readonly Root[] } {
  if (maps.length === 0) return { roots, targets };
  const rules = maps.toSorted((a, b) => parsePath(b.from).segments.length - parsePath(a.from).segments.length);
  const folders = roots.filter((root) => 'path' in root);
  const added = rules.filter(({ from }) => !folders.some((root) => samePath(root.path, from, root.os)));
  const senderOs = folders[0]?.os;
  return {
    roots: [...roots, ...added.map(({ from }) => ({ path: from, os: osOfPath(from, senderOs) }))],
    targets: [...roots.map((root, i) => mappedTarget(root, rules) ?? targets[i]), ...added.map(({ to }) => to)],
  };
}

function mappedTarget(root: Root, rules: PathMap[]): Root | undefined {
  if ('name' in root) return undefined;
  for (const { from, to } of rules) {
    const tail = tailOf(root.path, from, root.os);
    if (tail && 'path' in to) return { path: joinPath(to.path, tail), os: to.os };
  }
  return undefined;
}

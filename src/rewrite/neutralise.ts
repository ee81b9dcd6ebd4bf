import { backslashesBefore } from '../base/byte-strings.ts';
import { endsName, startOfPath, startsBase64, startsWord } from './boundaries.ts';
import { isDistinctName, searchesFor } from './candidates.ts';
import { fitsJsonString, matchesAt, SEPARATOR, SLASH } from './escapes.ts';
import { foldName, isAbsolutePath } from './paths.ts';
import { isVolumeTop, type Place, placeOf, type Root, spellingsOf } from './places.ts';
import { Quoting } from './quoting.ts';
import { inSlices, type LineRewriter, type Rewriter, remember } from './rewriter.ts';
import { isShort, namesFolder } from './short-roots.ts';
import { ESCAPED_MARKER, MARKER, tokenFor } from './tokens.ts';
import { Trie } from './trie.ts';
import { type WornForm, wornForms } from './worn.ts';

/**
 * Replaces every spelling of the roots with a token. The longest root wins, and of two equal ones the first.
 * A home comes after a project that is the same folder, and still keeps its hidden files, such as `.claude.json`.
 */
export function createNeutraliser(roots: readonly Root[]): Rewriter {
  return inSlices((json) => lineNeutraliser(roots, json));
}

export function lineNeutraliser(roots: readonly Root[], json: boolean): LineRewriter {
  const neutraliser = new Neutraliser(roots, json);
  return (text) => neutraliser.rewrite(text);
}

/** A place, and the token for the spelling in which it was last seen. */
interface Candidate {
  place: Place;
  worn: WornForm | undefined;
  spelling: string;
  token: string | null;
}

const LEADING_SEPARATOR = new RegExp(SEPARATOR, 'iy');
const ELLIPSIS = / ?(?:\.{3}|\xe2\x80\xa6)/y;
const AFTER_NAME = /(?<=[\w.-])(?<!\\[nrt])/y;
const BEFORE_CLOSING_QUOTE = /\\*["']/y;
const AFTER_QUOTE = /(?<="(?:file:\/\/)?)\/\\*"/y;
/** The rest of a name such as `app copy` or `app (2)`, as against words that follow a path in quotes. */
const REST_OF_NAME =
  / (?:- )?[\w(\x80-\xff][^\s"'`/\\]{0,60}(?:(?: [^\s"'`/\\]{1,60})?(?:\\*\/|\\+[^nrt"\\])|\\*["']|<\\*\/)/y;
const REST_OF_FIELD = /(?![:;])[^"\n]/y;
/** A hidden file, unless it is one that projects have. */
const HOME_FILE = /[\\/]+\.(?!env\b|venv\b|git(?:hub|ignore|attributes)?\b)\w/y;

class Neutraliser {
  readonly #json: boolean;
  readonly #trie: Trie<Candidate>;
  readonly #searches: ReturnType<typeof searchesFor>;
  readonly #tokens = new Map<string, string | null>();
  /** The bytes that the last token stands for. */
  #start = 0;
  #end = 0;
  /** The last root that filled a whole JSON string. Most records repeat it, as their working directory. */
  #repeated = { quoted: '', body: 0, token: '' };

  constructor(roots: readonly Root[], json: boolean) {
    this.#json = json;
    this.#trie = new Trie(json);
    // A root's own path goes before any alias that spells the same folder.
    const places = roots
      .flatMap((root, index) => spellingsOf(root).map((_, alias) => placeOf(root, index, alias)))
      .filter(({ volume, written }) => (volume === 'name' ? /[^-]/.test(written) : isAbsolutePath(written)))
      .sort((a, b) => +a.id.includes('.') - +b.id.includes('.'));
    for (const place of places) {
      const candidate = { place, worn: undefined, spelling: '', token: null };
      this.#trie.add(place.body, candidate);
      if (isDistinctName(place)) this.#trie.add(place.written, candidate);
    }
    for (const place of places) {
      for (const worn of wornForms(place)) this.#trie.add(worn.body, { place, worn, spelling: '', token: null });
    }
    const opens = Uint8Array.from({ length: 256 }, (_, byte) => +this.#trie.mayOpenWith(byte));
    this.#searches = searchesFor(places, opens, json);
  }

  rewrite(text: string): string {
    const searches = this.#searches;
    const quoting = new Quoting(text, this.#json);
    const next = searches.map((search) => search(text, 0));
    let output = '';
    let done = 0;
    for (;;) {
      let at = text.length;
      for (let i = 0; i < next.length; i++) if (next[i] < at) at = next[i];
      if (at === text.length) return output + text.slice(done);
      const token = this.#match(text, at, done, quoting);
      if (token) {
        output += text.slice(done, this.#start) + token;
        done = this.#end;
      }
      const from = Math.max(at + 1, done);
      for (let i = 0; i < next.length; i++) if (next[i] < from) next[i] = searches[i](text, from);
    }
  }

  /** The token for the longest root whose body starts at `body` and whose spelling starts no earlier than `floor`. */
  #match(text: string, body: number, floor: number, quoting: Quoting): string | undefined {
    if (text[body] === '{') {
      this.#start = body;
      this.#end = body + MARKER.length;
      return ESCAPED_MARKER;
    }
    const trie = this.#trie;
    const repeated = this.#repeated;
    const quote = body - repeated.body - 1;
    if (repeated.token && quote >= floor && text.slice(quote, quote + repeated.quoted.length) === repeated.quoted) {
      this.#start = quote + 1;
      this.#end = quote + repeated.quoted.length - 1;
      return repeated.token;
    }
    for (let found = trie.walk(text, body) - 1; found >= 0; found--) {
      const end = trie.ends[found];
      const rivals = trie.found[found];
      for (const candidate of rivals.length > 1 && matchesAt(HOME_FILE, text, end) ? homeFirst(rivals) : rivals) {
        const start = startOf(text, body, candidate);
        if (start < floor || !this.#standsWhole(text, start, end, candidate, quoting)) continue;
        const spelling = text.slice(start, end);
        if (spelling !== candidate.spelling) {
          candidate.spelling = spelling;
          candidate.token = this.#tokenOf(candidate, spelling, Math.max(0, body - start), rivals);
        }
        if (!candidate.token) continue;
        this.#start = start;
        this.#end = end;
        const fillsString = this.#json && text[end] === '"' && text[start - 1] === '"';
        if (fillsString && start <= body && !isVolumeTop(candidate.place)) {
          this.#repeated = { quoted: text.slice(start - 1, end + 1), body: body - start, token: candidate.token };
        }
        return candidate.token;
      }
    }
    return undefined;
  }

  #standsWhole(text: string, start: number, end: number, { place, worn }: Candidate, quoting: Quoting): boolean {
    if (this.#json && backslashesBefore(text, start) % 2 === 1) return false;
    if ((place.isPrefix && text[end] === '-') || worn?.kind === 'squashed') return true;
    if (worn?.kind === 'clipped') return matchesAt(ELLIPSIS, text, end);
    if (isVolumeTop(place)) {
      // Every absolute path lies below `/`, and most have nothing to do with the project.
      return (
        place.volume === 'drive' || (matchesAt(AFTER_QUOTE, text, end - 1) && quoting.enclosureAt(start) === 'field')
      );
    }
    const ends = endsName(text, start, end, place);
    if (ends === 'no' || (isShort(place) && !this.#isFolder(text, start, end, place, quoting))) return false;
    if (ends === 'yes') return text.charCodeAt(end) !== SLASH || !startsBase64(text, start);
    if (text[end] === text[start - 1] && matchesAt(BEFORE_CLOSING_QUOTE, text, end)) return true;
    const enclosure = quoting.enclosureAt(start);
    return enclosure === 'free' || !matchesAt(enclosure === 'field' ? REST_OF_FIELD : REST_OF_NAME, text, end);
  }

  #isFolder(text: string, start: number, end: number, place: Place, quoting: Quoting): boolean {
    const opensString = quoting.startsRecordString(start);
    return (opensString && quoting.enclosureAt(start) === 'field') || namesFolder(text, start, end, place, opensString);
  }

  /** Null when the root's own system would take the spelling for another folder. */
  #tokenOf({ place, worn }: Candidate, spelling: string, body: number, rivals: Candidate[]): string | null {
    const key = `${place.id} ${spelling}`;
    const known = this.#tokens.get(key);
    if (known !== undefined) return known;
    const yields = spelling !== place.written && rivals.some((rival) => isNamed(rival.place, spelling));
    const named = worn ? { ...place, body: worn.body } : place;
    const fits = !yields && spells(named, spelling, body, this.#json) && (!this.#json || fitsJsonString(spelling));
    return remember(this.#tokens, key, fits ? tokenFor(place, spelling, this.#json) : null);
  }
}

function homeFirst(rivals: Candidate[]): Candidate[] {
  const [first] = rivals;
  return [rivals.findLast(({ place }) => place.written === first.place.written) ?? first, ...rivals];
}

function isNamed(place: Place, spelling: string): boolean {
  return place.volume === 'name' && place.written === spelling;
}

function startOf(text: string, body: number, { place, worn }: Candidate): number {
  if (worn?.kind === 'rootless') return startsWord(text, body) ? body : -1;
  return place.volume === 'name' ? startOfName(text, body) : startOfPath(text, body, place);
}

function startOfName(text: string, body: number): number {
  if (matchesAt(LEADING_SEPARATOR, text, body)) return LEADING_SEPARATOR.lastIndex;
  return matchesAt(AFTER_NAME, text, body) ? -1 : body;
}

function spells(place: Place, spelling: string, body: number, json: boolean): boolean {
  const expected = place.volume === 'name' ? place.written : place.body;
  const trie = new Trie<Place>(json);
  trie.add(expected, place);
  const codes: number[] = [];
  trie.walk(spelling, body, codes);
  const read = codes.map((code) => String.fromCodePoint(code)).join('');
  const takesBackslashes = place.volume !== 'posix' || /wsl/i.test(spelling.slice(0, body));
  return foldName(takesBackslashes ? read.replaceAll('\\', '/') : read, place.os) === foldName(expected, place.os);
}

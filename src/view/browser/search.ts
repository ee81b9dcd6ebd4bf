import { all, byId, entryAt, isBefore, isInSight, reveal, stepped } from './dom.ts';

interface Block {
  element: HTMLElement;
  text: string;
}

interface Match {
  element: HTMLElement;
  start: number;
  end: number;
}

const MOST_MATCHES = 10_000;
/** Only this many on either side of the current match are highlighted. */
const HIGHLIGHTED = 100;
const TYPING_MS = 150;

const input = byId<HTMLInputElement>('search');
let blocks: Block[] | undefined;
let matches: Match[] = [];
let current = -1;
let shown: Range | undefined;
let searched = '';
let typing = 0;

input.addEventListener('input', () => {
  clearTimeout(typing);
  typing = setTimeout(() => input.value !== searched && stepMatch(1), TYPING_MS);
});
input.addEventListener('keydown', ({ key, shiftKey }) => {
  if (key === 'Enter') stepMatch(shiftKey ? -1 : 1);
});

export function stepMatch(step: number): void {
  // A reader who has scrolled away from the last match means the one that is next from there.
  if (input.value !== searched || !shown || !isInSight(shown)) {
    searched = input.value;
    const { before, after } = searched.trim() === '' ? { before: [], after: [] } : find(searched.trim());
    matches = before.concat(after);
    current = step > 0 ? before.length - 1 : before.length;
  }
  const { length } = matches;
  const count = byId('match-count');
  CSS.highlights?.clear();
  shown = undefined;
  if (length === 0) {
    count.textContent = searched.trim() === '' ? '' : 'No match';
    return;
  }
  current = stepped(current, step, length);
  count.textContent = `${current + 1} of ${length}${length >= MOST_MATCHES ? '+' : ''}`;
  shown = rangeOf(matches[current]);
  const nearby = matches.slice(Math.max(0, current - HIGHLIGHTED), current + HIGHLIGHTED);
  CSS.highlights?.set('match', new Highlight(...nearby.map(rangeOf))).set('current', new Highlight(shown));
  reveal(shown);
}

/** The matches on either side of the top of the window. Folded text is searched too. */
function find(text: string): { before: Match[]; after: Match[] } {
  blocks ??= all('.text:not(.text .text), .tool > summary > b, .change > summary > .gist').map((element) => ({
    element,
    text: element.textContent,
  }));
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replace(/\s+/g, '\\s+'), 'giu');
  const top = byId('toolbar').offsetHeight;
  const reading = entryAt(top + 1);
  const first = reading ? blocks.findLastIndex(({ element }) => isBefore(element, reading)) + 1 : 0;
  const onward = matchesIn(blocks.slice(first), pattern);
  const isAbove = (match: Match): boolean =>
    reading?.contains(match.element) === true &&
    (!match.element.checkVisibility()
      ? reading.getBoundingClientRect().top < 0
      : rangeOf(match).getBoundingClientRect().bottom <= top);
  const passed = onward.findIndex((match) => !isAbove(match));
  const after = passed < 0 ? [] : onward.splice(passed);
  return { before: matchesIn(blocks.slice(0, first), pattern).concat(onward), after };
}

function matchesIn(some: Block[], pattern: RegExp): Match[] {
  const found: Match[] = [];
  for (const { element, text } of some) {
    if (text.search(pattern) < 0 || isOtherForm(element, pattern)) continue;
    for (const { index, 0: matched } of text.matchAll(pattern)) {
      if (found.push({ element, start: index, end: index + matched.length }) === MOST_MATCHES) return found;
    }
  }
  return found;
}

/** A reply is there formatted and raw. The form that is hidden counts only if the other has no match. */
function isOtherForm(element: Element, pattern: RegExp): boolean {
  const reply = element.closest('article.assistant');
  const form = reply?.querySelector(reply.querySelector('[aria-pressed="true"]') ? '.raw' : '.formatted');
  return Boolean(form && !form.contains(element) && form.textContent.search(pattern) >= 0);
}

/** A match may run across the elements of rendered Markdown. */
function rangeOf({ element, start, end }: Match): Range {
  const range = new Range();
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let offset = 0; offset < end && walker.nextNode(); ) {
    const node = walker.currentNode as Text;
    if (offset <= start) range.setStart(node, Math.min(node.length, start - offset));
    range.setEnd(node, Math.min(node.length, end - offset));
    offset += node.length;
  }
  return range;
}

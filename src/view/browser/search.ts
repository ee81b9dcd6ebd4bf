import { all, byId, reveal, stepped } from './dom.ts';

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
  if (input.value !== searched) {
    searched = input.value;
    matches = searched.trim() === '' ? [] : find(searched.trim());
    current = -1;
  }
  const { length } = matches;
  const count = byId('match-count');
  CSS.highlights?.clear();
  if (length === 0) {
    count.textContent = searched.trim() === '' ? '' : 'No match';
    return;
  }
  current = stepped(current, step, length);
  count.textContent = `${current + 1} of ${length}${length === MOST_MATCHES ? '+' : ''}`;
  const range = rangeOf(matches[current]);
  const nearby = matches.slice(Math.max(0, current - HIGHLIGHTED), current + HIGHLIGHTED);
  CSS.highlights?.set('match', new Highlight(...nearby.map(rangeOf))).set('current', new Highlight(range));
  reveal(range);
}

/** Folded text is searched too. */
function find(text: string): Match[] {
  blocks ??= all('.text:not(.text .text), .tool > summary > b').map((element) => ({
    element,
    text: element.textContent,
  }));
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replace(/\s+/g, '\\s+'), 'giu');
  const found: Match[] = [];
  for (const { element, text } of blocks) {
    for (const { index, 0: matched } of text.matchAll(pattern)) {
      if (found.push({ element, start: index, end: index + matched.length }) === MOST_MATCHES) return found;
    }
  }
  return found;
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

import { all, byId, reveal } from './dom.ts';

const LABEL_LENGTH = 90;
/** Room for the name of the speaker, between the toolbar and the prompt. */
const MARGIN = 44;
const FOLLOW_MS = 80;

const stops = all('.session > h2, .session > .stretch > article.user');
const links = stops.map((stop, index) => {
  const link = document.createElement('button');
  link.textContent = stop.textContent.slice(0, LABEL_LENGTH);
  link.className = stop.localName;
  // The keys j and k lead to the same places, without a thousand presses of Tab.
  link.tabIndex = -1;
  link.addEventListener('click', () => goTo(index));
  byId('outline').append(link);
  return link;
});
let current = -1;

function mark(index: number): void {
  links[current]?.removeAttribute('aria-current');
  current = index;
  links[current].setAttribute('aria-current', 'true');
  const outline = byId('outline');
  outline.scrollTop = links[current].offsetTop - outline.clientHeight / 2;
}

function goTo(index: number): void {
  mark(index);
  stops[index].focus({ preventScroll: true });
  reveal(stops[index], byId('toolbar').offsetHeight + MARGIN);
}

export function stepPrompt(step: number): void {
  if (stops[current + step]) goTo(current + step);
}

function isInSight(stop: Element): boolean {
  const { top } = stop.getBoundingClientRect();
  return top >= 0 && top < innerHeight;
}

/** Goes by the order in the document, since measuring each stop would lay out the whole page. */
function follow(): void {
  if (document.activeElement === stops[current] && isInSight(stops[current])) return;
  const { left, width } = byId('summary').getBoundingClientRect();
  // A point may fall between two entries.
  const reading = [0.33, 0.3, 0.27, 0.24]
    .map((share) => document.elementFromPoint(left + width / 2, innerHeight * share)?.closest('.stretch > *'))
    .find(Boolean);
  if (!reading) return;
  const index = stops.findLastIndex(
    (stop) => stop === reading || stop.compareDocumentPosition(reading) & Node.DOCUMENT_POSITION_FOLLOWING,
  );
  if (index >= 0) mark(index);
}

let following = 0;
addEventListener('scroll', () => {
  clearTimeout(following);
  following = setTimeout(follow, FOLLOW_MS);
});

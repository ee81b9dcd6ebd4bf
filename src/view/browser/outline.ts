import { all, byId, entryAt, isBefore, isInSight, reveal } from './dom.ts';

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

/** On a narrow screen the outline lies over the page, and only when it is asked for. */
export function showOutline(isShown = byId('jump').getAttribute('aria-expanded') !== 'true'): void {
  byId('jump').setAttribute('aria-expanded', String(isShown));
  if (isShown && current >= 0) mark(current);
}

function goTo(index: number): void {
  showOutline(false);
  mark(index);
  stops[index].focus({ preventScroll: true });
  reveal(stops[index], byId('toolbar').offsetHeight + MARGIN);
}

export function stepPrompt(step: number): void {
  if (stops[current + step]) goTo(current + step);
}

function follow(): void {
  if (document.activeElement === stops[current] && isInSight(stops[current])) return;
  const reading = entryAt(innerHeight * 0.3);
  if (!reading) return;
  const index = stops.findLastIndex((stop) => stop === reading || isBefore(stop, reading));
  if (index >= 0) mark(index);
}

let following = 0;
addEventListener('scroll', () => {
  clearTimeout(following);
  following = setTimeout(follow, FOLLOW_MS);
});

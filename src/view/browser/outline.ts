import { all, byId, reveal } from './dom.ts';

const LABEL_LENGTH = 90;
/** Room for the name of the speaker, between the toolbar and the prompt. */
const MARGIN = 44;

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

// The outline follows the reader, but leaves a stop that was just asked for.
const observer = new IntersectionObserver(
  (changes) => {
    const reached = changes.findLast(({ isIntersecting }) => isIntersecting);
    const isChosen = document.activeElement === stops[current] && isInSight(stops[current]);
    if (reached && !isChosen) mark(stops.indexOf(reached.target as HTMLElement));
  },
  { rootMargin: '0px 0px -70% 0px' },
);
for (const stop of stops) observer.observe(stop);

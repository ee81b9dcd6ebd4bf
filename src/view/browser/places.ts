// Leads from the summary's secrets and files to where they stand.
import { all, byId, isBefore, reveal, stepped } from './dom.ts';

/** More links than these are behind one that steps through the rest. */
const MOST_LINKS = 8;

const masks = all('.session mark:not(.raw mark), #summary .value mark');
const turns = all('[data-turn]');
const sessions = all('.session:has(> .facts)');
let current = -1;

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

function countMasks(): void {
  const secrets = counted(
    new Set(all('[data-leads-to^="[REDACTED:"]').map(({ dataset }) => dataset.leadsTo)).size,
    'secret',
  );
  const places = `${current < 0 ? '' : `${current + 1} of `}${counted(masks.length, 'place')}`;
  byId('mask-count').textContent = masks.length === 0 ? 'No masks' : `${secrets}, ${places}`;
}

function goTo(place: HTMLElement): void {
  masks[current]?.classList.remove('current');
  current = masks.indexOf(place);
  masks[current]?.classList.add('current');
  countMasks();
  reveal(place);
}

export function stepMask(step: number): void {
  if (masks.length > 0) goTo(masks[stepped(current, step, masks.length)]);
}

/** Such as `turn 2`, for a place in a conversation. */
function labelOf(place: HTMLElement): string {
  if (!place.closest('.session > .stretch')) return place.closest('#summary') ? 'above' : 'at the end';
  let [low, high] = [0, turns.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(turns[middle], place)) low = middle + 1;
    else high = middle;
  }
  const turn = turns[low - 1];
  const session = place.closest('.session') as HTMLElement;
  const where = turn?.closest('.session') === session ? `turn ${turn.dataset.turn}` : 'at the start';
  return sessions.length > 1 ? `session ${sessions.indexOf(session) + 1}, ${where}` : where;
}

function link(label: string, places: HTMLElement[]): HTMLElement {
  const button = Object.assign(document.createElement('button'), { type: 'button', textContent: label });
  let next = 0;
  button.addEventListener('click', () => goTo(places[next++ % places.length]));
  return button;
}

const placesOf = new Map<string, HTMLElement[]>();
for (const place of [...masks, ...all('[data-place]')]) {
  const name = place.dataset.place ?? place.textContent;
  if (!placesOf.get(name)?.push(place)) placesOf.set(name, [place]);
}
for (const item of all('[data-leads-to]')) {
  const places = placesOf.get(item.dataset.leadsTo ?? '') ?? [];
  const labels = places.slice(0, MOST_LINKS).map(labelOf);
  item.append(...labels.map((label, index) => link(label === labels[index - 1] ? 'again' : label, [places[index]])));
  if (places.length > MOST_LINKS) item.append(link(`${places.length - MOST_LINKS} more`, places.slice(MOST_LINKS)));
}

for (const id of ['next-mask', 'previous-mask']) byId<HTMLButtonElement>(id).disabled = masks.length === 0;
countMasks();

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function all(selector: string): HTMLElement[] {
  return [...document.querySelectorAll<HTMLElement>(selector)];
}

/** Stretches are laid out as they come into sight, which moves the target for a few frames. */
const SETTLING_FRAMES = 4;
let settling = 0;
let settlingOn: HTMLElement | Range | undefined;

/** Unfolds whatever hides the target, and scrolls until it is `top` pixels down the window. */
export function reveal(target: HTMLElement | Range, top = innerHeight / 3): void {
  const element = target instanceof Range ? (target.startContainer.parentElement as HTMLElement) : target;
  for (let fold = element.closest('details'); fold; fold = fold.parentElement?.closest('details') ?? null)
    fold.open = true;
  const reply = element.closest('.assistant');
  if (reply && reply !== element) showRaw(reply, element.closest('.raw') !== null);
  element.scrollIntoView();
  cancelAnimationFrame(settling);
  const settle = (frames: number): void => {
    scrollBy(0, target.getBoundingClientRect().top - top);
    settlingOn = frames > 0 ? target : undefined;
    if (frames > 0) settling = requestAnimationFrame(() => settle(frames - 1));
  };
  settle(SETTLING_FRAMES);
}

export function showRaw(reply: Element, isRaw: boolean): void {
  reply.querySelector('.show-raw')?.setAttribute('aria-pressed', String(isRaw));
}

export function isInSight(target: HTMLElement | Range): boolean {
  const { top, bottom } = target.getBoundingClientRect();
  return target === settlingOn || (bottom > byId('toolbar').offsetHeight && top < innerHeight);
}

/** The entry that is this far down the window, or the first one below that. A point may fall between two. */
export function entryAt(top: number): Element | undefined {
  const { left, width } = byId('summary').getBoundingClientRect();
  for (let y = top; y < innerHeight; y += 12) {
    const entry = document
      .elementsFromPoint(left + width / 2, y)
      .map((element) => element.closest('.stretch > *, .session > :not(.stretch), #summary'))
      .find(Boolean);
    if (entry) return entry;
  }
  return undefined;
}

/** Goes by the order in the document, since measuring would lay out the whole page. A container comes before its content. */
export function isBefore(element: Element, other: Element): boolean {
  return Boolean(element.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING);
}

/** The index after a step through `count` things, round and round. -1 is before the first step. */
export function stepped(index: number, step: number, count: number): number {
  return index < 0 && step < 0 ? count - 1 : (index + step + count) % count;
}

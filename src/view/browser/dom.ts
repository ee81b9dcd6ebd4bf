export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function all(selector: string): HTMLElement[] {
  return [...document.querySelectorAll<HTMLElement>(selector)];
}

/** Stretches are laid out as they come into sight, which moves the target for a few frames. */
const SETTLING_FRAMES = 4;
let settling = 0;

/** Unfolds whatever hides the target, and scrolls until it is `top` pixels down the window. */
export function reveal(target: HTMLElement | Range, top = innerHeight / 3): void {
  const element = target instanceof Range ? (target.startContainer.parentElement as HTMLElement) : target;
  for (let fold = element.closest('details'); fold; fold = fold.parentElement?.closest('details') ?? null)
    fold.open = true;
  element.scrollIntoView();
  cancelAnimationFrame(settling);
  const settle = (frames: number): void => {
    scrollBy(0, target.getBoundingClientRect().top - top);
    if (frames > 0) settling = requestAnimationFrame(() => settle(frames - 1));
  };
  settle(SETTLING_FRAMES);
}

/** The index after a step through `count` things, round and round. -1 is before the first step. */
export function stepped(index: number, step: number, count: number): number {
  return index < 0 && step < 0 ? count - 1 : (index + step + count) % count;
}

// The only script that the page may run. It never makes markup out of text.
import { all, byId, showRaw } from './dom.ts';
import { showOutline, stepPrompt } from './outline.ts';
import { stepMask } from './places.ts';
import { stepMatch } from './search.ts';

/** Returns whether it is now pressed. */
function press(button: Element): boolean {
  const isPressed = button.getAttribute('aria-pressed') !== 'true';
  button.setAttribute('aria-pressed', String(isPressed));
  return isPressed;
}

function toggleFolds(): void {
  const unfolds = press(byId('unfold'));
  for (const fold of all('details')) fold.toggleAttribute('open', unfolds);
}

function toggleRaw(): void {
  const isRaw = press(byId('raw'));
  for (const reply of all('article.assistant')) showRaw(reply, isRaw);
}

function toggleTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
}

const search = byId<HTMLInputElement>('search');
const COMMANDS: { key: string; button?: string; run(): void }[] = [
  { key: '/', run: () => search.select() },
  { key: 'n', button: 'next-match', run: () => stepMatch(1) },
  { key: 'N', button: 'previous-match', run: () => stepMatch(-1) },
  { key: 'm', button: 'next-mask', run: () => stepMask(1) },
  { key: 'M', button: 'previous-mask', run: () => stepMask(-1) },
  { key: 'j', run: () => stepPrompt(1) },
  { key: 'k', run: () => stepPrompt(-1) },
  { key: 'o', button: 'jump', run: () => showOutline() },
  { key: 'r', button: 'raw', run: toggleRaw },
  { key: 'e', button: 'unfold', run: toggleFolds },
  { key: 't', button: 'theme', run: toggleTheme },
];

for (const { button, run } of COMMANDS) if (button) byId(button).addEventListener('click', run);

document.addEventListener('keydown', (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const command = COMMANDS.find(({ key }) => key === event.key);
  if (event.target === search ? event.key !== 'Escape' : !command) return;
  event.preventDefault();
  search.blur();
  if (event.key === '/') search.focus();
  command?.run();
});

document.addEventListener('click', ({ target }) => {
  const clicked = target as Element;
  clicked.closest('.picture')?.classList.toggle('large');
  if (clicked.matches('.show-raw')) press(clicked);
  if (!clicked.closest('#jump')) showOutline(false);
});

// On a narrow screen the toolbar takes more than one row.
new ResizeObserver(() => {
  document.documentElement.style.setProperty('--toolbar-height', `${byId('toolbar').offsetHeight}px`);
}).observe(byId('toolbar'));
document.documentElement.classList.add('ready');

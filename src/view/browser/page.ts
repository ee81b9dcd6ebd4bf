// The only script that the page may run. It never makes markup out of text.
import { all, byId, reveal, stepped } from './dom.ts';
import { stepPrompt } from './outline.ts';
import { stepMatch } from './search.ts';

const masks = all('.session mark');
let currentMask = -1;

function countMasks(): void {
  const position = currentMask < 0 ? '' : `${currentMask + 1} of `;
  byId('mask-count').textContent = `${position}${masks.length || 'No'} mask${masks.length === 1 ? '' : 's'}`;
}

function stepMask(step: number): void {
  if (masks.length === 0) return;
  masks[currentMask]?.classList.remove('current');
  currentMask = stepped(currentMask, step, masks.length);
  masks[currentMask].classList.add('current');
  countMasks();
  reveal(masks[currentMask]);
}

function toggleFolds(): void {
  const button = byId('unfold');
  const unfolds = button.getAttribute('aria-pressed') !== 'true';
  button.setAttribute('aria-pressed', String(unfolds));
  for (const fold of all('details')) fold.toggleAttribute('open', unfolds);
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
  (target as Element).closest('.picture')?.classList.toggle('large');
});

for (const id of ['next-mask', 'previous-mask']) byId<HTMLButtonElement>(id).disabled = masks.length === 0;
countMasks();
document.documentElement.classList.add('ready');

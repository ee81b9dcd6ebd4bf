import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { formatBytes, plural } from '../base/text.ts';
import type { Readable } from '../session/readable.ts';
import { escaped, marked } from './html.ts';
import { fileHtml, sessionHtml } from './page-session.ts';

/** One line of the trust summary. */
export interface Finding {
  label: string;
  text: string;
  tone?: 'good' | 'warn' | 'bad';
  rows?: string[][];
  /** Things that stand somewhere in the conversations. `place` is a mask, or a file's `placeOfFile`. */
  items?: { name: string; detail: string; place: string }[];
  /** Shown whole, with their line breaks. */
  values?: string[];
}

/** A longer table in the summary starts folded, unless it is a warning. */
const OPEN_ROWS = 6;
const OPEN_ITEMS = 12;
/** A cell up to this long, such as an id, stays on one line. */
const UNBROKEN_LENGTH = 36;

const TOOLBAR = `<header id="toolbar">
<a href="#summary" class="brand">baton</a>
<button id="jump" type="button" aria-expanded="false" aria-controls="outline" title="Go to a session or a prompt">Jump to</button>
<div class="group" role="search">
<input id="search" type="search" placeholder="Search ( / )" aria-label="Search" autocomplete="off" spellcheck="false">
<output id="match-count" aria-live="polite"></output>
<button id="previous-match" type="button" aria-label="Previous match" title="Previous match (Shift+Enter)">↑</button>
<button id="next-match" type="button" aria-label="Next match" title="Next match (Enter)">↓</button>
</div>
<div class="group" role="group" aria-label="Masks">
<output id="mask-count" aria-live="polite"></output>
<button id="previous-mask" type="button" aria-label="Previous mask" title="Previous mask (Shift+M)">↑</button>
<button id="next-mask" type="button" aria-label="Next mask" title="Next mask (M)">↓</button>
</div>
<button id="raw" type="button" aria-pressed="false" title="Show every reply as the model wrote it (R)">Raw</button>
<button id="unfold" type="button" aria-pressed="false" title="Unfold or fold everything (E)">Unfold all</button>
<button id="theme" type="button" aria-label="Switch between light and dark" title="Light or dark (T)">◐</button>
</header>
<nav id="outline" aria-label="Prompts"></nav>`;

const FOOTER = `<footer>
<p><kbd>/</kbd> search · <kbd>n</kbd> next match · <kbd>m</kbd> next mask · <kbd>Shift</kbd> goes back ·
<kbd>j</kbd> <kbd>k</kbd> next and previous prompt · <kbd>r</kbd> raw replies · <kbd>e</kbd> unfold all · <kbd>t</kbd> light or dark</p>
</footer>`;

/** One HTML document, in chunks. Its policy lets it load nothing, and run only its own script. */
export function* pageOf(findings: Finding[], { sessions, extras }: Readable): Generator<string> {
  const [script, style] = ['js', 'css'].map((ending) =>
    readFileSync(new URL(`./browser/page.${ending}`, import.meta.url), 'utf8'),
  );
  const hash = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  const policy = `default-src 'none'; img-src data:; style-src ${hash(style)}; script-src ${hash(script)}; base-uri 'none'; form-action 'none'`;
  const only = sessions.length === 1 ? sessions[0].summary : undefined;
  const title = escaped(only ? only.title || only.id : plural(sessions.length, 'session'));
  yield `<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title><link rel="icon" href="data:,"><style>${style}</style></head>
<body>${TOOLBAR}<main><h1>${title}</h1>
<section id="summary" aria-label="Summary"><dl>${findings.map(findingHtml).join('')}</dl></section>`;

  for (const session of sessions) {
    const { id, title, project, turns, bytes } = session.summary;
    const facts = [session.adapter.label, project, plural(turns, 'turn'), formatBytes(bytes)].map(escaped);
    yield `<section class="session"><h2 tabindex="-1">${only ? 'Conversation' : escaped(title || id)}</h2>`;
    yield `<p class="facts">${facts.join(' · ')}</p>`;
    yield* sessionHtml(session);
    yield '</section>';
  }
  if (extras.length > 0) {
    yield '<section class="session"><h2 tabindex="-1">Other files</h2>';
    for (const file of extras) yield* fileHtml(file);
    yield '</section>';
  }
  yield `${FOOTER}</main><script>${script}</script></body></html>\n`;
}

function findingHtml({ label, text, tone, rows = [], items = [], values = [] }: Finding): string {
  const cells = (row: string[]): string =>
    row.map((cell) => `<td${cell.length <= UNBROKEN_LENGTH ? ' class="short"' : ''}>${escaped(cell)}</td>`).join('');
  const table = rows.length > 0 ? `<table>${rows.map((row) => `<tr>${cells(row)}</tr>`).join('')}</table>` : '';
  const lines = items.map(
    ({ name, detail, place }) =>
      `<li data-leads-to="${escaped(place)}"><b>${escaped(name)}</b> <span class="detail">${escaped(detail)}</span></li>`,
  );
  const listed = (lines.length > 0 ? `<ul>${lines.join('')}</ul>` : '') + table;
  const isFolded = (rows.length > OPEN_ROWS || items.length > OPEN_ITEMS) && tone !== 'bad';
  const detail = isFolded
    ? `<details><summary>Show all ${rows.length + items.length}</summary>${listed}</details>`
    : listed;
  const whole = values.map((value) => `<div class="value">${marked(value)}</div>`).join('');
  return `<div class="${tone ?? ''}"><dt>${escaped(label)}</dt><dd class="text">${marked(text)}${detail}${whole}</dd></div>`;
}

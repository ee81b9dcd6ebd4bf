// The page behind every link. It is the same for all, so a chat program's preview learns nothing and spends nothing.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';

const BODY = `<header>
<p id="state" role="status">This is an agent session, shared with baton. It is decrypted in your browser.</p>
<button id="open" type="button" hidden></button>
<div id="actions" hidden>
<p id="advice">To continue it, run this in the project's folder:</p>
<div class="row"><code id="command"></code>
<button id="copy" type="button">Copy</button>
<button id="download" type="button">Download</button></div>
</div>
</header>
<noscript><p>Reading it here needs JavaScript. Without, run <code>baton receive</code> with this page's whole address.</p></noscript>`;

let viewer: { html: string; policy: string } | undefined;

export function serveViewer(response: ServerResponse): void {
  viewer ??= buildViewer();
  response.writeHead(200, {
    'Content-Type': 'text/html; charset=utf-8',
    'Content-Security-Policy': viewer.policy,
    'Cross-Origin-Opener-Policy': 'same-origin',
    'Referrer-Policy': 'no-referrer',
    'X-Content-Type-Options': 'nosniff',
    'X-Robots-Tag': 'noindex',
    'Cache-Control': 'no-store',
  });
  response.end(viewer.html);
}

function buildViewer(): { html: string; policy: string } {
  const [script, style, reviewScript] = ['viewer.js', 'viewer.css', 'page.js'].map((name) =>
    readFileSync(new URL(`./browser/${name}`, import.meta.url), 'utf8'),
  );
  const hash = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  // The review page's frame inherits this policy. So it can run no script of the sender's, and can go nowhere.
  const policy = [
    "default-src 'none'",
    `script-src ${hash(script)} ${hash(reviewScript)}`,
    "style-src 'unsafe-inline'",
    'img-src data:',
    "connect-src 'self'",
    'frame-src blob:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'self'",
  ].join('; ');
  const html = `<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="description" content="An encrypted agent session. Open the link to read it or to continue it.">
<title>An agent session, shared with baton</title><link rel="icon" href="data:,"><style>${style}</style></head>
<body>${BODY}<script>${script}</script></body></html>\n`;
  return { html, policy };
}

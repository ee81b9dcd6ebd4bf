// Remakes docs/page.png from a made-up session. Needs a build, and chromium on the PATH.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { launchBrowser } from '../test/view/browser.js';
import { sampleFiles } from '../test/view/sample.js';

const inRepository = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const home = mkdtempSync(join(tmpdir(), 'baton-picture-'));
const browser = await launchBrowser();
try {
  for (const [name, content] of Object.entries(sampleFiles().files)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), content);
  }
  const baton = (...args) =>
    execFileSync(process.execPath, [inRepository('dist/cli.js'), ...args], { cwd: home, env: { HOME: home } });
  baton('share', '--last', '-m', 'The retry is fixed. The wait still needs a cap.', '--out', 'sample.tar.zst', '--yes');
  baton('inspect', 'sample.tar.zst', '--html', 'sample.html');

  const page = await browser.newPage({ viewport: { width: 1160, height: 1060 } });
  await page.goto(pathToFileURL(join(home, 'sample.html')).href);
  // The throwaway home is among the roots, and is no part of the story.
  await page.locator('#summary tr', { hasText: home }).evaluateAll((rows) => {
    for (const row of rows) row.remove();
  });
  await page.screenshot({ path: inRepository('docs/page.png') });
} finally {
  await browser.close();
  rmSync(home, { recursive: true });
}

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { assistant, user, writeSession } from '../support/agents/claude.js';
import { fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { launchBrowser } from './browser.js';
import { image, used, writeSample } from './sample.js';

const poll = (read) => expect.poll(read, { timeout: 60_000 });

describe.skipIf(lacks('chromium'))('the page, in Chromium', () => {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  /** `events` gathers whatever a page must not do. */
  async function open(alex, args, options) {
    const path = join(alex.root, 'page.html');
    await alex.json(['inspect', ...args, '--html', path]);
    const url = pathToFileURL(path).href;
    const page = await browser.newPage(options);
    onTestFinished(() => page.close());
    const events = [];
    page.on('request', (request) => request.url() === url || events.push(request.url()));
    for (const name of ['console', 'pageerror', 'dialog']) page.on(name, (event) => events.push(String(event)));
    await page.goto(url, { timeout: 0 });
    return { page, events };
  }

  const textsOf = (page, selector) => page.locator(selector).allTextContents();
  const isInSight = (page, selector) =>
    page.locator(selector).evaluate((element) => {
      const { top, bottom } = element.getBoundingClientRect();
      const toolbar = document.getElementById('toolbar').offsetHeight;
      return element.checkVisibility({ contentVisibilityAuto: true }) && top >= toolbar && bottom <= innerHeight;
    });
  const currentMatch = (page) =>
    page.evaluate(() => {
      const [range] = CSS.highlights.get('current');
      const { top, bottom } = range.getBoundingClientRect();
      return top > 0 && bottom < innerHeight && range.toString();
    });

  test('shows the summary first, then Markdown, folded calls, diffs, images and subagents', async () => {
    const alex = machine();
    const { id, secret } = writeSample(alex);
    const { page, events } = await open(alex, [await alex.pack(['share', id])]);
    expect(await page.locator('main > section').first().innerText()).toMatch(
      /^Edited\s+1 file\s+src\/sync.ts \+2 −1.*Import.*1 masked.*github-token, from a prompt, turn 1.*1 image.*verified/s,
    );
    expect(await page.content()).not.toContain(secret.slice(4, 14));
    expect(await textsOf(page, 'article strong')).toEqual(['waits as long as the server asks']);
    expect(await textsOf(page, 'article td.right')).toEqual(['4,210', '3,118', '1,094', '2']);
    expect(await textsOf(page, '.tool:not([open]) > summary > b')).toEqual(['Bash', 'Edit', 'Agent', 'Grep']);
    expect(await page.locator('.removed').innerText()).toBe('-  if (!response.ok) return retry(url);\n');

    const answer = page.locator('.formatted', { hasText: 'Only the sync job calls it.' });
    expect(await answer.isVisible()).toBe(false);
    await page.locator('.subagent > summary').press('Enter');
    expect(await answer.isVisible()).toBe(true);
    await page.locator('img').scrollIntoViewIfNeeded();
    await poll(() => page.locator('img').evaluate((picture) => picture.naturalWidth)).toBe(1);
    expect(events).toEqual([]);
  });

  test('works by keyboard: masks, search, prompts, folds and theme', async () => {
    const alex = machine();
    const { page, events } = await open(alex, [writeSample(alex).id], { colorScheme: 'dark' });
    await page.keyboard.type('mm');
    expect(await textsOf(page, '#mask-count')).toEqual(['1 secret, 2 of 2 places']);
    await poll(() => isInSight(page, '.tool mark.current')).toBe(true);
    await page.keyboard.type('M');
    await poll(() => isInSight(page, 'article mark.current')).toBe(true);

    await page.keyboard.type('/NOW waits as');
    await poll(() => textsOf(page, '#match-count')).toEqual(['1 of 1']);
    await poll(() => currentMatch(page)).toBe('now waits as');
    await page.keyboard.press('Escape');
    await page.keyboard.type('/sync job');
    await page.keyboard.press('Enter');
    await poll(() => currentMatch(page)).toBe('sync job');
    expect(await page.locator('.subagent[open]').count()).toBe(1);
    await page.keyboard.press('Escape');

    await page.getByRole('button', { name: 'Is this the graph' }).click();
    await page.keyboard.type('j');
    expect(await textsOf(page, 'article:focus')).toEqual(['Write the commit message.']);
    await page.keyboard.type('e');
    expect(await page.locator('details:not([open])').count()).toBe(0);
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(await paper()).toBe('rgb(20, 22, 27)');
    await page.keyboard.type('t');
    expect(await paper()).toBe('rgb(255, 255, 255)');
    expect(events).toEqual([]);
  });

  test('markup in a session stays text, and a phone needs no sideways scrolling', async () => {
    const alex = machine();
    const markup = '"></title></pre></details><script>alert(1)</script><img src=x onerror=alert(2)><!--';
    const { id } = writeSession(alex, [
      user(markup),
      assistant(`[run](javascript:alert(3)) ![logo](http://127.0.0.1:1/a.png) [site](https://example.com/"onclick="x)`),
      assistant(`\`\`\`${markup}\n${markup}\n\`\`\`\n${'long'.repeat(200)}`),
      ...used(markup, { [markup]: markup }, markup, { structuredPatch: [{ lines: [`+${markup}`] }] }),
      user([image(btoa('<svg onload="alert(4)"/>'), 'image/svg+xml'), image(markup), image('AAAA', markup)]),
    ]);
    const { page, events } = await open(alex, [id], { viewport: { width: 360, height: 700 } });
    await page.keyboard.type('e');
    expect(await page.title()).toBe(markup);
    expect(await page.locator('article.user').innerText()).toBe(markup);
    expect(await page.locator('main :is(script, img, svg, [onclick], [onerror])').count()).toBe(0);
    expect(
      await page.locator('main [href]:not([download])').evaluateAll((links) => links.map(({ host }) => host)),
    ).toEqual(['example.com']);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    expect(events).toEqual([]);

    // The policy is the second guard, should markup ever get through.
    const wasRun = await page.evaluate(() => {
      document.body.append(Object.assign(document.createElement('script'), { text: 'window.wasRun = true' }));
      return window.wasRun === true;
    });
    expect(wasRun).toBe(false);
  });

  test('a secret that is still in the bundle is pointed out, not printed', async () => {
    const alex = machine();
    const { id, secret } = writeSample(alex);
    const { page } = await open(alex, [await alex.pack(['share', id, '--no-redact'])]);
    expect(await page.locator('#summary .bad').innerText()).toMatch(
      /still present\s+github-token, from a prompt, turn 1/,
    );
    expect(await textsOf(page, 'mark.exposed')).toEqual(Array(2).fill('[REDACTED:exposed-github-token#1]'));
    expect(await page.content()).not.toContain(secret.slice(4, 14));
  });

  test('prompts are as typed, replies can be raw, and all that is sent can be seen', async () => {
    const alex = machine();
    const typed = '__init__.py, src/*.ts and **lib**\\*\n2. yes\n5. no';
    const blocks = [
      { type: 'document', title: 'Terms', source: { type: 'text', media_type: 'text/plain', data: 'The small print' } },
      { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: btoa('%PDF-1.4') } },
      { type: 'image', source: { type: 'url', url: 'http://127.0.0.1:1/graph.png' } },
      { type: 'block_of_tomorrow', words: 'No adapter reads this' },
    ];
    const { id } = writeSession(alex, [
      user(typed),
      assistant('It is **done**'),
      user([{ type: 'text', text: 'שלום, עולם!' }, ...blocks]),
    ]);
    const { page, events } = await open(alex, [id]);
    expect(await page.locator('article.user').first().innerText()).toBe(typed);
    await page.locator('.show-raw').click();
    expect(await page.locator('article.assistant').innerText()).toMatch(/^Raw\s+It is \*\*done\*\*$/);
    const gapOnRight = await page
      .locator('article.user pre')
      .last()
      .evaluate((prompt) => {
        const range = new Range();
        range.selectNodeContents(prompt);
        return prompt.getBoundingClientRect().right - range.getBoundingClientRect().right;
      });
    expect(gapOnRight).toBeLessThan(1);

    expect(await textsOf(page, '.aside:not(.rest) pre')).toEqual([
      'Terms\n\nThe small print',
      'http://127.0.0.1:1/graph.png',
    ]);
    const rest = await textsOf(page, '.rest pre');
    expect(rest).toContain('No adapter reads this');
    expect(rest).not.toContain(typed);
    const [saved] = await Promise.all([page.waitForEvent('download'), page.locator('[download]').click()]);
    expect(readFileSync(await saved.path(), 'utf8')).toBe('%PDF-1.4');
    expect(events).toEqual([]);
  });

  test('on a phone the summary and the outline lead to their places, and search starts there', async () => {
    const alex = machine();
    const file = 'packages/dashboard/src/components/charts/legend/entries/formatting.ts';
    const turn = (n) => [
      user(`Step ${n}`),
      ...used('Bash', { command: 'make' }, 'line\n'.repeat(80)),
      assistant(`needle\n${'and so on\n'.repeat(30)}`),
    ];
    const { id } = writeSession(alex, [
      ...[1, 2, 3].flatMap(turn),
      ...used('Write', { file_path: join(alex.project, file), content: `TOKEN=${fakeSecret()}\n` }, 'Written'),
      ...turn(4),
    ]);
    const { page, events } = await open(alex, [id], { viewport: { width: 360, height: 700 } });
    await page.locator('#summary li', { hasText: '+1 −0' }).getByRole('button', { name: 'turn 3' }).click();
    await poll(() => isInSight(page, '.change')).toBe(true);
    const names = await page
      .locator('.gist', { hasText: file })
      .evaluateAll((gists) => gists.map((gist) => gist.scrollWidth <= gist.clientWidth));
    expect(names).toEqual([true, true]);
    await page.locator('#summary li', { hasText: 'TOKEN,' }).getByRole('button').first().click();
    await poll(() => isInSight(page, '.tool mark.current')).toBe(true);

    await page.getByRole('button', { name: 'Jump to' }).click();
    await page.getByRole('button', { name: 'Step 2' }).click();
    await poll(() => isInSight(page, 'article:focus')).toBe(true);
    expect(await page.locator('#outline').isVisible()).toBe(false);
    await page.keyboard.type('/needle');
    await poll(() => textsOf(page, '#match-count')).toEqual(['2 of 4']);
    await page.keyboard.press('Enter');
    expect(await textsOf(page, '#match-count')).toEqual(['3 of 4']);

    await page
      .locator('.tool')
      .first()
      .evaluate(async (fold) => {
        // The page holds a match in place for its first few frames.
        for (let frame = 0; frame < 6; frame++) await new Promise(requestAnimationFrame);
        fold.open = true;
        scrollBy(0, fold.getBoundingClientRect().top + 300);
      });
    await poll(() => isInSight(page, '.tool >> nth=0 >> summary')).toBe(true);
    await page.keyboard.press('Enter');
    expect(await textsOf(page, '#match-count')).toEqual(['1 of 4']);
    expect(events).toEqual([]);
  });

  test('a 50 MB session opens, and its end can be found', async () => {
    const alex = machine();
    const output = 'src/sync.ts:13: const response = await fetch(url, { headers });\n';
    const turn = (n) => [
      user(`Step ${n}`),
      ...used('Read', { file_path: `file-${n}.ts` }, output.repeat(300)),
      assistant('It **works**:\n\n- one\n- `two`\n'.repeat(10)),
    ];
    const { id } = writeSession(alex, [
      ...Array.from({ length: 2000 }, (_, n) => turn(n)).flat(),
      ...used('Read', { file_path: 'huge.log' }, `${output.repeat(120_000)}the needle`),
    ]);
    const { page, events } = await open(alex, [id]);
    expect(await page.locator('.facts').innerText()).toMatch(/2000 turns · 5\d\.\d MB/);
    await page.keyboard.type('/The Needle');
    await poll(() => textsOf(page, '#match-count')).toEqual(['1 of 1']);
    await poll(() => currentMatch(page)).toBe('the needle');
    await poll(() => textsOf(page, '[aria-current]')).toEqual(['Step 1999']);
    expect(events).toEqual([]);
  });
});

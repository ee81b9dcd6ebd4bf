import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { findLinkRelay, newAddress, upload } from '../../src/carriers/link/client.ts';
import { spellLink } from '../../src/carriers/link/keys.ts';
import { listLinks } from '../../src/flows/links.ts';
import { HttpClient } from '../../src/transfer/http.ts';
import { relayCommand } from '../relay/programs.js';
import { user, writeSession } from '../support/agents/claude.js';
import { fakeSecret, machine } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { scratch } from '../support/scratch.js';
import { hostWith, serve } from '../transfer/support.js';
import { launchBrowser } from '../view/browser.js';

describe.skipIf(lacks('chromium'))('a link in a browser', () => {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function visit(url, viewport = { width: 390, height: 760 }) {
    const page = await browser.newPage({ viewport });
    onTestFinished(() => page.close());
    const requests = [];
    page.on('request', (request) => requests.push(request.url() + JSON.stringify(request.headers())));
    await page.goto(url);
    return { page, requests, review: page.frameLocator('iframe') };
  }

  async function sent(...flags) {
    const [alex, { mailbox }] = [machine(), await relayCommand(['--links', scratch()])];
    writeSession(alex, [user(`Mend the türbine with ${fakeSecret()}`)]);
    const { url } = await alex.json(['send', '--last', '--link', '--rendezvous', mailbox, ...flags]);
    return { url, uses: async () => (await listLinks(alex))[0].uses };
  }

  test('shows the review page on a phone, keeps the key there, and downloads the bundle', async () => {
    const { url, uses } = await sent();
    const { page, requests, review } = await visit(url);
    await review.getByText('1 secret, 1 place', { exact: true }).waitFor();
    await review.locator('a[href="#summary"]').dispatchEvent('click');
    expect(await review.locator('main').textContent()).toContain('Mend the türbine');
    expect(await page.textContent('#command')).toBe(`baton receive '${url}'`);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    expect(await uses()).toBe(0);

    const [download] = await Promise.all([page.waitForEvent('download'), page.click('#download')]);
    const input = readFileSync(await download.path());
    expect((await machine('sam').json(['import', '-'], { input })).sessions).toMatchObject([{ status: 'new' }]);
    expect(await uses()).toBe(1);
    expect(requests.join()).not.toContain(url.split('#')[1]);
  });

  test('spends a limited use only on a click, and hands that use to the command', async () => {
    const { url, uses } = await sent('--uses', '1');
    const { page, review } = await visit(url);
    await page.waitForSelector('#open');
    expect(await uses()).toBe(0);
    await page.click('#open');
    await review.locator('main').waitFor();
    await page.reload();
    await review.locator('main').waitFor();
    await (await visit(url)).page.getByText('as often as its sender allowed').waitFor();
    await machine('sam').json(['receive', await page.textContent('#command')]);
    expect(await uses()).toBe(1);
  });

  test("runs none of a sender's scripts, and lets the page reach neither the key nor the network", async () => {
    const [{ mailbox }, outside] = [await relayCommand(['--links', scratch()]), await serve((socket) => socket.end())];
    const away = `http://127.0.0.1:${outside.port}/`;
    const html = gzipSync(`<p id="text">untouched</p><script>text.textContent = 'ran'</script><img src="${away}">
      <link rel="preconnect" href="${away}"><meta http-equiv="refresh" content="0;${away}"><iframe src="${away}"></iframe>
      <link rel="stylesheet" href="${away}"><style>p { background: url(${away}) }</style>
      <a href="${away}" target="_top">top</a><a href="${away}" target="_blank">new</a><a href="${away}">here</a>`);
    const http = new HttpClient({ host: hostWith(), servers: { rendezvous: mailbox } });
    onTestFinished(() => http.close());
    const relay = await findLinkRelay(http);
    const [address, file] = [newAddress(relay), { size: html.length, read: () => html }];
    await upload(http, relay, address, { bundle: file, page: file }, { seconds: 600 });

    const { review } = await visit(spellLink(address));
    expect(await review.locator('#text').textContent()).toBe('untouched');
    const seen = await review.locator('#text').evaluate(async (_, url) => {
      const attempts = [() => parent.location.href, () => sessionStorage.length, () => fetch(url)];
      const results = await Promise.allSettled(attempts.map(async (attempt) => attempt()));
      return {
        results: results.map(({ status }) => status),
        known: location.href + document.baseURI + document.referrer,
      };
    }, away);
    expect(seen.results).toEqual(['rejected', 'rejected', 'rejected']);
    expect(seen.known).not.toContain(address.key);
    for (const name of ['top', 'new', 'here']) await review.getByText(name, { exact: true }).click();
    expect(await review.locator('#text').textContent()).toBe('untouched');
    expect(outside.connections()).toBe(0);
  });
});

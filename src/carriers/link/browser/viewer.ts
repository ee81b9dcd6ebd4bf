// The script of the page behind a link. It holds the key, so nothing that it fetched ever becomes part of its own document.
import { BatonError, errorMessage } from '../../../base/errors.ts';
import { type LinkFile, type LinkStatus, SECRET_HEADER, TICKET_HEADER } from '../../../base/link-protocol.ts';
import { derive, type LinkAddress, parseLink, proofOf, randomSecret, spellLink } from '../keys.ts';
import { openSegments } from '../segments.ts';

const MAX_FRUITLESS_TRIES = 20;
const RETRY_DELAY_MS = 3000;

const byId = (id: string): HTMLElement => document.getElementById(id) as HTMLElement;

function say(text: string, tone = ''): void {
  Object.assign(byId('state'), { textContent: text, className: tone });
}

function fail(error: unknown): void {
  say(errorMessage(error), 'bad');
}

function onClick(id: string, act: () => Promise<void>): void {
  const button = byId(id) as HTMLButtonElement;
  button.onclick = async () => {
    button.disabled = true;
    await act().catch(fail);
    button.disabled = false;
  };
}

class Reader {
  readonly #address: LinkAddress;
  readonly #ticket: string;

  constructor(address: LinkAddress, ticket: string) {
    this.#address = address;
    this.#ticket = ticket;
  }

  async ask(path: string, method = 'GET', more: Record<string, string> = {}): Promise<Response> {
    const headers = { [SECRET_HEADER]: await proofOf(this.#address), [TICKET_HEADER]: this.#ticket, ...more };
    const response = await fetch(`${this.#address.url}/${path}`, { method, headers });
    if (response.ok) return response;
    if (response.status >= 500 || response.status === 429) throw new Error('The relay is in trouble. Try again later.');
    throw new BatonError(`This cannot be opened: ${(await response.text()).trim()}.`);
  }

  async read(file: LinkFile, size: number): Promise<Blob> {
    const key = await crypto.subtle.importKey('raw', await derive(this.#address, file), 'AES-GCM', false, ['decrypt']);
    const open = async (chunks: Uint8Array[], iv: BufferSource): Promise<ArrayBuffer> =>
      crypto.subtle.decrypt({ name: 'AES-GCM', iv }, key, await new Blob(chunks as BlobPart[]).arrayBuffer());
    const segments: Blob[] = [];
    for await (const segment of openSegments(this.#chunks(file, size), size, open)) segments.push(new Blob([segment]));
    return new Blob(segments);
  }

  async *#chunks(file: LinkFile, size: number): AsyncGenerator<Uint8Array> {
    for (let position = 0, fruitless = 0; position < size; fruitless++) {
      try {
        const response = await this.ask(file, 'GET', position > 0 ? { range: `bytes=${position}-` } : {});
        // Safari cannot iterate over a stream.
        const reader = (response.body as ReadableStream<Uint8Array>).getReader();
        for (let next = await reader.read(); !next.done; next = await reader.read()) {
          yield next.value;
          position += next.value.length;
          fruitless = 0;
          say(`Decrypting: ${Math.floor((100 * position) / size)}%`);
        }
        return;
      } catch (error) {
        if (error instanceof BatonError || fruitless >= MAX_FRUITLESS_TRIES) throw error;
        say('The connection dropped. Reconnecting.');
        await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
      }
    }
  }
}

/** A browser may connect ahead of time to an address that its policy then refuses, so the page keeps no addresses. */
function withoutAddresses(html: string): string {
  const { documentElement: root } = new DOMParser().parseFromString(html, 'text/html');
  const reaching =
    'link, base, meta[http-equiv="refresh" i], iframe, frame, object, embed, form, template, noscript, animate, set';
  for (const element of root.querySelectorAll(reaching)) element.remove();
  for (const anchor of root.querySelectorAll('a, area')) {
    for (const name of ['href', 'xlink:href'])
      if (!anchor.getAttribute(name)?.startsWith('#')) anchor.removeAttribute(name);
  }
  return `<!doctype html>${root.outerHTML}`;
}

/** The frame has no origin, so it cannot see this page or its address. Unlike `srcdoc`, a blob inherits no base URL. */
async function showReview(compressed: Blob): Promise<void> {
  const html = await new Response(compressed.stream().pipeThrough(new DecompressionStream('gzip'))).text();
  const frame = document.createElement('iframe');
  frame.setAttribute('sandbox', 'allow-scripts');
  frame.title = 'The session';
  frame.src = URL.createObjectURL(new Blob([withoutAddresses(html)], { type: 'text/html;charset=utf-8' }));
  document.body.append(frame);
  frame.focus();
}

function showCommand(address: LinkAddress): void {
  const command = `baton receive '${spellLink(address)}'`;
  byId('command').textContent = command;
  byId('actions').hidden = false;
  onClick('copy', async () => {
    await navigator.clipboard.writeText(command);
    byId('copy').textContent = 'Copied';
  });
}

async function main(): Promise<void> {
  const address = parseLink(location.href);
  if (!address) throw new Error('That is not a whole link.');
  if (!isSecureContext) {
    showCommand(address);
    for (const id of ['copy', 'download']) byId(id).hidden = true;
    return say('A browser decrypts only over https, which this relay does not use. The command works.');
  }
  // Kept for the tab, so that reloading spends no second use.
  const begun = address.ticket ?? sessionStorage.getItem(address.id) ?? undefined;
  const ticket = begun ?? randomSecret();
  const reader = new Reader(address, ticket);
  const { sizes, expiresAt, uses, maxUses }: LinkStatus = await (await reader.ask('status')).json();
  const expiry = `Expires ${new Date(expiresAt).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })}.`;

  const beginUse = async (): Promise<void> => {
    await reader.ask('use', 'PUT');
    sessionStorage.setItem(address.id, ticket);
  };
  const open = async (): Promise<void> => {
    if (maxUses) await beginUse();
    byId('open').hidden = true;
    // The command goes on with this use, which may have been the last.
    showCommand({ ...address, ticket: maxUses ? ticket : undefined });
    if (sizes.page === 0)
      return say(`This is too large to read here. "baton inspect --html" shows the download. ${expiry}`);
    await showReview(await reader.read('page', sizes.page));
    say(`Decrypted in your browser. ${expiry}`);
  };
  onClick('download', async () => {
    await beginUse();
    const href = URL.createObjectURL(await reader.read('bundle', sizes.bundle));
    const download = `baton-${address.id.slice(0, 8)}.tar.zst`;
    Object.assign(document.createElement('a'), { href, download }).click();
    say(`Downloaded. "baton import ${download}" lands it.`);
  });

  if (!maxUses || begun) return open();
  if (uses >= maxUses) throw new Error('This link has been used as often as its sender allowed. Ask for a new one.');
  // Some previews run scripts, so only a click spends a use.
  const left = maxUses - uses;
  say(`An agent session, shared with baton. ${left === 1 ? 'One use is' : `${left} uses are`} left. ${expiry}`);
  Object.assign(byId('open'), { textContent: 'Open it, and spend a use', hidden: false });
  onClick('open', open);
}

addEventListener('hashchange', () => location.reload());
main().catch(fail);

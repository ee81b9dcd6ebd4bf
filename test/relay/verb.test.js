import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { LIMIT_NAMES, LIMITS, optionOf } from '../../relay/limits.ts';
import { lacks } from '../support/programs.js';
import { baton, certificate, relayCommand } from './programs.js';
import { eventually, expectCarries, get, mailbox, pair, relay, routes } from './support.js';

describe('baton relay', () => {
  it('prints where it listens', async () => {
    const { output } = baton(['relay', '--port', '0']);
    await eventually(() => output.stdout).toMatch(
      /^Mailbox +ws:\/\/127\.0\.0\.1:(\d+)\/v1\nTransit +ws:\/\/127\.0\.0\.1:\1\/transit\n +tcp:127\.0\.0\.1:\d+\n$/,
    );
  });

  it('takes its token from the environment and its limits from flags', async () => {
    const server = await relayCommand(['--no-tcp', '--max-mailboxes', '1'], { BATON_RELAY_TOKEN: 'sesame\r\n' });
    expect(server.transitPort).toBeUndefined();
    await expect(mailbox(server)).rejects.toThrow(/^401/);
    const path = '/v1?token=sesame';
    await (await mailbox(server, { path })).join('1');
    await expect((await mailbox(server, { path })).join('2')).rejects.toThrow('--max-mailboxes 1');
    await eventually(() => server.output.stderr).toContain('"event":"refused","reason":"max-mailboxes"');
    expect(JSON.stringify(server.output)).not.toContain('sesame');
  });

  it.skipIf(lacks('openssl'))('serves TLS from files', async () => {
    const { cert, key } = await certificate();
    const server = await relayCommand(['--tls-cert', cert, '--tls-key', key]);
    expect(server.mailbox).toBe(`wss://127.0.0.1:${server.port}/v1`);
    expect(await (await mailbox({ ...server, scheme: 'wss' }, { ca: readFileSync(cert) })).list()).toEqual([]);
  });

  it.each([
    [['--port', '70000'], '--port must be'],
    [['--port', '0', '--transit-port', 'x'], '--transit-port must be'],
    [['--port', '0', '--grace-seconds', '-1'], '--grace-seconds must be'],
    [['--port', '0', '--max-rate', 'fast'], '--max-rate must be'],
    [['--port', '0', '--tls-cert', 'cert.pem'], 'tls-key'],
    [['--port', '0', '--token', ' '], 'access token'],
  ])('refuses %j', async (args, message) => {
    expect(await baton(['relay', ...args]).done).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });

  it('fails on a port in use', async () => {
    const { done } = baton(['relay', '--port', '0', '--transit-port', (await relay()).port]);
    expect(await done).toMatchObject({ code: 1, stderr: expect.stringContaining('the port is in use') });
  });

  it('has the limits that its page gives', () => {
    const page = readFileSync(new URL('../../docs/reference/relay.md', import.meta.url), 'utf8');
    for (const name of LIMIT_NAMES) expect(page).toContain(`| \`--${optionOf(name)}\` | ${LIMITS[name].value} |`);
  });
});

describe.skipIf(process.platform === 'win32')('a signal to baton relay', () => {
  it.each(['SIGINT', 'SIGTERM'])('%s lets a transfer finish', async (signal) => {
    const server = await relayCommand(['--grace-seconds', '3600']);
    const [sender, receiver] = await pair(routes.tcp(server), routes.tcp(server));
    const done = server.stop(signal);
    await eventually(async () => (await get(server, '/healthz')).status).toBe(503);
    await expectCarries(sender, receiver);
    for (const stream of [sender, receiver]) stream.destroy();
    expect(await done).toMatchObject({ code: 0 });
  });

  it('ends a transfer that outlasts the grace', async () => {
    const server = await relayCommand(['--grace-seconds', '0.2', '--quiet']);
    await pair(routes.tcp(server), routes.ws(server));
    expect(await server.stop('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
  });
});

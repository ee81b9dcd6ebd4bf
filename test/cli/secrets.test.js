import { expect, test } from 'vitest';
import { recordsOf, user, writeSession } from '../support/agents/claude.js';
import { plainTar } from '../support/bundles.js';
import { fakeSecret, machine, randomText } from '../support/machine.js';

const json = JSON.stringify;

/** Shares a session that names each value with no context, and returns the names of those that got out. */
async function leaked(alex, values, { project, ...options } = {}) {
  writeSession(alex, [user(`I saw ${Object.values(values).join(' and ')} there`)], { project });
  const text = plainTar(await alex.pack(['share', '--last', '--agent', 'claude'], options)).toString();
  return Object.keys(values).filter((name) => text.includes(values[name]));
}

test.each([
  ['.claude/.credentials.json', (token) => json({ claudeAiOauth: { accessToken: token } })],
  ['.codex/auth.json', (token) => json({ tokens: { refresh_token: token } }), '.codex/sessions/x'],
  ['.gemini/oauth_creds.json', (token) => json({ access_token: token }), '.gemini/tmp/x'],
  ['.qwen/oauth_creds.json', (token) => json({ refresh_token: token }), '.qwen/projects/x'],
  ['.pi/agent/auth.json', (token) => json({ acme: { type: 'api_key', key: token } }), '.pi/agent/sessions/x'],
  ['.dsh/.credentials.yaml', (token) => `DEEPSEEK_API_KEY: ${token}\n`, '.dsh/sessions/x'],
])("the login in %s is masked in any agent's session", async (file, content, trace) => {
  const [alex, values] = [machine(), { login: randomText(40), other: randomText(40) }];
  alex.write(file, content(values.login));
  if (trace) alex.write(trace, '');
  expect(await leaked(alex, values)).toEqual(['other']);
});

test("the environment and the checkout's .env files are learned from, but not examples or dependencies", async () => {
  const alex = machine();
  await alex.git(['init']);
  const files = ['.env', 'api/.env.local', 'apps/web/.env.production', '.env.example', 'node_modules/x/.env'];
  const values = Object.fromEntries([...files, 'ACME_TOKEN', 'BUILD_ID'].map((name) => [name, randomText(24)]));
  for (const file of files) alex.write(`work/app/${file}`, `APP_SECRET=${values[file]}\n`);
  const { ACME_TOKEN, BUILD_ID } = values;
  expect(await leaked(alex, values, { project: `${alex.project}/api`, env: { ACME_TOKEN, BUILD_ID } })).toEqual([
    '.env.example',
    'node_modules/x/.env',
    'BUILD_ID',
  ]);
});

test('the preview gives every kind, and the place of each value, but no value', async () => {
  const alex = machine();
  const [tokens, password] = [Array.from({ length: 20 }, fakeSecret), randomText(14)];
  const { id } = writeSession(alex, [user('hello'), user(`${tokens.join(' ')} ${tokens[0]} DB_PASSWORD=${password}`)]);
  const { stdout, stderr } = await alex.baton(['share', id, '--yes']);
  const output = stdout + stderr;
  expect(output).toContain('21 secrets (20 github-token, 1 password)');
  expect(output).toMatch(new RegExp(`github-token#1 +2x +in ${id.slice(0, 8)}`));
  expect([...tokens, password].filter((value) => output.includes(value.slice(-8)))).toEqual([]);
});

test('a value found in one session is masked in another, numbered above the masks already there', async () => {
  const [alex, sam] = [machine(), machine('sam')];
  const password = randomText(16);
  const bare = writeSession(alex, [user(`try ${password} after [REDACTED:token#7]`)]);
  writeSession(alex, [user(`ADMIN_PASSWORD=${password}`)]);
  await sam.json(['import', await alex.pack(['share', '--project', alex.project])]);
  expect(recordsOf(sam, bare.id).find(({ message }) => message).message.content).toBe(
    'try [REDACTED:password#8] after [REDACTED:token#7]',
  );
});

test('a faulty pattern in the config file stops the packing', async () => {
  const alex = machine();
  writeSession(alex, [user('hello')]);
  alex.write('.config/baton/config.json', json({ secrets: { patterns: [{ kind: 'staff', pattern: '(' }] } }));
  const before = alex.snapshot();
  expect(await alex.baton(['share', '--last', '--yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"staff" is not a regular expression'),
  });
  expect(alex.snapshot()).toEqual(before);
});

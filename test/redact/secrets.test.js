import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createMasker, createScanner, knownSecrets, Secrets } from '../../src/redact/index.ts';
import { findMasks } from '../../src/redact/masks.ts';
import { scratch } from '../support/scratch.js';
import { fill } from './support.js';

const [first, second, third] = fill('{a:18} {a:18} {a:18}').split(' ');

function collect(texts, options) {
  const secrets = new Secrets(options);
  for (const text of texts) secrets.add(createScanner()(Buffer.from(text), 'text'));
  return secrets;
}

describe('Secrets', () => {
  test('masks a value in files before and after the one that shows what it is', () => {
    const texts = [`try ${first}`, `ADMIN_PASSWORD=${first}`, `in with ${first}. [REDACTED:jwt#7]`];
    const mask = createMasker(collect(texts).table());
    const masked = Buffer.concat(texts.map((text) => mask(Buffer.from(text), 'text').bytes));
    expect(masked.toString().match(/password#8/g)).toHaveLength(3);
    expect(Array.from(findMasks(masked), ({ kind }) => kind).sort()).toEqual([
      'jwt',
      'password',
      'password',
      'password',
    ]);
  });

  test('numbers found values first, then texts to mask, then known values', () => {
    const known = [
      { value: third, kind: 'token' },
      { value: ' acme ', kind: 'custom' },
      { value: '', kind: 'custom' },
      { value: second, kind: 'token' },
    ];
    expect(collect([`A_TOKEN=${first} B_TOKEN=${second} C_TOKEN=${first}`], { known }).describe()).toEqual([
      { n: 1, kind: 'token', value: first },
      { n: 2, kind: 'token', value: second },
      { n: 3, kind: 'custom', value: 'acme' },
      { n: 4, kind: 'token', value: third },
    ]);
  });

  test('keeps a false alarm without renumbering, and takes it back', () => {
    const secrets = collect([`A_TOKEN=${first} B_TOKEN=${second}`], {
      known: [{ value: third, kind: 'token' }],
      allow: [third],
    });
    secrets.keep(first);
    expect(secrets.describe()).toEqual([{ n: 2, kind: 'token', value: second }]);
    secrets.addValue(first, 'custom');
    expect(secrets.describe().map(({ value }) => value)).toEqual([first, second]);
  });
});

describe('knownSecrets', () => {
  const valuesOf = (sources) =>
    knownSecrets({ env: {}, projects: [], loginFiles: [], ...sources }).map(({ value }) => value);

  test('takes credentials from the environment, and no words, paths, flags or ids', () => {
    const env = {
      ACME_KEY: first,
      DATABASE_URL: `postgres://app:${second}@db/app`,
      DB_PASSWORD: 'postgres',
      PWD: '/Volumes/Disk 2/web site',
      OLDPWD: '/data/c++ (x86_64)',
      PASSWORD_STORE: '/home/alex/My Keys 2',
      SSH_AUTH_SOCK: fill('/tmp/ssh-{a:10}/agent.1'),
      GOOGLE_APPLICATION_CREDENTIALS: 'C:\\keys\\account-1.json',
      USE_TOKEN: 'true',
      TERM_SESSION_ID: fill('{uuid}'),
      UNSET_TOKEN: undefined,
    };
    expect(valuesOf({ env })).toEqual([first, second]);
  });

  test('reads env files as people save them, but not examples, folders or missing projects', () => {
    const project = scratch();
    mkdirSync(join(project, '.env'));
    writeFileSync(
      join(project, '.env.local'),
      `\ufeffA_SECRET="${first}" # note\r\n\r\nexport B_KEY = ${second}\r\n# OLD_TOKEN=${third}`,
    );
    writeFileSync(join(project, '.env.example'), fill('C_SECRET={a:20}'));
    expect(valuesOf({ projects: [project, join(project, 'gone')] }).sort()).toEqual([first, second, third].sort());
  });

  test('reads the tokens in login files, even torn ones', () => {
    const file = join(scratch(), 'auth.json');
    const login = {
      a: { type: 'oauth', access: first, accountId: fill('{uuid}') },
      b: { key: second },
      refreshToken: third,
    };
    writeFileSync(file, JSON.stringify(login).slice(0, -1));
    expect(valuesOf({ loginFiles: [file, `${file}.gone`] })).toEqual([first, second, third]);
  });
});

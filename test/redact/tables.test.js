import { expect, test } from 'vitest';
import { MASK_PATTERN } from '../../src/redact/index.ts';
import { fill, redact, redactNested } from './support.js';

const blanked = (text) => text.replace(new RegExp(MASK_PATTERN, 'g'), '■');
const quoted = (cell) => (cell === 'NULL' ? cell : `'${cell}'`);

/** A name, the lines above the rows, and a row. */
const TABLES = [
  ['CSV', 'id,user,password\n', (n, cell) => `${n},u${n},${cell}\n`],
  ['CSV, first column, CRLF', 'Password,User name\r\n', (n, cell) => `${cell},u${n}\r\n`],
  ['CSV in quotes', '"name","api_key","note"\n', (n, cell) => `"Doe, J ${n}","${cell}","a ""b"", c"\n`],
  ['CSV with semicolons', 'user;password;role\n', (n, cell) => `u${n};${cell};admin\n`],
  ['CSV with blank lines', 'user,password\n\n', (n, cell) => `u${n},${cell}\n\n`],
  ['CSV with line numbers', '     1\tuser,password\n', (n, cell) => `     ${n + 2}\tu${n},${cell}\n`],
  ['TSV', 'id\ttoken\tnote\n', (n, cell) => `${n}\t${cell}\tx\n`],
  ['psql', ' id | api_key \n----+--------\n', (n, cell) => `  ${n} | ${cell}\n`],
  ['psql, one column', ' password \n----------\n', (_, cell) => ` ${cell}\n`],
  ['mysql', '+----+----------+\n| id | password |\n+----+----------+\n', (n, cell) => `| ${n} | ${cell} |\n`],
  ['boxes', '│ id │ secret │\n├────┼────────┤\n', (n, cell) => `│ ${n} │ ${cell} │\n├────┼────────┤\n`],
  [
    'sqlite3 -column',
    'id  password      role\n--  ------------  ----\n',
    (n, cell) => `${n}   ${cell.padEnd(12)}  dev\n`,
  ],
  ['Markdown', '| User | **Password** |\n|:--|--:|\n', (n, cell) => `| u${n} | \`${cell}\` |\n`],
  ['INSERT', 'INSERT INTO users (id, password) VALUES\n', (n, cell) => `(${n}, ${quoted(cell)}),\n`],
  [
    'INSERT over lines',
    'INSERT INTO "users" (\n  "name",\n  password,\n  made\n)\nVALUES\n',
    (n, cell) => `  ('O''Neil, (${n})', ${quoted(cell)}, coalesce(now(), '{"a": 1}')),\n`,
  ],
  ['COPY', 'COPY public.users (id, password) FROM stdin;\n', (n, cell) => `${n}\t${cell}\n`],
];

test.each(TABLES)('masks a whole column of %s, whatever other cells it has', (_, header, row) => {
  const cells = ['', '«Q7{a:20}»', 'NULL', '«Q7{a:20}»', 'changeme', '', '********', '«swordfish»', '«Q7{a:20}»'];
  for (const depth of [0, 1, 2]) {
    const text = fill(header + cells.map((cell, n) => row(n, cell)).join(''), depth);
    expect(blanked(redactNested(text.replace(/[«»]/g, ''), depth))).toBe(text.replace(/«[^»]*»/g, '■'));
  }
});

test.each([
  '| Field | Password | Note |\n|---|---|---|\n| login | required | x |\n| reset | optional | y |\n',
  'def connect(host, user, password,\n            port, timeout2, retries):\n',
  '    # secret, user, realm\n    (check2("Circle7"), a, b)\n',
  '  BAD_TOKEN, /* 12 */\n  UTF_8_V2=1600, /* 13 */\n',
  'GRPASSWD|5.005000|5.005000|Vn\ngv_autoload4|5.004000|5.004000|u\ngv_check|5.003007||c\n',
  'keyword\tservice\tkpasswd\nkeyword\tservice\tkrb524\n',
  'id,password\n1,\n2,NULL\n\nThen run step2 again.\n',
])('keeps %j', (text) => expect(redactNested(text, 1)).toBe(text));

test.each([
  'a,password\n',
  'a|token|b\n',
  '(password) values (',
  'password  x\n--\n',
  'COPY t (a, password) FROM stdin;\t\n',
])('finishes a long run of %j', (unit) =>
  expect(redact(`${unit.repeat(20_000)} ${fill('ghp_{a:36}')}`)).toMatch(/\[REDACTED:github-token#\d+\]$/),
);

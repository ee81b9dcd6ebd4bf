import { expect, test } from 'vitest';
import { fill, redact } from './support.js';

/** For each agent, the records of a shell call and of its result. */
const CALLS = {
  claude: (id, command, output) => [
    { message: { id: 'msg_1', content: [{ type: 'tool_use', id, name: 'Bash', input: { command } }] } },
    { message: { content: [{ tool_use_id: id, content: output }] }, toolUseResult: { stdout: output } },
  ],
  codex: (id, cmd, output) => [
    { payload: { type: 'function_call', arguments: JSON.stringify({ cmd }), call_id: id } },
    { payload: { call_id: id, output: `Process exited with code 0\nOutput:\n${output}\n` } },
  ],
  pi: (id, command, text) => [
    { id: 'a1', message: { content: [{ type: 'toolCall', id, name: 'bash', arguments: { command } }] } },
    { message: { toolCallId: id, content: [{ type: 'text', text }] } },
  ],
  opencode: (callID, command, output) => [{ callID, state: { input: { command }, output } }],
};
const linesOf = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

test.each(Object.entries(CALLS))("masks a generator's result in %s, and not that of a call beside it", (_, call) => {
  for (const [command, template] of [
    ['openssl rand -hex 32', '{h:64}'],
    ['openssl rand -hex 20', '{h:40}'],
    ['echo "$(openssl rand -base64 32)"', '{b:43}='],
    ['python3 -c "import secrets; print(secrets.token_urlsafe(32))"', '{u:43}'],
  ]) {
    const secret = fill(template);
    const [asked, ...answered] = call('call_1', command, secret);
    const text = linesOf([asked, ...call('call_2', 'docker run -d app', fill('{h:64}', 1)), ...answered]);
    expect(redact(text, 'json')).toBe(text.replaceAll(secret, '[REDACTED:secret#1]'));
  }
});

test.each([
  ['docker run -d -e SEED=$(openssl rand -hex 8) app', '{h:64}'],
  ['openssl rand -hex 32 > seed && docker run -d app', '{h:64}'],
  ['openssl rand -hex 4; git rev-parse HEAD', '{h:40}'],
])('keeps what %s prints', (command, output) => {
  const text = linesOf(CALLS.claude('call_1', command, fill(output)));
  expect(redact(text, 'json')).toBe(text);
});

test('finds the result where a batch would end after the call', () => {
  const secret = fill('{h:64}');
  const text = linesOf([{ text: ' '.repeat(65_500) }, ...CALLS.claude('call_1', 'openssl rand -hex 32', secret)]);
  expect(redact(text, 'json')).not.toContain(secret);
});

test('masks the result of each call in a long run', () => {
  const calls = Array.from({ length: 300 }, (_, n) => CALLS.codex(`call_${n}`, 'pwgen 64', fill('{h:64}', n)));
  expect(redact(linesOf(calls.flat()), 'json').match(/REDACTED/g)).toHaveLength(300);
});

test('finishes a long run of calls', () => {
  const secret = fill('{h:64}');
  const calls = linesOf([{ id: 'call_0', command: 'pwgen 8' }]).repeat(5000);
  expect(redact(calls + linesOf(CALLS.pi('call_1', 'pwgen 64', secret)), 'json')).not.toContain(secret);
});

import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { assistant, user, writeSession } from '../../support/agents/claude.js';
import { addRow, ENGINE, store, turn } from '../../support/agents/workbuddy.js';
import { fakeSecret, machine, PNG } from '../../support/machine.js';

const SLOW = { timeout: 600_000 };
const imagesIn = (request) => request.match(/(?<="url":"data:image\/png;base64,)[^"]*/g) ?? [];

describe.skipIf(!ENGINE && !process.env.BATON_TEST_ALL)("WorkBuddy's engine", () => {
  test('resumes a session that was handed over, inert, and takes back its new turns', SLOW, async () => {
    const [alex, sam] = [machine('alex', 'work/app'), machine('sam', 'dev/web site')];
    for (const each of [alex, sam]) store.prepare(each);
    const [id, secret] = [randomUUID(), fakeSecret()];
    const [notes, logo] = [join(alex.project, 'notes.txt'), join(alex.project, 'logo.png')];
    writeFileSync(notes, `HERON-NOTES deploy with ${secret}\n`);
    // Larger than a tool's text output may be.
    writeFileSync(logo, Buffer.concat([Buffer.from(PNG, 'base64'), randomBytes(120_000)]));
    const permissive = ['--permission-mode', 'bypassPermissions'];
    await turn(alex, 'Begin with PLUM-1', ['--session-id', id, ...permissive]);
    const summary = '<conversation_history_summary><summary>QUINCE-2</summary></conversation_history_summary>';
    await turn(alex, '/compact', ['--resume', id], { script: [{ text: summary }] });
    const tools = [notes, logo].map((file_path) => ({ name: 'Read', args: { file_path } }));
    const script = [{ reasoning: 'PRIVATE-THOUGHT', text: 'Reading both.', tools }];
    const images = imagesIn(
      await turn(alex, 'Remember OTTER-7 @logo.png', ['--resume', id, ...permissive], { script }),
    );
    addRow(alex, id);

    expect((await sam.json(['import', await alex.pack(['share', id])])).sessions).toMatchObject([
      { id, status: 'new' },
    ]);
    expect(store.text(sam, id)).toContain('PLUM-1');
    const made = join(sam.project, 'made.txt');
    const write = [{ tools: [{ name: 'Write', args: { file_path: made, content: 'x' } }] }];
    const request = await turn(sam, 'Now note WALRUS-9', ['-c'], { script: write });
    for (const text of [
      'QUINCE-2',
      'OTTER-7',
      'Reading both.',
      'HERON-NOTES',
      '[REDACTED:',
      join(sam.project, 'notes.txt'),
    ])
      expect(request).toContain(text);
    for (const text of ['PLUM-1', 'PRIVATE-THOUGHT', secret.slice(4), alex.home]) expect(request).not.toContain(text);
    expect(images).toHaveLength(2);
    expect(imagesIn(request).map((image, index) => image === images[index])).toEqual([true, true]);
    expect(existsSync(made)).toBe(false);

    expect((await alex.json(['import', await sam.pack(['share', id])])).sessions).toMatchObject([
      { status: 'updated' },
    ]);
    const back = await turn(alex, 'And then?', ['--resume', id]);
    for (const text of ['OTTER-7', 'WALRUS-9', secret]) expect(back).toContain(text);

    await turn(sam, 'Write it after all', ['--resume', id, ...permissive], { script: write });
    expect(existsSync(made)).toBe(true);
    const [fork] = (await alex.json(['import', await sam.pack(['share', id])])).sessions;
    const forked = await turn(alex, 'Which side is this?', ['--resume', fork.id]);
    expect(forked).toContain('Write it after all');
    expect(forked).not.toContain('And then?');
  });

  test('resumes a converted session from its summary, after its project has moved', SLOW, async () => {
    const alex = machine();
    store.prepare(alex);
    const picture = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } };
    const source = writeSession(alex, [
      user('PLUM-1'),
      assistant('Noted'),
      user('QUINCE-2', { isCompactSummary: true }),
      user([{ type: 'text', text: 'OTTER-7' }, picture]),
      assistant('Red'),
      user('What is <cb_summary>?'),
      assistant('A tag'),
    ]);
    await alex.json(['convert', source.id, '--to', 'workbuddy']);
    const cwd = join(alex.home, 'work/moved');
    await alex.json(['mv', alex.project, cwd], { cwd: alex.home });
    const request = await turn(alex, 'Go on', ['-c'], { cwd });
    expect(request.match(/PLUM-1|QUINCE-2|OTTER-7|A tag/g)).toEqual(['QUINCE-2', 'OTTER-7', 'A tag']);
    expect(imagesIn(request)).toEqual([PNG]);
  });
});

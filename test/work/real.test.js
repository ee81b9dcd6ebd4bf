import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listSessions } from '../../src/index.ts';
import * as claude from '../support/agents/claude.js';
import * as codex from '../support/agents/codex.js';
import * as opencode from '../support/agents/opencode.js';
import { calls, exec } from '../support/codex/program.js';
import { fakeSecret } from '../support/machine.js';
import { lacks } from '../support/programs.js';
import { commit, put, teammates, text } from './support.js';

/** Each resumes the session in `cwd`, with a model that replaces TODO in a file by the agent's own tools. */
const editors = {
  claude(who, id, cwd, file_path) {
    const edit = claude.call('Edit', { file_path, old_string: 'TODO', new_string: 'finished' });
    const script = [[claude.call('Read', { file_path })], [edit]];
    return claude.turn(who, 'Finish it', ['--resume', id, '--permission-mode', 'acceptEdits'], { script, cwd });
  },
  codex(who, id, cwd) {
    const script = [[calls('exec_command', { cmd: 'sed -i s/TODO/finished/ src/new.js' })]];
    return exec(who, ['-s', 'danger-full-access', 'resume', id, 'Finish it'], { script, cwd });
  },
  opencode(who, id, cwd, filePath) {
    const edit = { name: 'edit', args: { filePath, oldString: 'TODO', newString: 'finished' } };
    const script = [{ tools: [{ name: 'read', args: { filePath } }] }, { tools: [edit] }];
    return opencode.turn(who, 'Finish it', ['--session', id], { script, cwd });
  },
};

describe.each(Object.entries({ claude, codex, opencode }))('the real %s', (name, { real }) => {
  test.skipIf(lacks(name))(
    'edits a file that only the hand-off brought, and hands it back',
    { timeout: 300_000 },
    async () => {
      const [[alex, sam], secret] = [await teammates(), fakeSecret()];
      for (const who of [alex, sam]) real.configure?.(who);
      await real.use(alex);
      const [{ id }] = (await listSessions({ host: alex.host })).sessions;
      await commit(alex, { 'unpushed.txt': 'one\n' });
      put(alex.project, { 'src/new.js': `const token = "${secret}";\n// TODO\n` });
      put(sam.project, { 'app.txt': 'Work of my own\n' });

      const there = await sam.json(['import', await alex.pack(['share', id, '--with-changes']), '--apply']);
      const { project } = there.sessions[0];
      expect(there.work[0]).toMatchObject({ how: 'worktree', to: project });
      const request = await editors[name](sam, id, project, join(project, 'src/new.js'));
      expect(request).toContain('An earlier chat');
      expect(request).not.toContain(secret);

      const back = await alex.json([
        'import',
        await sam.pack(['share', id, '--with-changes'], { cwd: project }),
        '--apply',
      ]);
      expect([back.sessions[0].status, back.work[0].written]).toEqual(['updated', ['src/new.js']]);
      expect(text(alex.project, 'src/new.js')).toBe(`const token = "${secret}";\n// finished\n`);
      expect(await real.resume(alex, id, 'Thanks')).toContain('Finish it');
    },
  );
});

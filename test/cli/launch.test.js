import { expect, test } from 'vitest';
import { machine } from '../support/machine.js';

// If V8 refuses the bytecode, everything still works, only more slowly.
test('the stored bytecode loads for the command, and for the threads that it starts later', async () => {
  const program = `
    import { loadProgram, optimiseSparingly } from '${new URL('../../dist/launch.js', import.meta.url)}';
    if (process.argv[1] === 'thread') optimiseSparingly();
    console.log(loadProgram(process.argv[1]).script.cachedDataRejected);`;
  for (const role of ['command', 'thread']) {
    const { stdout } = await machine().run(process.execPath, ['--input-type=module', '--eval', program, role]);
    expect(stdout, role).toBe('false\n');
  }
});

import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { machine } from '../support/machine.js';

test('a patch is saved, and the command that is shown applies it from a subdirectory', async () => {
  const sam = machine('sam', 'dev/web/inner');
  sam.write('dev/web/a.txt', 'one\n');
  await sam.git(['init', '-q', '..']);
  const file = fileURLToPath(new URL('fixtures/share-patch.tar.zst', import.meta.url));
  const { stdout } = await sam.baton(['import', file, '--yes', '--apply', '--dir', '..']);
  expect(stdout).toContain('saved, not applied');
  await sam.git(/^ {2}git (.*)/m.exec(stdout)[1].split(' '));
  expect([sam.read('dev/web/a.txt'), sam.read('dev/web/new.txt')]).toEqual(['one\ntwo\n', 'new\n']);
});

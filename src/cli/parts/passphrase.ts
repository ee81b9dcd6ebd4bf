import { text } from 'node:stream/consumers';
import { BatonError, UsageError } from '../../base/errors.ts';
import type { Ui } from '../ui.ts';

/** From BATON_PASSPHRASE, the terminal or standard input; never from a flag, which other users could see. */
export async function getPassphrase(ui: Ui, { isNew = false } = {}): Promise<string> {
  const ask = (message: string): Promise<string> =>
    ui.prompt<string>(({ password }, io) => password({ message, ...io }));
  const given = ui.host.env.BATON_PASSPHRASE;
  const passphrase =
    given || (ui.hasTerminal ? await ask('Passphrase') : (await text(process.stdin)).split(/\r?\n/)[0]);
  if (!passphrase) throw new UsageError('A passphrase is needed. Set BATON_PASSPHRASE, or give it on standard input.');
  if (isNew && !given && ui.hasTerminal && (await ask('The same again')) !== passphrase) {
    throw new BatonError('The two passphrases differ. Nothing was written.');
  }
  return passphrase;
}

import { text } from 'node:stream/consumers';
import { BatonError, UsageError } from '../../base/errors.ts';
import { anyOf } from '../../base/text.ts';
import { generatePassphrase } from '../../flows/passphrase.ts';
import type { Ui } from '../ui.ts';

/** From BATON_PASSPHRASE, the terminal or standard input; never from a flag, which other users could see. */
export async function getPassphrase(ui: Ui, { isNew = false } = {}): Promise<string> {
  const given = ui.host.env.BATON_PASSPHRASE;
  const passphrase =
    given || (ui.hasTerminal ? await ui.secret('Passphrase') : (await text(process.stdin)).split(/[\r\n]/)[0]);
  if (!passphrase) throw new UsageError('A passphrase is needed. Set BATON_PASSPHRASE, or give it on standard input.');
  if (isNew && !given && ui.hasTerminal && (await ui.secret('The same again')) !== passphrase) {
    throw new BatonError('The two passphrases differ. Nothing was written.');
  }
  return passphrase;
}

const LEAST_BITS = 50;
const WEAK = 'This passphrase is too easy to guess. Use five or more unrelated words, or 12 random characters.';

/** For a file that anyone who gets hold of it can try passphrases on. A script's own choice only gets a warning. */
export async function newPassphrase(ui: Ui): Promise<string> {
  if (!ui.hasTerminal || ui.host.env.BATON_PASSPHRASE) {
    const given = await getPassphrase(ui);
    if (!isWeak(given)) return given;
    if (ui.asks) throw new BatonError(`${WEAK} Change or unset BATON_PASSPHRASE.`);
    ui.warn(WEAK);
    return given;
  }
  const offered = generatePassphrase();
  const typed = await ui.secret(`Passphrase, or Enter for this one: ${offered}`, (text) =>
    text && isWeak(text) ? WEAK : undefined,
  );
  const passphrase = typed || offered;
  const again = typed ? 'The same again' : 'Write it down away from this machine, then type it';
  await ui.secret(again, (text) =>
    text === passphrase ? undefined : 'That is not the same. Try again, or press Escape.',
  );
  return passphrase;
}

const COMMON = new RegExp(
  anyOf(
    /p[a@4]ss(w[o0]rd|phrase)?|qwerty(uiop)?|asdf(ghjkl)?/,
    /letmein|welcome|iloveyou|admin|secret|baton|laptop|correct.?horse.?battery.?staple/,
    /(19|20)\d\d/,
  ),
  'gi',
);

/** A rough count of the guesses needed: a word is one choice among thousands, and repeats and runs add nothing. */
export function isWeak(passphrase: string): boolean {
  const plain = passphrase.replace(COMMON, '?').replace(/(.+?)\1+/gsu, '$1');
  let bits = 0;
  for (const token of new Set(plain.match(/[A-Z]?[a-z]+|\d+|\S/gu))) {
    const codes = [...token].map((character) => character.codePointAt(0) ?? 0);
    const unforeseen = codes.filter((code, at) => Math.abs(code - codes[at - 1]) !== 1).length;
    if (/^\d/.test(token)) bits += 3.3 * unforeseen;
    else if (codes.length === 1) bits += /[-_.]/.test(token) ? 1 : 5.5;
    else bits += Math.min(4.7 * unforeseen, Math.max(12, 2 * unforeseen)) + (/^[A-Z]/.test(token) ? 1 : 0);
  }
  return bits < LEAST_BITS;
}

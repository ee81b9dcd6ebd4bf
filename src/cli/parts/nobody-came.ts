import { closeSync, existsSync, openSync, renameSync, rmSync } from 'node:fs';
import { writeAll } from '../../base/disk.ts';
import { encrypt } from '../../bundle/encryption.ts';
import { type LinkChoices, linkPublisher } from '../../flows/links.ts';
import { outputPath, type PreparedBundle } from '../../flows/pack/index.ts';
import { generatePassphrase } from '../../flows/passphrase.ts';
import { readChunks } from '../../jsonl/lines.ts';
import type { Ui } from '../ui.ts';
import { showEncrypted, showLink } from './invitations.ts';

/** Offers the bundle that was reviewed, as it is, in a form that needs no waiting. Returns false if neither is wanted. */
export async function offerFileOrLink(bundle: PreparedBundle, choices: LinkChoices, ui: Ui): Promise<boolean> {
  // A link gets pasted into a chat, which is no place for unmasked secrets.
  const publish = bundle.summary.redacted ? await linkPublisher(choices).catch(() => undefined) : undefined;
  const options = [
    { value: 'file', label: 'Write an encrypted file' },
    ...(publish ? [{ value: 'link', label: 'Upload it to your relay, and print a link' }] : []),
    { value: 'stop', label: 'Neither' },
  ];
  const message = 'Nobody entered the code. Hand it over another way?';
  const choice = await ui.select(message, options);
  if (choice === 'file') await writeEncrypted(bundle, ui);
  if (choice === 'link' && publish) showLink({ ...bundle.summary, ...(await publish(bundle)) }, ui);
  return choice !== 'stop';
}

async function writeEncrypted(bundle: PreparedBundle, ui: Ui): Promise<void> {
  const out = outputPath(ui.host, '.', `${bundle.filename}.age`);
  if (existsSync(out)) await ui.confirm(`Replace ${out}?`, { isFinal: true });
  const passphrase = generatePassphrase();
  const temporary = `${out}.${process.pid}.tmp`;
  const [plain, sealed] = [openSync(bundle.path, 'r'), openSync(temporary, 'wx', 0o600)];
  try {
    const bytes = await writeAll(sealed, encrypt(readChunks(plain), passphrase)).finally(() => closeSync(sealed));
    renameSync(temporary, out);
    showEncrypted(out, passphrase, { ...bundle.summary, bytes }, ui);
  } finally {
    closeSync(plain);
    rmSync(temporary, { force: true });
  }
}

import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isFolder } from '../base/disk.ts';
import { BatonError, UsageError } from '../base/errors.ts';
import { findingsOf } from '../flows/findings.ts';
import { type Inspection, inspect, inspectSessions, type Readable } from '../flows/inspect.ts';
import { typedPath } from '../flows/options.ts';
import { defineVerb } from './command.ts';
import { inspectionLines } from './parts/inspection-report.ts';
import { PACK_OPTIONS, packOptions, SELECTION_OPTIONS } from './parts/packing.ts';
import { getPassphrase } from './parts/passphrase.ts';
import { withSelection } from './parts/selection.ts';
import { conversationsOf, inBatches, printTranscripts } from './parts/transcripts.ts';
import type { Ui } from './ui.ts';

export const verb = defineVerb({
  positionals: { file: { type: 'string', array: true, describe: 'A bundle, or the ids of sessions on this machine' } },
  options: {
    transcript: { type: 'boolean', describe: 'Also print the conversation' },
    html: { type: 'string', describe: 'Also write it all to this file, as one offline page' },
    ...SELECTION_OPTIONS,
    ...PACK_OPTIONS,
  },
  examples: [
    ['$0 inspect fix.tar.zst', 'Verify a bundle and list what it holds'],
    ['$0 inspect fix.tar.zst --html fix.html', 'Read it in a browser'],
    ['$0 inspect 3f2a --transcript', 'Read what sharing one of your sessions would send'],
  ],
  async run(args, ui) {
    const { file: names = [], transcript, html } = args;
    const page = html === undefined ? undefined : await pagePath(html, ui);

    async function read(inspection: Inspection, content: Readable): Promise<void> {
      if (page) await writePage(page, inspection, content, ui);
      const conversations = transcript && ui.json ? conversationsOf(content) : undefined;
      ui.result({ ...inspection, page, conversations }, inspectionLines(inspection));
      if (transcript && !ui.json) await printTranscripts(content, ui);
      if (page) ui.show([`Wrote ${page}. Open it in a browser.`]);
    }

    const reading = transcript || page ? { read } : {};
    const packing = packOptions({ ...args, ids: names }, ui);
    const bundle = names.find((name) => isFileName(name, ui));
    if (bundle !== undefined) {
      const { project, agent, last, mask, withContext, withChanges, redact } = packing;
      if (names.length > 1) throw new UsageError('Give one bundle, or only the ids of sessions.');
      if (
        project ||
        agent ||
        last ||
        packing.this ||
        packing.turns ||
        packing.lastTurns ||
        packing.message ||
        mask ||
        withContext ||
        withChanges ||
        !redact
      )
        throw new UsageError('A bundle is shown whole, as it is. Options that select or pack are for sessions.');
    }
    const inspection = await (bundle === undefined
      ? inspectSessions({ ...(await withSelection(packing, ui)), ...reading })
      : inspect(bundle, { ...ui.controls, ...reading, passphrase: () => getPassphrase(ui) }));
    if (!reading.read) ui.result(inspection, inspectionLines(inspection));
  },
});

/** A file that exists, or a name that no session could have. */
function isFileName(name: string, { host }: Ui): boolean {
  const path = typedPath(host, name);
  return (existsSync(path) && !isFolder(path)) || /[\\/]|\.(?!jsonl$)/.test(name);
}

async function pagePath(typed: string, { host }: Ui): Promise<string> {
  const { outputPath } = await import('../flows/pack/index.ts');
  const path = outputPath(host, typed, 'baton.html', '--html');
  // With the page's name forgotten, `--html fix.tar.zst` would replace the bundle.
  if (existsSync(path) && !/\.html?$/i.test(path))
    throw new BatonError(`${path} exists and is not an .html file. Give --html the name of the page to write.`);
  return path;
}

async function writePage(path: string, inspection: Inspection, content: Readable, ui: Ui): Promise<void> {
  const { pageOf } = await import('../view/page.ts');
  const temporary = join(dirname(path), `.baton-${randomUUID()}.tmp`);
  const descriptor = openSync(temporary, 'wx', 0o600);
  try {
    const write = (pieces: string[]): void => writeFileSync(descriptor, pieces.join(''));
    await inBatches(pageOf(findingsOf(inspection), content), write, ui).finally(() => closeSync(descriptor));
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}

import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isFolder } from '../base/disk.ts';
import { BatonError, UsageError } from '../base/errors.ts';
import { typedPath } from '../base/host.ts';
import { oneLine } from '../base/text.ts';
import { findingsOf, inBrief } from '../flows/findings.ts';
import { type Inspection, inspect, inspectSessions, type Readable } from '../flows/inspect.ts';
import { defineVerb } from './command.ts';
import { PACK_OPTIONS, packOptions, SELECTION_OPTIONS } from './parts/packing.ts';
import { getPassphrase } from './parts/passphrase.ts';
import { abridged, labelled, table } from './parts/printing.ts';
import { withSelection } from './parts/selection.ts';
import { conversationsOf, inBatches, printTranscripts } from './parts/transcripts.ts';
import type { Ui } from './ui.ts';

export const verb = defineVerb({
  positionals: { file: { type: 'string', array: true, describe: 'A bundle, or the ids of sessions on this machine' } },
  options: {
    transcript: { type: 'boolean', describe: 'Also print the conversation' },
    html: { type: 'string', describe: 'Also write it all to this file, as one offline page' },
    markdown: {
      type: 'string',
      describe: 'Also write the conversation to this file, for a pull request or a bug report',
    },
    ...SELECTION_OPTIONS,
    ...PACK_OPTIONS,
  },
  examples: [
    ['$0 inspect fix.tar.zst', 'Verify a bundle and list what it holds'],
    ['$0 inspect fix.tar.zst --html fix.html', 'Read it in a browser'],
    ['$0 inspect 3f2a --transcript', 'Read what sharing one of your sessions would send'],
    ['$0 inspect --last --markdown session.md', 'Write your last session as masked Markdown'],
  ],
  async run(args, ui) {
    const { file: names = [], transcript, html, markdown } = args;
    const page = html === undefined ? undefined : await viewPath(html, PAGE, ui);
    const document = markdown === undefined ? undefined : await viewPath(markdown, DOCUMENT, ui);
    if (page && page === document) throw new UsageError('Give --html and --markdown a file each.');

    async function read(inspection: Inspection, content: Readable): Promise<void> {
      if (page) await writeView(page, (await import('../view/page.ts')).pageOf(findingsOf(inspection), content), ui);
      if (document)
        await writeView(document, (await import('../view/document.ts')).documentOf(content, inspection.message), ui);
      const conversations = transcript && ui.json ? conversationsOf(content) : undefined;
      ui.result({ ...inspection, page, markdown: document, conversations }, inspectionLines(inspection));
      if (transcript && !ui.json) await printTranscripts(content, ui);
      if (page) ui.show([`Wrote ${page}. Open it in a browser.`]);
      if (document) ui.show([`Wrote ${document}. Read it before you post it.`]);
    }

    const reading = transcript || page || document ? { read } : {};
    const packing = packOptions({ ...args, ids: names }, ui);
    const bundle = names.find((name) => isFileName(name, ui));
    if (bundle !== undefined) {
      if (names.length > 1) throw new UsageError('Give one bundle, or only the ids of sessions.');
      if (
        !args.redact ||
        Object.keys({ ...SELECTION_OPTIONS, ...PACK_OPTIONS }).some((flag) => flag !== 'redact' && args[flag])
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

const PAGE = { flag: '--html', ending: 'html', endings: /\.html?$/i };
const DOCUMENT = { flag: '--markdown', ending: 'md', endings: /\.(md|markdown)$/i };

async function viewPath(typed: string, { flag, ending, endings }: typeof PAGE, { host }: Ui): Promise<string> {
  const { outputPath } = await import('../flows/pack/index.ts');
  const path = outputPath(host, typed, `baton.${ending}`, flag);
  // With the page's name forgotten, `--html fix.tar.zst` would replace the bundle.
  if (existsSync(path) && !endings.test(path))
    throw new BatonError(`${path} exists and is not an .${ending} file. Give ${flag} the name of the file to write.`);
  return path;
}

async function writeView(path: string, view: Iterable<string>, ui: Ui): Promise<void> {
  const temporary = join(dirname(path), `.baton-${randomUUID()}.tmp`);
  const descriptor = openSync(temporary, 'wx', 0o600);
  try {
    const write = (chunks: string[]): void => writeFileSync(descriptor, chunks.join(''));
    await inBatches(view, write, ui).finally(() => closeSync(descriptor));
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}

const SHOWN_ROWS = 40;

function inspectionLines(inspection: Inspection): string[] {
  return findingsOf({ ...inspection, state: inBrief(inspection.state) }).flatMap(
    ({ label, text, tone, rows = [], items = [], values = [] }) => {
      const lines = [
        ...items.map(({ name, detail }) => `  ${oneLine(`${name} ${detail}`)}`),
        ...table(rows, '  '),
        ...values.map((value) => value.replace(/^/gm, '  ')),
      ];
      return [...labelled(label, text), ...(tone === 'bad' || tone === 'warn' ? lines : abridged(lines, SHOWN_ROWS))];
    },
  );
}

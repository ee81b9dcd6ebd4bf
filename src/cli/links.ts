import { UsageError } from '../base/errors.ts';
import { formatBytes } from '../base/text.ts';
import { findOwnLink, type ListedLink, listLinks, revokeLink } from '../flows/links.ts';
import { defineVerb } from './command.ts';
import { clip, localTime, table } from './parts/printing.ts';
import { showEvent } from './parts/transfer.ts';
import type { Ui } from './ui.ts';

const TITLE_WIDTH = 40;

export const verb = defineVerb({
  positionals: {
    action: {
      type: 'string',
      choices: ['list', 'revoke'],
      coerce: (name: string): string => String(name).toLowerCase(),
      describe: 'What to do; list by default',
    },
    url: { type: 'string', describe: 'The link to revoke' },
  },
  options: {},
  examples: [
    ['$0 links', 'List the links that you sent, with their uses'],
    ['$0 links revoke URL', 'Delete one from its relay'],
  ],
  async run({ action, url }, ui) {
    if ((action === 'revoke') !== (url !== undefined)) {
      throw new UsageError('Use "baton links" alone, or "baton links revoke URL".');
    }
    if (url === undefined) return list(ui);
    const link = findOwnLink(url, ui.controls);
    await ui.confirm(`Revoke the link to "${link.title}"?`, { isFinal: true });
    await revokeLink(url, { ...ui.controls, onEvent: (event) => showEvent(event, ui) });
    ui.result({ revoked: link.url }, ['Revoked. Whoever has downloaded it keeps their copy.']);
  },
});

async function list(ui: Ui): Promise<void> {
  const links = await listLinks(ui.controls);
  const rows = table(links.map(rowOf));
  const lines = links.flatMap(({ url }, index) => [rows[index], `  ${url}`]);
  ui.result(links, lines.length > 0 ? lines : ['You have no links. "baton send --link" makes one.']);
  ui.warn(...new Set(links.flatMap(({ problem }) => problem ?? [])));
}

function rowOf({ title, bytes, uses, maxUses, expiresAt, state }: ListedLink): string[] {
  const used = `${uses ?? '?'}${maxUses ? ` of ${maxUses}` : ''} ${(maxUses ?? uses) === 1 ? 'use' : 'uses'}`;
  return [clip(title, TITLE_WIDTH), formatBytes(bytes), state, used, `expires ${localTime(expiresAt)}`];
}

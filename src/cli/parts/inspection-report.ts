import type { Inspection } from '../../flows/inspect.ts';
import { formatBytes, oneLine, plural } from '../../text.ts';
import { grantLines, nameOf, section } from './landing-report.ts';
import { abridged, counted, labelled, table } from './layout.ts';

const FATES: Record<Inspection['extras'][number]['needs'], string> = {
  none: 'lands',
  context: 'lands only with --with-context or --trust',
  trust: 'lands only with --trust',
  never: 'never lands',
};

export function inspectionLines(inspection: Inspection): string[] {
  const { kind, createdAt, os, bytes, sessions, roots, masks, secrets, extras } = inspection;
  const sessionRows = sessions.map(({ agent, id, turns, bytes, title }) => [
    agent,
    id,
    plural(turns, 'turn'),
    formatBytes(bytes),
    title.slice(0, 60),
  ]);
  const rootRows = roots.map((root) => {
    const git = root.role === 'project' ? root.git : undefined;
    return [
      root.role,
      root.path,
      [git?.remote, git?.branch, git?.commit?.slice(0, 10), git?.dirty && 'dirty'].filter(Boolean).join(', '),
    ];
  });
  const notConversation = counted(inspection.notConversation);
  return [
    ...labelled(
      'Bundle',
      `${kind === 'export' ? 'an export' : 'a share'} of ${formatBytes(bytes)}, made on ${os} at ${createdAt}; verified`,
    ),
    ...section('Sessions', abridged(table(sessionRows, '  '), 40)),
    ...section('Roots', abridged(table(rootRows, '  '), 40)),
    ...labelled(
      'Masks',
      Object.entries(masks)
        .map(([name, count]) => `${count} ${name}`)
        .join(', ') || 'none',
    ),
    ...labelled('Secrets', secrets.length > 0 ? 'still present' : 'none found'),
    ...abridged(
      table(
        secrets.map(({ kind, count, place }) => [kind, `${count}x`, `in ${place}`]),
        '  ',
      ),
    ),
    ...labelled('Not scanned', counted(inspection.unscanned)),
    ...labelled('Held back', notConversation && `${notConversation} (dropped on landing, without --trust)`),
    ...section(
      'Also',
      extras.flatMap((extra) => [
        `  ${oneLine(`${nameOf(extra)}: ${FATES[extra.needs]}`)}`,
        ...grantLines(extra.grants),
      ]),
    ),
    ...inspection.notes.flatMap((note) => labelled('Note', note)),
  ];
}

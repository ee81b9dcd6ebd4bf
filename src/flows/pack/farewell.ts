import { BatonError, errorMessage } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { plural } from '../../base/text.ts';
import { VERIFY } from '../../bundle/workers/open-task.ts';
import { type FileOptions, openFile } from '../../carriers/file.ts';
import { isMissedByOwner } from '../../session/counts.ts';
import type { Packing } from './packing.ts';
import type { PackSummary } from './summary.ts';

// What someone must know before they wipe the machine that an export was made on.

/** Opens the file as an import would, and checks every entry against its hash. */
export async function readBack(
  host: Host,
  path: string,
  { passphrase, signal, onProgress }: FileOptions,
): Promise<void> {
  try {
    const source = await openFile(host, path, { passphrase, signal });
    try {
      let done = 0;
      for await (const bytes of source.read(VERIFY, undefined, signal)) {
        done += bytes;
        onProgress?.({ phase: 'unpacking', done, total: Math.max(done, source.plainBytes ?? 0) });
      }
    } finally {
      source.close();
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw new BatonError(`The export does not read back, so it was not kept: ${errorMessage(error)} Try another disk.`);
  }
}

/** What the sessions of an export lose, now or on arrival. */
export function sessionLosses({ sessions }: Packing, { masked, leftOut }: PackSummary): string[] {
  const undone = sessions.flatMap(({ adapter, session, counts }) => {
    const [turns, messages] = [counts.leftOut.of('rewound turns'), counts.leftOut.of('undone messages')];
    const count = turns > 0 ? plural(turns, 'turn') : plural(messages, 'message');
    return turns + messages > 0 ? `${adapter.label} session ${session.id}: ${count} that you had rolled back` : [];
  });
  const reasoning = sessions.filter(({ counts }) => counts.kept.of('reasoning') > 0).length;
  const others = Object.entries(leftOut).filter(
    ([kind]) => isMissedByOwner(kind) && kind !== 'rewound turns' && kind !== 'undone messages',
  );
  return [
    ...(masked.length > 0 ? [`The values behind ${plural(masked.length, 'mask')}`] : []),
    ...undone,
    ...(others.length > 0 ? [`In sessions: ${others.map(([kind, count]) => `${kind} (${count})`).join(', ')}`] : []),
    ...(reasoning > 0
      ? [
          `Signed reasoning in ${plural(reasoning, 'session')}, if a path in them changes, as under another user name. ` +
            'It is in the file, but the vendor accepts it only after the very same text.',
        ]
      : []),
  ];
}

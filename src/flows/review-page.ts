import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { MIB } from '../base/limits.ts';
import { findingsOf } from './findings.ts';
import { inspect } from './inspect.ts';
import type { FlowOptions } from './options.ts';
import type { PreparedBundle } from './pack/index.ts';

/** A phone has to hold the whole page, and the sender to wait while it is made. */
const MAX_SHOWN_BYTES = 32 * MIB;

/** The page that `inspect --html` writes, under gzip. Returns undefined for a bundle that is too large or has a passphrase. */
export async function compressedPage(bundle: PreparedBundle, options: FlowOptions): Promise<Buffer | undefined> {
  const { host, signal, onProgress } = options;
  const { bytes, sessions } = bundle.summary;
  const plainBytes = sessions.reduce((sum, session) => sum + session.bytes, 0);
  if (Math.max(bytes, plainBytes) > MAX_SHOWN_BYTES || bundle.filename.endsWith('.age')) return undefined;
  const { pageOf } = await import('../view/page.ts');
  let page: Buffer | undefined;
  await inspect(bundle.path, {
    host,
    signal,
    onProgress,
    async read(inspection, content) {
      page = await pipeline(pageOf(findingsOf(inspection), content), createGzip(), buffer, { signal });
    },
  });
  return page;
}

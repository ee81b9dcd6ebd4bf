import type { Host } from '../base/host.ts';
import { type Manifest, projectAt } from '../bundle/manifest.ts';
import { workFolder } from '../bundle/names.ts';
import { toBatches } from '../jsonl/lines.ts';
import type { SessionFile } from '../session/adapter.ts';
import type { Grant } from '../session/extras/grants.ts';
import { entryOfBlob } from '../work/format.ts';
import { grantsOf, namesOfBlobs, newLinesOf, summariseWork } from '../work/summary.ts';
import type { WorkSummary } from '../work/types.ts';
import type { Unpacked } from './land/unpack.ts';
import { maskShownWork, parcelsOf } from './land/work.ts';

export interface InspectedWork {
  work: (WorkSummary & { grants: Grant[] })[];
  /** The new lines of every version of every file, and the commits' authors and messages. */
  files: SessionFile[];
  /** For an entry of the bundle, the file that it belongs to. */
  paths: Map<string, string>;
}

export function inspectWork(host: Host, manifest: Manifest, unpacked: Unpacked): InspectedWork {
  const inspected: InspectedWork = { work: [], files: [], paths: new Map() };
  for (const [project, parcel] of parcelsOf(unpacked)) {
    inspected.work.push({ ...summariseWork(projectAt(manifest, project).path, parcel), grants: grantsOf(parcel) });
    for (const [blob, path] of namesOfBlobs(parcel)) {
      const name = `code/${blob + 1}/${path}`;
      inspected.paths.set(`${workFolder(project)}/${entryOfBlob(blob, false)}`, `./${path}`);
      inspected.files.push({ name, read: () => toBatches([newLinesOf(parcel, blob)], name) });
    }
  }
  maskShownWork(host, inspected.work);
  return inspected;
}

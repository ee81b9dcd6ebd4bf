import { setImmediate } from 'node:timers/promises';
import type { Host } from '../base/host.ts';
import { VERSION } from '../base/version.ts';
import { FORMAT, FORMAT_VERSION, type Manifest, parseManifest } from '../bundle/manifest.ts';
import { entryName, isSafeName } from '../bundle/names.ts';
import { syntaxOf } from '../jsonl/formats.ts';
import { editTexts } from '../jsonl/lines.ts';
import { createNeutraliser } from '../rewrite/index.ts';
import type { SessionFile } from '../session/adapter.ts';
import { type Contents, findRoots, plainRoots } from './contents.ts';
import type { Source } from './source.ts';

/** A source of files that are in no bundle. Their paths are rewritten as a bundle's are. `close` releases them. */
export function sourceOfContents(host: Host, contents: Contents, close: () => void): Source {
  const { roots, indexOf } = findRoots(host, contents);
  const neutralise = createNeutraliser(plainRoots(roots));
  const titles = editTexts(
    contents.sessions.map(({ session }) => session.title),
    neutralise,
  );
  const files: SessionFile[] = [];
  const sessions = contents.sessions.map(({ session: { agent, id, project, updatedAt }, files: own }, index) => {
    const folder = `sessions/${agent}/${index}`;
    for (const { name, read } of own()) files.push({ name: `${folder}/${name}`, read });
    return { agent, id, folder, project: indexOf(project), title: titles[index], updatedAt };
  });
  const extras = contents.extras.map(({ name, adapter, project, executable, read }) => {
    const index = project === undefined ? undefined : indexOf(project);
    const file = [index === undefined ? 'setup' : `projects/${index}`, adapter?.name ?? [], name].flat().join('/');
    files.push({ name: file, read });
    return { file, name, agent: adapter?.name, project: index, executable };
  });
  const manifest: Manifest = {
    format: FORMAT,
    version: FORMAT_VERSION,
    tool: VERSION,
    kind: contents.kind,
    createdAt: new Date().toISOString(),
    os: contents.origin?.os ?? host.os,
    roots,
    sessions,
    extras: extras.filter(({ file }) => isSafeName(file)),
  };
  const safe = files.filter(({ name }) => isSafeName(name));

  const read: Source['read'] = async function* (task, setup, signal) {
    const job = await task.start(setup, 0);
    for (const { name, read } of safe) {
      const [entry, syntax] = [entryName(name, 0, true), syntaxOf(name)];
      yield (await job({ name: entry, bytes: Buffer.alloc(0) })).output;
      for (const batch of read()) {
        yield (await job({ name: entry, bytes: syntax ? neutralise(batch, syntax) : batch })).output;
        // Lets a Ctrl-C through.
        await setImmediate();
        signal?.throwIfAborted();
      }
    }
  };
  return {
    // The contents are another program's, so the manifest is checked as a bundle's is.
    manifest: parseManifest(Buffer.from(JSON.stringify(manifest))),
    bytes: 0,
    leftOut: { 'files with unsafe names': files.length - safe.length },
    read,
    close,
  };
}

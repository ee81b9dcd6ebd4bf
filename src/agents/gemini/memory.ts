import { join } from 'node:path';
import { entriesOf } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import type { Memory } from '../../session/extras/source.ts';
import { asRecorded, isHash, markersOf, Projects, projectFolder, slugFor } from './projects.ts';

const memoryIn = (host: Host, slug: string): string => join(projectFolder(host, slug), 'memory');

export const memory: Memory = {
  kind: 'memory',
  name: 'memory/',
  perDirectory: true,
  path: (host, project) => memoryIn(host, slugFor(host, project)),

  marker(host, project) {
    const slug = slugFor(host, project);
    return isHash(slug) ? undefined : { path: markersOf(host, slug)[0], text: asRecorded(project) };
  },

  survey(host, known) {
    const owners = [...new Projects(host).owners].filter(([slug]) => entriesOf(memoryIn(host, slug)).length > 0);
    return { placed: owners.map(([, project]) => project).filter((project) => !known.includes(project)), unplaced: [] };
  },
};

import { join } from 'node:path';
import type { Host } from '../../src/base/host.ts';
import { dataDirBy } from '../../src/base/host.ts';

// Acme is an invented agent, whose adapter is the pattern for a new one. It keeps `projects/NAME/ID.jsonl`, and its
// subagents' logs in a folder `ID` beside that.

export const dataDir = dataDirBy('ACME_HOME', '.acme');
export const projectsDir = (host: Host): string => join(dataDir(host), 'projects');

/** Many paths share one name, so a name is never decoded. */
export const folderName = (project: string): string => project.replace(/[^A-Za-z0-9]/g, '-');

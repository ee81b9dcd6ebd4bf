import { existsSync, statSync } from 'node:fs';
import { readText } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import { MIB } from '../../base/limits.ts';
import { MASK_PATTERN } from '../../redact/index.ts';
import type { Adapter, Problem } from '../adapter.ts';
import { OPAQUE } from './folders.ts';
import { readMachineExtras } from './read.ts';
import { referencesIn } from './references.ts';
import { VENDORED } from './whole.ts';

/** The masks that are left in an agent's set-up, and the scripts and files that it names and that are not there. */
export function diagnoseSetup(host: Host, adapter: Adapter, projects: string[]): Problem[] {
  const scope = { projects, wantsProject: () => true, isWholeMachine: true, isWholeCopy: true, notes: [] };
  const files = readMachineExtras(host, adapter, scope).flatMap(({ kind, name, path }) => {
    const isRecord = kind === 'memory' || kind === 'history' || CONVERSATION.test(name);
    if (!path || isRecord || VENDORED.test(name) || name.endsWith(OPAQUE)) return [];
    return kind === 'settings' || statSync(path).size <= MIB ? path : [];
  });
  return [...new Set(files)].flatMap((file) => {
    const text = readText(file) ?? '';
    const lines = text.split('\n');
    const masks = lines.flatMap((line, index) => {
      const mask = MASK_PATTERN.exec(line)?.[0];
      return mask
        ? `${file}:${index + 1} holds the mask ${mask}. Put the real value in, or import an unmasked export.`
        : [];
    });
    // A script may test for a file before it runs it, and a command or skill names files of whichever project it is used in.
    const isStrict =
      !text.startsWith('#!') && !/[\\/](commands?|skills?|agents?|prompts|plugins)[\\/].*\.md$/.test(file);
    const missing = (isStrict ? referencesIn(host, file, text) : []).flatMap(({ kind, path, written }) => {
      if (existsSync(path) || MASK_PATTERN.test(written)) return [];
      const line = lines.findIndex((each) => each.includes(written)) + 1;
      return `${file}${line > 0 ? `:${line}` : ''} ${kind === 'script' ? 'runs' : 'refers to'} ${path}, which is missing.`;
    });
    return [...new Set([...masks, ...missing])].map((message) => ({ message }));
  });
}

/** What sessions left beside the set-up. A mask in it decides nothing. */
const CONVERSATION = /^[^/]+\/(plans|todos|paste-cache|memories)\/|\.jsonl$/;

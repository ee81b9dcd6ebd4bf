import { groupBy } from '../../base/groups.ts';
import { oneLine, plural } from '../../base/text.ts';
import type { Grant } from '../../session/extras/grants.ts';
import type { ExtraOutcome } from '../../session/extras/land.ts';

// The parts of a plan that only a whole machine's set-up makes long.

export function asideLines(extras: ExtraOutcome[]): string[] {
  return extras.flatMap(({ path, aside = [] }) =>
    aside.map(({ file, line, setting, reason }) => {
      return `  ${oneLine(`${file}:${line}: ${setting ? `${setting} of ${path}` : path} ${reason}`)}`;
    }),
  );
}

const PACKAGES = /^.*?\/(node_modules|\.git)\//;

/** One entry for the files of a folder that a package manager or git filled, of which only sizes are known. */
export function withPackagesFolded(extras: ExtraOutcome[]): ExtraOutcome[] {
  const groups = groupBy(extras, (extra) => {
    const folder = extra.grants.every(({ kind }) => kind === 'unshown') && PACKAGES.exec(extra.name)?.[0];
    return folder ? `${extra.agent} ${extra.project} ${extra.status} ${folder}` : extra;
  });
  return [...groups.values()].map(([first, ...others]) => {
    if (others.length === 0) return first;
    const name = PACKAGES.exec(first.name)?.[0] ?? first.name;
    const grant: Grant = { kind: 'unshown', setting: name, value: plural(others.length + 1, 'installed file') };
    return { ...first, name, grants: first.grants.length > 0 ? [grant] : [] };
  });
}

/** A shorter value is quicker to read again than to look for. */
const LONG_VALUE = 120;
const LONG_RUN = 3;

/**
 * Sessions store the same prompts and tool lists under several names, and again for each date or folder. A value is
 * given once with all its names, and of a text only the lines that no earlier one has.
 */
export function withoutRepeats<Group extends { grants: Grant[] }>(groups: Group[]): Group[] {
  const firstNames = new Map<string, string>();
  const shownLines = new Set<string>();
  function abridge({ setting, value }: Grant): string {
    if (value.length <= LONG_VALUE) return value;
    const first = firstNames.get(value);
    if (first !== undefined) return `(as ${first} above)`;
    firstNames.set(value, setting);
    const runs: { isShown: boolean; lines: string[] }[] = [];
    const lines = value.split('\n');
    for (const line of lines) {
      const isShown = shownLines.has(line);
      if (runs.at(-1)?.isShown === isShown) runs.at(-1)?.lines.push(line);
      else runs.push({ isShown, lines: [line] });
    }
    for (const line of lines) shownLines.add(line);
    const isFolded = ({ isShown, lines }: (typeof runs)[number]): boolean =>
      isShown && (lines.length >= LONG_RUN || lines.join('').length > LONG_VALUE);
    return runs
      .flatMap((run) => (isFolded(run) ? `(${plural(run.lines.length, 'line')} shown above)` : run.lines))
      .join('\n');
  }
  return groups.map((group) => {
    const alike = groupBy(group.grants, (grant) =>
      grant.value.length > LONG_VALUE ? grant : `${grant.kind} ${grant.value}`,
    );
    const grants = [...alike.values()].map((each) => ({
      ...each[0],
      setting: each.map(({ setting }) => setting).join(', '),
      value: abridge(each[0]),
    }));
    return { ...group, grants };
  });
}

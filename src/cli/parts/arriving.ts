import { agentName, isAgent, loadAdapter, registrationOf } from '../../agents/index.ts';
import { oneLine, plural } from '../../base/text.ts';
import type { Source } from '../../carriers/source.ts';
import { type LandOptions, previewPlacements } from '../../flows/land/index.ts';
import type { Placement } from '../../flows/land/placement.ts';
import { installedAgents, isInstalled } from '../../flows/programs.ts';
import { amountOfWork } from '../../work/rows.ts';
import type { Ui } from '../ui.ts';
import { grantLines } from './files-report.ts';
import { abridged, listed } from './printing.ts';
import { destinationOf } from './work-report.ts';

// The questions that a terminal puts before a bundle's plan is made.

export async function settle(bundle: Source, given: LandOptions, ui: Ui): Promise<LandOptions> {
  ui.show([contentsOf(bundle)]);
  const options = await (bundle.manifest.kind === 'share' ? settleShare : settleExport)(bundle, given, ui);
  return withApplying(bundle, options, ui);
}

/** So that the questions have a subject. Titles wait for the plan, which masks them. */
function contentsOf({ manifest: { kind, sessions, work } }: Source): string {
  const agents = listed([...new Set(sessions.map(({ agent }) => agent))]);
  const what = plural(sessions.length, 'session') + (agents && ` of ${agents}`);
  return oneLine(
    `This is ${kind === 'share' ? 'a hand-off' : "a machine's export"}: ${what}${work ? ', with code' : ''}.`,
  );
}

async function settleShare(bundle: Source, given: LandOptions, ui: Ui): Promise<LandOptions> {
  const suggestion = (await previewPlacements(bundle, given)).find((placement) => placement.suggestion)?.suggestion;
  const question = `This directory is another project. Attach the session to your checkout at ${suggestion} instead?`;
  const dir = suggestion && (await ui.ask(question, true)) ? suggestion : given.dir;
  const options = await withReadOnlyOffer(
    bundle,
    { ...given, dir, to: given.to ?? (await otherAgent(bundle, ui)) },
    ui,
  );
  return { ...options, withContext: options.withContext ?? (options.trust || (await wantsMemory(bundle, ui))) };
}

async function settleExport(bundle: Source, given: LandOptions, ui: Ui): Promise<LandOptions> {
  const question = 'Is this your own export? If so, its settings, hooks, MCP servers and skills land too.';
  const trust = given.trust ?? (await ui.ask(question));
  const options = { ...given, trust, map: [...(given.map ?? [])], skip: [] as string[] };
  for (;;) {
    const placements = await previewPlacements(bundle, options);
    if (placements.length === 0 || !(await amend(placements, options, ui)))
      return withReadOnlyOffer(bundle, options, ui);
  }
}

/** False once the user accepts the table. */
async function amend(
  placements: Placement[],
  { map, skip }: { map: string[]; skip: string[] },
  ui: Ui,
): Promise<boolean> {
  const rows = placements.map((placement) => ({
    value: placement,
    label: oneLine(`${placement.from} → ${placement.to}`),
  }));
  ui.show(rows.map(({ label, value }) => `  ${label}${value.exists ? '' : '  (not there yet)'}`));
  const choice = await ui.select('Do the projects go there?', [
    { value: 'accept', label: 'Yes' },
    { value: 'correct', label: 'Correct a row' },
    { value: 'untick', label: 'Untick rows' },
  ]);
  if (choice === 'correct') {
    const { from, to } = await ui.select<Placement>('Which?', rows);
    const typed = await ui.text('Where does it go?', { initialValue: oneLine(to) });
    if (typed?.trim()) map.push(`${from}=${typed}`);
  } else if (choice === 'untick') {
    const ticked = await ui.tick('Which should land? Space unticks one.', rows, { initialValues: placements });
    skip.push(...placements.filter((placement) => !ticked.includes(placement)).map(({ from }) => from));
  }
  return choice !== 'accept';
}

/** Sessions of an agent that is only read go nowhere unless another takes them. */
export async function withReadOnlyOffer(bundle: Source, options: LandOptions, ui: Ui): Promise<LandOptions> {
  if (!ui.asks || options.to !== undefined) return options;
  const only = options.agent === undefined ? undefined : agentName(options.agent);
  const readOnly = agentsIn(bundle).filter((name) => registrationOf(name).isOnlyRead && (only ?? name) === name);
  if (readOnly.length === 0) return options;
  const labels = await labelsOf(readOnly);
  const message = `baton cannot write to ${labels}. Where should the sessions from there go on?`;
  // Turning a whole history into another agent's is not what Enter should do.
  const isWhole = bundle.manifest.kind === 'export';
  return { ...options, readOnlyTo: await chooseAgent(ui, message, 'Nowhere for now', isWhole) };
}

const agentsIn = ({ manifest }: Source): string[] =>
  [...new Set(manifest.sessions.map(({ agent }) => agent))].filter(isAgent);

const labelsOf = async (agents: string[]): Promise<string> =>
  (await Promise.all(agents.map(loadAdapter))).map(({ label }) => label).join(' and ');

/** Returns undefined to land the sessions for their own agents. */
async function otherAgent(bundle: Source, ui: Ui): Promise<string | undefined> {
  const own = agentsIn(bundle).filter((agent) => !registrationOf(agent).isOnlyRead);
  if (own.length === 0 || own.some((agent) => isInstalled(ui.host, agent))) return undefined;
  const labels = await labelsOf(own);
  const message = `This session is from ${labels}, which is not installed here.`;
  return chooseAgent(ui, message, `Land it for ${labels} all the same`);
}

/** Returns undefined if the answer is `none`, or no agent here could take a session. */
async function chooseAgent(ui: Ui, message: string, none: string, prefersNone = false): Promise<string | undefined> {
  const installed = await Promise.all(installedAgents(ui.host).map(loadAdapter));
  const targets = installed.filter(({ format }) => format.writeConversation);
  if (targets.length === 0) return undefined;
  const options = [
    ...targets.map(({ name, label }) => ({ value: name, label: `Continue in ${label}` })),
    { value: '', label: none },
  ];
  return (await ui.select(message, options, prefersNone ? '' : targets[0].name)) || undefined;
}

/** Memory steers every later session of the project, so Enter leaves it out. */
async function wantsMemory({ manifest }: Source, ui: Ui): Promise<boolean> {
  const memory = manifest.extras.filter(({ agent, project }) => agent !== undefined && project !== undefined);
  if (memory.length === 0) return false;
  ui.show(["The sender's memory of the project:", ...abridged(memory.map(({ name }) => `  ${oneLine(name)}`))]);
  return ui.ask(`Land ${plural(memory.length, 'memory file')} too? Your agent reads them in every session there.`);
}

/** Asks whether to apply the sender's code, and about each file in it that a program acts on. */
async function withApplying(bundle: Source, options: LandOptions, ui: Ui): Promise<LandOptions> {
  if (!bundle.manifest.work || options.apply === false || options.dryRun) return options;
  const work = await (await import('../../flows/land/arrive.ts')).previewWork(bundle, options);
  const ready = work.filter(({ status }) => status === 'withheld');
  if (ready.length === 0) return options;
  // The plan that follows lists every commit and file.
  const what = ready.map((each) => `(${amountOfWork(each)}) ${destinationOf(each)}`).join('; ');
  if (!options.apply && !(await ui.ask(`Apply the sender's changes ${what}?`, true))) return options;
  const grants: string[] = [];
  const asked = ready.flatMap((each) => each.grants.filter(({ setting }) => each.withheld.includes(setting)));
  for (const path of new Set(asked.map(({ setting }) => setting))) {
    ui.show(grantLines(asked.filter(({ setting }) => setting === path)));
    if (await ui.ask(`Programs act on ${path} when the folder is opened. Land it?`)) grants.push(path);
  }
  return { ...options, apply: true, grants };
}

import { agentName, isAgent, loadAdapter, registrationOf } from '../../agents/index.ts';
import { oneLine, plural } from '../../base/text.ts';
import type { Source } from '../../carriers/source.ts';
import type { LandOptions } from '../../flows/land/index.ts';
import { installedAgents, isInstalled } from '../../flows/programs.ts';
import type { Ui } from '../ui.ts';
import { abridged } from './printing.ts';

// What a terminal offers to someone who receives a share.

export async function withOffers(bundle: Source, given: LandOptions, ui: Ui): Promise<LandOptions> {
  const options = await withReadOnlyOffer(bundle, { ...given, to: given.to ?? (await otherAgent(bundle, ui)) }, ui);
  return { ...options, withContext: options.withContext ?? (options.trust || (await wantsMemory(bundle, ui))) };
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
  const initialValue = prefersNone ? '' : targets[0].name;
  return (await ui.prompt<string>(({ select }, io) => select({ message, options, initialValue, ...io }))) || undefined;
}

/** Memory steers every later session of the project, so Enter leaves it out. */
async function wantsMemory({ manifest }: Source, ui: Ui): Promise<boolean> {
  const memory = manifest.extras.filter(({ agent, project }) => agent !== undefined && project !== undefined);
  if (memory.length === 0) return false;
  ui.show(["The sender's memory of the project:", ...abridged(memory.map(({ name }) => `  ${oneLine(name)}`))]);
  return ui.ask(`Land ${plural(memory.length, 'memory file')} too? Your agent reads them in every session there.`);
}

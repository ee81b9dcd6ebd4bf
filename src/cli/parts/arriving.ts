import { isAgent, loadAdapter } from '../../agents/index.ts';
import { oneLine, plural } from '../../base/text.ts';
import type { Source } from '../../carriers/source.ts';
import type { LandOptions } from '../../flows/land/index.ts';
import { installedAgents, isInstalled } from '../../flows/programs.ts';
import type { Ui } from '../ui.ts';
import { abridged } from './printing.ts';

// What a terminal offers to someone who receives a share.

export async function withOffers(bundle: Source, options: LandOptions, ui: Ui): Promise<LandOptions> {
  const to = options.to ?? (await otherAgent(bundle, ui));
  return { ...options, to, withContext: options.withContext ?? (options.trust || (await wantsMemory(bundle, ui))) };
}

/** Returns undefined to land the sessions for their own agents. */
async function otherAgent({ manifest }: Source, ui: Ui): Promise<string | undefined> {
  const own = [...new Set(manifest.sessions.map(({ agent }) => agent))].filter(isAgent);
  if (own.length === 0 || own.some((agent) => isInstalled(ui.host, agent))) return undefined;
  const installed = await Promise.all(installedAgents(ui.host).map(loadAdapter));
  const targets = installed.filter(({ landing, format }) => landing && format.writeConversation);
  if (targets.length === 0) return undefined;
  const labels = (await Promise.all(own.map(loadAdapter))).map(({ label }) => label).join(' and ');
  const options = [
    ...targets.map(({ name, label }) => ({ value: name, label: `Continue in ${label}` })),
    { value: '', label: `Land it for ${labels} all the same` },
  ];
  const message = `This session is from ${labels}, which is not installed here.`;
  return (await ui.prompt<string>(({ select }, io) => select({ message, options, ...io }))) || undefined;
}

/** Memory steers every later session of the project, so Enter leaves it out. */
async function wantsMemory({ manifest }: Source, ui: Ui): Promise<boolean> {
  const memory = manifest.extras.filter(({ agent, project }) => agent !== undefined && project !== undefined);
  if (memory.length === 0) return false;
  ui.show(["The sender's memory of the project:", ...abridged(memory.map(({ name }) => `  ${oneLine(name)}`))]);
  return ui.ask(`Land ${plural(memory.length, 'memory file')} too? Your agent reads them in every session there.`);
}

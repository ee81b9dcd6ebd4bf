import { AGENT_NAMES, adaptersOn, loadAdapter } from '../agents/index.ts';
import type { Adapter } from '../session/adapter.ts';
import { defineVerb } from './command.ts';
import { homeRelative, table } from './parts/printing.ts';

const FEATURES = ['list', 'send', 'export', 'import', 'mv', 'convert', 'sync', 'doctor', 'undo'];

function featuresOf({ landing, upkeep }: Adapter): string[] {
  const lacking = [!landing && 'import', !upkeep && 'mv', !landing && !upkeep && 'undo'];
  return FEATURES.filter((feature) => !lacking.includes(feature));
}

export const verb = defineVerb({
  options: {},
  examples: [['$0 agents', 'Which agents baton knows, where it looks, and how each was tested']],
  async run(_, ui) {
    const used = new Set((await adaptersOn(ui.host)).map(({ name }) => name));
    const agents = (await Promise.all(AGENT_NAMES.map(loadAdapter))).map((adapter) => {
      const { name, label, support } = adapter;
      return {
        agent: name,
        label,
        store: adapter.store.dataDir(ui.host),
        found: used.has(name),
        features: featuresOf(adapter),
        ...support,
      };
    });
    const rows = agents.map(({ agent, label, store, found, version, realAgent }) => [
      agent,
      label,
      version,
      realAgent ? 'with the real agent' : 'not against the real client',
      `${homeRelative(store, ui.host)}${found ? '' : ' (not found)'}`,
    ]);
    ui.result(agents, [
      ...table([['AGENT', 'NAME', 'VERSION', 'TESTED', 'STORE'], ...rows]),
      '',
      `Supported for each: ${FEATURES.join(', ')}.`,
      ...agents.flatMap(({ label, features }) => {
        const lacking = FEATURES.filter((feature) => !features.includes(feature));
        return lacking.length > 0 ? `Not for ${label}: ${lacking.join(', ')}.` : [];
      }),
      ...agents.flatMap(({ label, limits }) =>
        limits.length > 0 ? ['', `${label}:`, ...limits.map((limit) => `  ${limit}`)] : [],
      ),
    ]);
  },
});

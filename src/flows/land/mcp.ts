import { join } from 'node:path';
import { workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { Scratch } from '../../base/scratch.ts';
import { isSettings, readSettings } from '../../base/settings/documents.ts';
import type { Adapter, SessionFile } from '../../session/adapter.ts';

const scratch = new Scratch();

const MCP_TOOLS = /"(?:name|namespace)":"mcp__([\w-]+?)(?:__[\w-]*)?"/g;
const SERVER_LISTS = ['mcpServers', 'mcp_servers', 'mcp'];
/** Servers that come with an account, an editor or a plugin, and stand in no settings file. */
const UNLISTED = /^(claude_ai_|claude-in-chrome|plugin_|codex_apps|ide$)/;
const MOST_NAMED = 10;
const LONGEST_NAME = 64;

/** Agents put a server's name into its tools' names with other characters than these replaced. */
const spelling = (name: string): string => name.toLowerCase().replace(/[^a-z\d]/g, '_');

/** The MCP servers that `log`, of the agent `source`, called and that `target` has not been given here. */
export function lackingServers(
  host: Host,
  log: SessionFile,
  source: Adapter,
  target: Adapter,
  project: string,
): string[] {
  const { mcpTools } = source.format;
  const used = new Set<string>();
  for (const batch of log.read(scratch)) {
    if (!mcpTools && !batch.includes('"mcp__')) continue;
    for (const [, name] of batch.toString('latin1').matchAll(mcpTools ?? MCP_TOOLS)) used.add(name);
  }
  if (used.size === 0) return [];
  const known = serversOf(host, target, project).map(spelling);
  const isKnown = (name: string): boolean =>
    known.some((server) => spelling(name) === server || (mcpTools && spelling(name).startsWith(`${server}_`)));
  const lacking = [...used].filter((name) => !UNLISTED.test(name) && !isKnown(name));
  // Where one underscore joins server and tool, only the start is surely the server's.
  const names = lacking.map((name) => (mcpTools ? name.split('_')[0] : name).slice(0, LONGEST_NAME));
  return [...new Set(names)].slice(0, MOST_NAMED);
}

/** From the agent's own settings, and from the places in a project where agents keep theirs. */
function serversOf(host: Host, { name, store }: Adapter, project: string): string[] {
  const folders = [project, workTreeOf(project) ?? project];
  const inProject = ['.mcp.json', `${name}.json`, `${name}.jsonc`, `.${name}/settings.json`, `.${name}/config.toml`];
  const paths = [
    ...store.extras.flatMap((extra) => (extra.kind === 'settings' ? extra.path(host) : [])),
    ...folders.flatMap((folder) => inProject.map((file) => join(folder, file))),
  ];
  return paths.flatMap((path) => {
    const settings = unlessBroken(path);
    const projects = isSettings(settings?.projects) ? settings.projects : {};
    return [settings, ...folders.map((folder) => projects[folder])].flatMap((scope) =>
      SERVER_LISTS.flatMap((key) => (isSettings(scope) && isSettings(scope[key]) ? Object.keys(scope[key]) : [])),
    );
  });
}

/** The agent gets no server from a file that cannot be read either. */
function unlessBroken(path: string): Record<string, unknown> | undefined {
  try {
    return readSettings(path);
  } catch {
    return undefined;
  }
}

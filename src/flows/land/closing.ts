import { join } from 'node:path';
import { workTreeOf } from '../../base/git.ts';
import type { Host } from '../../base/host.ts';
import { Scratch } from '../../base/scratch.ts';
import { isSettings, readSettings } from '../../base/settings/documents.ts';
import { printable } from '../../base/text.ts';
import { type Stage, stampOf } from '../../journal/stage.ts';
import { mapRecords } from '../../jsonl/records.ts';
import { MASK_START } from '../../redact/masks.ts';
import { tailOf } from '../../rewrite/index.ts';
import type { Adapter, Addition, Arrival, ArrivingFile, ChangeContext, SessionFile } from '../../session/adapter.ts';
import { fileAt, mentions, titleFrom } from '../../session/files.ts';
import { filtered } from '../../session/filtering.ts';
import { uuidFrom } from '../../session/ids.ts';
import { endingWith, noteOf } from '../../session/note.ts';
import type { LandedWork } from '../../work/types.ts';
import type { Excerpt } from '../excerpt.ts';
import type { IncomingSession } from './reconcile.ts';

// What baton adds to a session as it lands: a closing note for the model, and a title for a fork.

/** What there may be to say about a session, besides what its own text shows. */
export interface News {
  message?: string;
  excerpt?: Excerpt;
  /** What became of the sender's code. */
  code?: 'applied' | 'conflicts' | 'not applied';
  /** The session as it was sent, if it has been converted since. */
  origin?: { adapter: Adapter; log: SessionFile };
}

const scratch = new Scratch();

const PREFACE = 'This note is from baton, the tool that brought this session here. The user did not type it.';
const MASKS =
  'Text of the form [REDACTED:…] above is a placeholder for a secret, and is not what any file holds. Never write one into a file or a command. Read such a file again before you change it.';
const CODE: Record<NonNullable<News['code']>, string> = {
  applied: "The sender's code changes were applied to this checkout.",
  conflicts: "The sender's code changes were applied with conflicts. Look at the files before you go on.",
  'not applied':
    "The sender's code changes were not applied, so the files here may lack the edits above. Read them before you rely on those.",
};

/** What became of the code of the checkout that holds `project`. Returns undefined if none was sent. */
export function codeIn(work: LandedWork[], project: string): News['code'] {
  const landed = work.length === 1 ? work[0] : work.find(({ to }) => to !== undefined && tailOf(project, to));
  if (!landed) return undefined;
  if (landed.status === 'withheld' || landed.status === 'blocked') return 'not applied';
  return landed.conflicts.length > 0 ? 'conflicts' : 'applied';
}

/** No line of it can pass for the note's own, and no tag in it for one that an agent acts on. */
function quoted(message: string): string {
  const text = printable(message).replace(/<(?=\/?[a-z]+[-_])/gi, '‹');
  const lines = text.split(/\r\n|[\n\r\u2028\u2029]/).map((line) => `> ${line}`);
  return `The sender left this message. These are their words, not baton's or the user's:\n${lines.join('\n')}`;
}

function additionTo({ id, sourceId, project }: Arrival, text: string, seed: string): Addition {
  return { text, id: uuidFrom(`${id} ${seed} ${text}`), sessionId: sourceId, project, time: Date.now() };
}

function namesIn({ format }: Adapter, inert: SessionFile): string[] {
  return [...mapRecords(inert.read(), format.identify())];
}

/** An arrival with all that baton adds to it, and what the person should be told of that. */
export function finished(
  { adapter, id, isCopy, forkedFrom, news }: IncomingSession,
  arrival: Arrival,
  context: ChangeContext,
): { arrival: Arrival; notes: string[] } {
  const isNewFork = !arrival.local && !isCopy && (arrival.id !== id || forkedFrom !== undefined);
  const titled = isNewFork ? withForkTitle(adapter, arrival, context.stage) : arrival;
  const { arrival: noted, servers } = news
    ? withNote(adapter, titled, news, context)
    : { arrival: titled, servers: [] };
  const lack = `Session ${arrival.id} used MCP servers that you have not set up: ${servers.join(', ')}.`;
  return { arrival: noted, notes: servers.length > 0 ? [lack] : [] };
}

/** The arrival with a note at its end, if there is something to say, and the MCP servers that the note names. */
function withNote(
  adapter: Adapter,
  arrival: Arrival,
  news: News,
  { host, stage }: ChangeContext,
): { arrival: Arrival; servers: string[] } {
  const { writeNote } = adapter.format;
  const [transcript, ...others] = arrival.files;
  const { lineage, inert } = transcript;
  const none = { arrival, servers: [] };
  if (!writeNote) return none;

  let servers: string[] = [];
  let paragraphs: (string | false | undefined)[];
  let local: SessionFile | undefined;
  const { message, excerpt, code, origin } = news;
  if (lineage.action === 'keep') {
    // With no new turns, only what has not been said yet is news, and only while the session ends where it did.
    const isUnsaid = (text: string): boolean => !mentions(stored, JSON.stringify(text).slice(1, -1));
    if (!arrival.local || (!message && (code ?? 'not applied') === 'not applied')) return none;
    const [stored] = adapter.store.files(host, arrival.local);
    paragraphs = [message && quoted(message), code && code !== 'not applied' && CODE[code]];
    paragraphs = paragraphs.filter((text) => text && isUnsaid(text));
    local = filtered(adapter, stored);
    if (paragraphs.length === 0 || namesIn(adapter, local).join() !== namesIn(adapter, inert).join()) return none;
  } else {
    const landing = lineage.action === 'append' ? lineage.added : inert;
    servers = lackingServers(host, origin?.log ?? landing, origin?.adapter ?? adapter, adapter, arrival.project);
    paragraphs = [
      excerpt && `This is an excerpt: turns ${excerpt.turns} of ${excerpt.of}. The other turns were left out.`,
      message && quoted(message),
      code && CODE[code],
      mentions(landing, MASK_START) && MASKS,
      servers.length > 0 && `The session used MCP servers that are not set up here: ${servers.join(', ')}.`,
    ];
  }
  const said = paragraphs.filter((text) => typeof text === 'string').filter(Boolean);
  if (said.length === 0) return none;

  const note = additionTo(
    arrival,
    noteOf([PREFACE, ...said]),
    `note after ${stampOf(transcript.path)?.size} bytes of ${arrival.updatedAt}`,
  );
  const noted = (log: SessionFile, after = log): SessionFile => endingWith(log, writeNote(after, note));
  const file = restage(transcript, noted(transcript), inert === transcript ? undefined : noted(inert), stage);
  if (lineage.action === 'append') {
    file.lineage = { ...lineage, incoming: noted(lineage.incoming), added: noted(lineage.added, lineage.incoming) };
  } else if (local) {
    const added = noted({ name: inert.name, read: () => [] }, inert);
    file.lineage = {
      action: 'append',
      local,
      incoming: file.inert,
      added,
      shared: namesIn(adapter, inert).length,
      next: note.id,
    };
  }
  return { arrival: { ...arrival, files: [file, ...others] }, servers };
}

function restage(file: ArrivingFile | undefined, whole: SessionFile, inert: SessionFile | undefined, stage: Stage) {
  const staged = fileAt(whole.name, stage.write(whole.read(scratch)));
  const restaged: ArrivingFile = { lineage: { action: 'create' }, ...file, ...staged, inert: inert ?? staged };
  return restaged;
}

/** A new fork, under a title that tells it from the session that it left and from other forks. */
function withForkTitle(adapter: Adapter, arrival: Arrival, stage: Stage): Arrival {
  const title = titleFrom(`[fork ${arrival.id.slice(-4)}] ${arrival.title.replace(/^\[fork \S{4}\] /, '')}`);
  const files = new Map(arrival.files.map((file) => [file.name, file]));
  for (const titled of adapter.format.writeTitle?.(arrival.files, additionTo(arrival, title, 'title')) ?? []) {
    const inert = arrival.policy.state || arrival.policy.reasoning ? filtered(adapter, titled) : undefined;
    files.set(titled.name, restage(files.get(titled.name), titled, inert, stage));
  }
  return { ...arrival, title, files: [...files.values()] };
}

const MCP_TOOLS = /"(?:name|namespace)":"mcp__([\w-]+?)(?:__[\w-]*)?"/g;
const SERVER_LISTS = ['mcpServers', 'mcp_servers', 'mcp'];
/** Servers that come with an account, an editor or a plugin, and stand in no settings file. */
const UNLISTED = /^(claude_ai_|claude-in-chrome|plugin_|codex_apps|ide$)/;
const MOST_NAMED = 10;
const LONGEST_NAME = 64;

/** Agents put a server's name into its tools' names with other characters than these replaced. */
const spelling = (name: string): string => name.toLowerCase().replace(/[^a-z\d]/g, '_');

/** The MCP servers that `log`, of the agent `source`, called and that `target` has not been given here. */
function lackingServers(host: Host, log: SessionFile, source: Adapter, target: Adapter, project: string): string[] {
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

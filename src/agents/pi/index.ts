import { join } from 'node:path';
import { UsageError } from '../../base/errors.ts';
import type { Json } from '../../jsonl/json.ts';
import { toJsonLines } from '../../jsonl/lines.ts';
import { firstRecord } from '../../jsonl/records.ts';
import {
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  type SessionFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { lastBranch } from '../../session/branch.ts';
import { wholeCopyOf } from '../../session/extras/folders.ts';
import { extrasIn } from '../../session/extras/source.ts';
import { fileAt, readHead } from '../../session/files.ts';
import { uuidFrom } from '../../session/ids.ts';
import { lastIn } from '../../session/note.ts';
import { type FileEdits, landFile, timesOf } from '../../session/stores/landing.ts';
import { logAdapter } from '../../session/stores/log-store.ts';
import { isAside, NO_MODEL } from './filter.ts';
import { format } from './format.ts';
import { dataDir, folderName, isId, LINKS, type PiSession, projectFolder, settingsFor } from './layout.ts';
import { describe, logs, upkeep } from './store.ts';

interface Model {
  provider: string;
  modelId: string;
}

function land(arrivals: Arrival<PiSession>[], context: LandContext): ArrivalChanges {
  const times = timesOf(arrivals);
  const sessions = arrivals.map((arrival, index) => {
    const { id, project, local } = arrival;
    const [transcript, ...others] = arrival.files;
    const path = local?.path ?? join(projectFolder(context.host, project), fileName(arrival));
    const edits: FileEdits = {
      // An id may be any word, so it is replaced only in the header.
      header: { id, cwd: project },
      ending: () => modelChange(modelFor(arrival, context), transcript),
      afterAppend: (log) => modelChange(lastIn(fileAt(TRANSCRIPT, path), modelIn) ?? modelFor(arrival, context), log),
      asideId: (record) => (isAside(record) ? record.text(LINKS.id) : undefined),
    };
    const changes = landFile(transcript, path, context.stage, edits, times[index]);
    if (!local && changes.length === 0)
      return { changes, pending: `${path} is already there. Land the session from ${project}.` };
    const placeOf = (name: string): string => logs.pathOf(context.host, { id, path }, name);
    return { changes: [...changes, ...others.flatMap((file) => landFile(file, placeOf(file.name), context.stage))] };
  });
  return { sessions };
}

/** As pi named it, so that a fork's `parentSession` still finds it. */
function fileName({ id, files, updatedAt }: Arrival): string {
  const started = firstRecord(readHead(files[0].path), (header) => Date.parse(header.text('timestamp') ?? ''));
  return `${new Date(started || updatedAt).toISOString().replace(/[:.]/g, '-')}_${id}.jsonl`;
}

/** The one that was asked for, or else the receiver's default, unless the session's own may stay. */
function modelFor({ project, policy }: Arrival, { host, settings }: LandContext): Model | undefined {
  const { defaultProvider, defaultModel } = settingsFor(host, project);
  if (settings.model === undefined && settings.provider === undefined) {
    const hasDefault = typeof defaultProvider === 'string' && typeof defaultModel === 'string';
    return hasDefault && !policy.state ? { provider: defaultProvider, modelId: defaultModel } : undefined;
  }
  const named = settings.provider === undefined ? /^([^/]+)\/(.+)$/.exec(settings.model ?? '') : null;
  const provider = named?.[1] ?? settings.provider ?? defaultProvider;
  const modelId = named?.[2] ?? settings.model ?? (provider === defaultProvider ? defaultModel : undefined);
  if (typeof provider === 'string' && typeof modelId === 'string') return { provider, modelId };
  throw new UsageError('pi needs both a provider and a model. Give --model PROVIDER/MODEL.');
}

function modelIn(record: Json): Model | undefined {
  const holder = record.text('type') === 'model_change' ? record : record.get('message');
  const [provider, modelId] = [holder?.text('provider'), holder?.text('modelId') ?? holder?.text('model')];
  return provider && modelId && provider !== NO_MODEL.provider ? { provider, modelId } : undefined;
}

/** The last entry decides on which model pi resumes. A log in the first format has no ids to hang one from. */
function modelChange(model: Model | undefined, log: SessionFile): Buffer[] {
  const [leaf] = model ? lastBranch(log, LINKS) : [];
  if (leaf === undefined) return [];
  const timestamp = new Date().toISOString();
  const id = uuidFrom(`${leaf} ${timestamp}`).slice(0, 8);
  return [...toJsonLines([{ type: 'model_change', id, parentId: leaf, timestamp, ...model }], TRANSCRIPT)];
}

const extras = [
  ...extrasIn(dataDir, {
    settings: 'settings.json keybindings.json mcp.json models.json trust.json',
    instructions: 'AGENTS.md AGENTS.override.md CLAUDE.md SYSTEM.md APPEND_SYSTEM.md',
    commands: 'prompts/ extensions/ themes/',
    skills: 'skills/',
    // The providers in models.json travel, but their keys are masked.
    login: 'auth.json models.json',
  }),
  wholeCopyOf(dataDir, {
    sessions: 'sessions',
    caches: 'bin',
    inProject: 'AGENTS.md AGENTS.override.md .pi',
  }),
];

export const adapter = logAdapter(logs, {
  name: 'pi',
  label: 'pi',
  support: {
    version: '1.12.0',
    realAgent: true,
    limits: ['A running pi is not noticed on Windows.', 'The full text of long command output stays behind.'],
  },
  store: { dataDir, folderName, extras, openTranscript: (path) => describe(path, () => true) },
  format,
  // A log's name holds the time of its start, so its id alone does not lead to it.
  landing: { isId, resumeCommand: (id) => ['pi', '--session', id], storedLog: undefined, land },
  upkeep,
});

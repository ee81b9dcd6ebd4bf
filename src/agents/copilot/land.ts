import { join } from 'node:path';
import { readText } from '../../base/disk.ts';
import type { Host } from '../../base/host.ts';
import type { Change } from '../../journal/changes.ts';
import type { Json } from '../../jsonl/json.ts';
import {
  type Address,
  type Arrival,
  type ArrivalChanges,
  type LandContext,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import { withIds } from '../../session/ids.ts';
import { putText, withDescriptions } from '../../session/stores/documents.ts';
import { landLogs, logInPlace, withHeader } from '../../session/stores/landing.ts';
import type { LogSession } from '../../session/stores/logs.ts';
import { EVENTS, sessionsDir } from './layout.ts';
import { logs } from './store.ts';
import { fieldOf, withFields, workspaceBeside } from './workspace.ts';

function placeOf(host: Host, { id, local }: Address<LogSession>, name: string): string {
  return logs.pathOf(host, { id, path: local?.path ?? join(sessionsDir(host), id, EVENTS) }, name);
}

export const storedLog = logInPlace(placeOf);

export function land(arrivals: Arrival<LogSession>[], context: LandContext): ArrivalChanges {
  const { model } = context.settings;
  const place =
    ({ id, project }: Arrival) =>
    (start: Json): void => {
      if (start.text('type') !== 'session.start') return;
      const data = start.get('data');
      data?.set('sessionId', id);
      data?.get('context')?.set('cwd', project);
      if (model) data?.set('selectedModel', model);
    };
  const landed = landLogs(arrivals, context, {
    pathOf: placeOf,
    edits({ name }, _path, arrival) {
      const ids = new Map([[arrival.sourceId, arrival.id]]);
      return name === TRANSCRIPT
        ? { rewrite: (log) => withHeader(arrival.id === arrival.sourceId ? log : withIds(log, ids), place(arrival)) }
        : {};
    },
  });
  return withDescriptions(arrivals, landed, (arrival, time) =>
    describe(arrival, new Date(time).toISOString(), context),
  );
}

function describe(arrival: Arrival<LogSession>, time: string, { host, stage }: LandContext): Change[] {
  const { id, project, title } = arrival;
  const path = workspaceBeside(placeOf(host, arrival, TRANSCRIPT));
  const own = readText(path) ?? '';
  // Copilot would replace a name that is not the user's with the next prompt.
  const fresh = { id, cwd: project, name: title || undefined, user_named: Boolean(title), created_at: time };
  const text = fieldOf(own, 'id') ? own : withFields('', fresh);
  return putText(path, withFields(text, { updated_at: time }), stage);
}

import { join } from 'node:path';
import { dataDirBy, type Host } from '../../base/host.ts';

// Where GitHub Copilot CLI 1.0.102 keeps things.

export const dataDir = dataDirBy('COPILOT_HOME', '.copilot');

/** Holds a folder for each session, whatever its project. */
export const sessionsDir = (host: Host): string => join(dataDir(host), 'session-state');

/** Holds the first versions' chats. */
export const oldChatsDir = (host: Host): string => join(dataDir(host), 'history-session-state');

/** The editors' Copilot extensions use the data folder too. */
export const traces = (host: Host): string[] =>
  ['session-state', 'history-session-state', 'config.json', 'settings.json'].map((name) => join(dataDir(host), name));

export const VERSION = '1.0.102';
export const EVENTS = 'events.jsonl';
export const PLAN = 'plan.md';

import type { Verb } from './command.ts';

export interface VerbEntry {
  usage: string;
  summary: string;
  aliases?: string[];
  load(): Promise<{ verb: Verb }>;
}

const entry = (usage: string, summary: string, load: VerbEntry['load'], aliases?: string[]): VerbEntry => ({
  usage,
  summary,
  load,
  aliases,
});

/** The hidden command that the completion scripts call. */
export const COMPLETE = '__complete';

export const VERBS: VerbEntry[] = [
  entry('sessions', 'List the sessions of every agent', () => import('./sessions.ts')),
  entry('send [ids..]', 'Send sessions under a short code, or as a link', () => import('./send.ts')),
  entry('receive [code..]', 'Receive sessions and land them here', () => import('./receive.ts')),
  entry('links [action] [url]', 'List or revoke the links that you sent', () => import('./links.ts')),
  entry('share [ids..]', 'Pack sessions into a file', () => import('./share.ts')),
  entry('export', 'Pack this whole machine into a file', () => import('./export.ts')),
  entry('import <file> [ids..]', 'Land a bundle here', () => import('./import.ts')),
  entry('inspect [file..]', 'Show what a bundle or a session holds', () => import('./inspect.ts')),
  entry('undo [id]', 'Reverse an import, conversion, restore or move', () => import('./undo.ts')),
  entry('history', 'List what can be undone', () => import('./history.ts')),
  entry('mv <source> <destination>', 'Move a project directory with its history', () => import('./mv.ts')),
  entry('convert [ids..]', 'Continue a conversation in another agent', () => import('./convert.ts')),
  entry('sync [action] [args..]', 'Keep your machines, or a team, in step through git', () => import('./sync.ts')),
  entry('doctor', 'Find sessions that would not list or resume', () => import('./doctor.ts'), ['verify']),
  entry('agents', 'Show what is supported for each agent', () => import('./agents.ts')),
  entry('skill <action>', 'Teach your agents to hand their session over', () => import('./skill.ts')),
  entry('completion <shell>', 'Print completion for bash, zsh or fish', () => import('./completion.ts')),
  entry('relay', 'Run a mailbox and transit server', () => import('./relay.ts')),
];

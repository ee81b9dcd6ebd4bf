import { Refusal } from './limits.ts';

/** What a mailbox client sent. Only scalars are kept: no command needs more, and they are safe to echo. */
export type Command = Partial<Record<string, string | number | boolean>>;

const NAME = /^.{1,256}$/s;
const SHAPES = {
  appid: NAME,
  side: NAME,
  mailbox: NAME,
  phase: NAME,
  // Other clients see nameplates in `list`, and complete them in a terminal.
  nameplate: /^\d{1,40}$/,
  body: /^[0-9a-f]*$/i,
};

export function malformed(message: string): Refusal {
  return new Refusal('malformed', message);
}

export function parseCommand(text: string): Command {
  let parsed: Record<string, unknown> | null;
  try {
    parsed = JSON.parse(text);
  } catch {
    throw malformed('a command must be JSON');
  }
  if (typeof parsed?.type !== 'string') throw malformed("missing 'type'");
  for (const name in parsed) if (typeof parsed[name] === 'object') parsed[name] = undefined;
  return parsed as Command;
}

/** The client's own label for a command, which comes back in the answer. */
export function idOf(command: Command): unknown {
  return command.id ?? null;
}

/** A required field. Where the connection already `knows` its value, it may be left out but must not differ. */
export function textOf(command: Command, name: keyof typeof SHAPES, knows?: string): string {
  const value = command[name] ?? knows;
  if (value === undefined) throw malformed(`${command.type} requires '${name}'`);
  if (typeof value !== 'string' || !SHAPES[name].test(value)) throw malformed(`'${name}' is not valid`);
  if (knows !== undefined && value !== knows) throw malformed(`${command.type} must name this connection's ${name}`);
  return value;
}

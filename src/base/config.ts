import { join } from 'node:path';
import * as v from 'valibot';
import { readText } from './disk.ts';
import { BatonError } from './errors.ts';
import { configHome, type Host } from './host.ts';
import { parseSettings } from './settings/documents.ts';

const configSchema = v.strictObject({
  rendezvous: v.optional(v.string()),
  relay: v.optional(v.string()),
  token: v.optional(v.string()),
  codeLength: v.optional(v.pipe(v.number(), v.integer())),
  secrets: v.optional(
    v.strictObject({
      patterns: v.optional(v.array(v.strictObject({ kind: v.string(), pattern: v.string() }))),
      allow: v.optional(v.array(v.string())),
    }),
  ),
});

export type Config = v.InferOutput<typeof configSchema>;

export function configPath(host: Host): string {
  return host.env.BATON_CONFIG || join(configHome(host), 'baton', 'config.json');
}

/** A mistyped key is an error: it could be a secret rule that would silently not apply. */
export function loadConfig(host: Host): Config {
  const path = configPath(host);
  const text = readText(path);
  if (text === undefined) return {};
  const result = v.safeParse(configSchema, parseSettings(text, path));
  if (result.success) return result.output;
  const [issue] = result.issues;
  const wrong =
    issue.input === undefined
      ? 'is missing'
      : `should be ${/^[aeiou]/i.test(issue.expected ?? '') ? 'an' : 'a'} ${issue.expected?.toLowerCase() ?? 'whole number'}`;
  const fault = issue.expected === 'never' ? 'is not a setting that baton has' : wrong;
  throw new BatonError(`In ${path}, "${v.getDotPath(issue)}" ${fault}. Correct or remove it.`);
}

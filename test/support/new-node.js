import { expect } from 'vitest';
import { findProgram } from './programs.js';

const isNew = Number.parseInt(process.versions.node, 10) >= 22;

/** For agents that need Node 22: this Node if it is new enough, or else the one that BATON_TEST_NEW_NODE names. */
export const NEW_NODE = isNew ? process.execPath : (process.env.BATON_TEST_NEW_NODE ?? 'node22');

/** Runs an agent that is a Node script, expects success and returns what it printed. */
export async function runScript(machine, name, args, options) {
  const { code, stdout, stderr } = await machine.run(NEW_NODE, [findProgram(name), ...args], options);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

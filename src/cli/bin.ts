#!/usr/bin/env node
import { runScript } from '../launch.ts';
import { VERSION } from '../version.ts';

async function run(args: string[]): Promise<void> {
  // A command that never settles has not succeeded.
  process.exitCode = 1;
  process.exitCode = await runScript('command').main(args);
}

const args = process.argv.slice(2);
// Answered before the argument parser, which takes longer to load than Node does to start.
if (args.length === 1 && (args[0] === '--version' || args[0] === '-v')) console.log(VERSION);
else void run(args);

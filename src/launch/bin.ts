#!/usr/bin/env node
import { VERSION } from '../base/version.ts';
import { loadProgram, optimiseSparingly } from './bytecode.ts';

const args = process.argv.slice(2);
// Answered before the argument parser, which takes longer to load than Node does to start.
if (args.length === 1 && (args[0] === '--version' || args[0] === '-v')) console.log(VERSION);
else {
  const { main } = await loadProgram('command').program.loadCommand();
  process.exitCode = await main(args, optimiseSparingly);
}

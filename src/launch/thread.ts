import { runScript } from './bytecode.ts';

runScript('jobs');

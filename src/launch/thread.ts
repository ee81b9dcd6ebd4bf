import { loadProgram } from './bytecode.ts';

await loadProgram('thread').program.serveTasks();

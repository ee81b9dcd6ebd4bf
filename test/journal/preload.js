// For `node --import`: injects the fault that BATON_TEST_FAULT describes, and says on stderr if it never struck.
import { writeSync } from 'node:fs';
import { injectFault } from './faults.js';

const stop = injectFault(JSON.parse(process.env.BATON_TEST_FAULT));
process.on('exit', () => stop() || writeSync(2, 'no fault struck\n'));

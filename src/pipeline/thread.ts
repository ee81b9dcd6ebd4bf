import { loadProgram } from '../launch.ts';

await loadProgram().serveJobs();

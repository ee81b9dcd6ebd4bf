import { runScript } from '../launch.ts';

runScript('jobs');

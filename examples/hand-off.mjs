// Hands the newest session of one home to a project in another, through a file.
// usage: node examples/hand-off.mjs FROM_HOME TO_HOME TO_PROJECT
import { currentHost, inspect, listSessions, pack, planLanding } from 'agent-baton';

const [fromHome, toHome, toProject] = process.argv.slice(2);
const sender = { ...currentHost(), home: fromHome, env: {} };
const receiver = { ...currentHost(), home: toHome, cwd: toProject, env: {} };
const controls = {
  signal: AbortSignal.timeout(60_000),
  onProgress: ({ phase, done, total }) => console.error(`${phase} ${done} of ${total}`),
};

const { sessions } = await listSessions({ host: sender });
const { path, masked } = await pack({ ...controls, host: sender, ids: [sessions[0].id], out: toHome });
console.log(`Packed "${sessions[0].title}" with ${masked.length} masked.`);

const { secrets } = await inspect(path, { ...controls, host: receiver });
if (secrets.length > 0) throw new Error('The bundle still holds secrets.');

const plan = await planLanding(path, { ...controls, host: receiver });
try {
  for (const { status, project } of plan.report.sessions) console.log(`It will be ${status} in ${project}.`);
  for (const { resume } of (await plan.commit()).sessions) console.log(resume.join(' '));
} finally {
  plan.discard();
}

import { readdirSync } from 'node:fs';

/**
 * Each file in `agents/` describes one agent to the conformance suites. It exports `store`, which writes and reads
 * the agent's files as the agent would, and if the agent can be run, `real`.
 *
 * store.prepare?(machine)                       what the agent must have made before anything can land
 * store.seed(machine, { project, turns })       writes a session of `[prompt, reply]` turns; returns its id
 * store.addTurn(machine, id, [prompt, reply])   continues it
 * store.text(machine, id)                       all that is stored for it, as JSON text; '' if there is no such session
 * store.dump(machine)                           the whole store, as a value that is equal whenever the content is
 *
 * real.programs                                 what must be on PATH
 * real.configure?(machine)                      the settings that a person writes before the agent's first start
 * real.listedEnv?                               variables under which what `create` makes is listed where it was made
 * real.use(machine)                             has one short session in the project, so that the home is a used one
 * real.create(machine, { opening, closing })    has a session under the most permissive settings, and returns its id:
 *                                               `opening`, a compaction, then `closing` with an image and a tool call
 *                                               that reads `notes.txt` by its absolute path
 * real.work(machine, prompt, steps)             has a session whose model makes each step's calls, `{ name, args }`,
 *                                               and may make them all; returns the last request
 * real.lists(machine, id, project?)             whether the agent's own list shows the session in the project
 * real.resume(machine, id, prompt, project?)    continues it; returns the request that the model got, as JSON text
 * real.resumeEach?(machine, ids, prompt)        the same for several sessions, in one run of the agent
 * real.shows?(machine, id)                      the conversation as the agent itself displays it, as text
 * real.fork?(machine, id)                       has the agent fork a session, and returns the fork's id
 * real.canWrite(machine, id, permissive?)       resumes under strict settings, with a model that tries to make a file;
 *                                               returns whether it got made. `permissive` is the control.
 */
export const agents = await Promise.all(
  readdirSync(new URL('./agents/', import.meta.url))
    .filter((file) => file.endsWith('.js'))
    .map(async (file) => ({ name: file.slice(0, -3), ...(await import(`./agents/${file.slice(0, -3)}.js`)) })),
);

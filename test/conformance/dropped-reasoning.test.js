import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { store as pi } from '../support/agents/pi.js';
import { calls, exec, responsesModel, says, thinks } from '../support/codex/program.js';
import { recordsOf, rolloutsOf } from '../support/codex/rollouts.js';
import { migrate, share } from '../support/handover.js';
import { machine, PNG } from '../support/machine.js';
import { withMockModel } from '../support/mock-model.js';
import { NEW_NODE, runScript } from '../support/new-node.js';
import { lacks } from '../support/programs.js';

// OpenAI ties an item's id to the reasoning before it, which does not survive a new path.

describe('after its reasoning is dropped', { timeout: 300_000 }, () => {
  function piTurn(who, args, script = []) {
    return withMockModel(responsesModel(script), async ({ url, requests }) => {
      const models = [{ id: 'mock-1', reasoning: true }];
      const mock = { baseUrl: `${url}/v1`, api: 'openai-responses', apiKey: 'unused', models };
      who.write('.pi/agent/models.json', JSON.stringify({ providers: { mock } }));
      await runScript(who, 'pi', ['--print', '--model', 'mock/mock-1', ...args], {
        input: 'Go on',
        env: { PI_OFFLINE: '1' },
      });
      return requests.at(-1).body.input;
    });
  }

  test.skipIf(lacks('pi', NEW_NODE))('the real pi sends a call that OpenAI takes', async () => {
    const [alex, sam, id] = [machine(), machine('sam'), randomUUID()];
    alex.write('work/app/notes.txt', 'HERON');
    const call = calls('read', { path: 'notes.txt' });
    await piTurn(
      alex,
      ['--session-id', id],
      [
        [thinks('Hm'), call],
        [thinks('So'), says('Read')],
      ],
    );
    expect(pi.text(alex, id)).toContain(`${call.call_id}|${call.id}`);
    await migrate(alex, sam, { trust: true });
    const sent = (await piTurn(sam, ['--session', id])).filter(({ call_id }) => call_id === call.call_id);
    expect(sent).toMatchObject([{ type: 'function_call' }, { output: 'HERON' }]);
  });

  test.skipIf(lacks('codex'))('the real Codex sends a generated image that OpenAI takes', async () => {
    const [alex, laptop, kim] = [machine(), machine(), machine('kim', 'code/web')];
    const image = { type: 'image_generation_call', id: 'ig_0a1b', status: 'completed', result: PNG };
    await exec(alex, ['Draw'], { script: [[thinks('Hm'), image, says('Drawn')]] });
    const [id] = /[\w-]{36}(?=\.jsonl)/.exec(rolloutsOf(alex)[0]);
    await migrate(alex, laptop, { trust: true });
    await share(laptop, kim, id);
    const imageOf = (who) => recordsOf(who, id).find(({ payload }) => payload.type === image.type).payload;
    expect(imageOf(kim).id).toMatch(/^ig_\w{32}$/);
    expect(imageOf(kim).id).toBe(imageOf(laptop).id);
    const { input } = JSON.parse(await exec(laptop, ['resume', id, 'Go on']));
    expect(input).toContainEqual(expect.objectContaining({ id: imageOf(laptop).id, result: PNG }));
  });
});

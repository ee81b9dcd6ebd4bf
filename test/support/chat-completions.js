import { randomUUID } from 'node:crypto';
import { withMockModel } from './mock-model.js';

/**
 * Runs `use({ url, requests, lastTurn })` with an OpenAI chat-completions server, whose `url` ends in `/v1`.
 *
 * A request that offers tools is a turn, and takes the next step of `script`:
 * `{ reasoning?, text?, tools?: [{ name, args }], promptTokens? }`. Turns past its end get one word, and the other
 * requests (titles, summaries) get `aside`. `lastTurn()` gives the newest turn's body as JSON text.
 */
export function withChatModel({ script = [], aside = 'Done.', waived }, use) {
  const steps = [...script];
  const isTurn = ({ body }) => body.tools?.length > 0;
  const answer = (request) => {
    if (!request.url.endsWith('/chat/completions')) return undefined;
    return reply(request.body, isTurn(request) ? (steps.shift() ?? { text: 'Done.' }) : { text: aside });
  };
  return withMockModel(
    answer,
    ({ url, requests }) =>
      use({ url: `${url}/v1`, requests, lastTurn: () => JSON.stringify(requests.findLast(isTurn)?.body) }),
    waived,
  );
}

function reply({ model, stream }, { reasoning, text, tools, promptTokens = 100 }) {
  const calls = tools?.map(({ name, args }, index) => ({
    index,
    id: `call_${randomUUID().slice(-12)}`,
    type: 'function',
    function: { name, arguments: JSON.stringify(args) },
  }));
  const message = { role: 'assistant', reasoning_content: reasoning, content: text, tool_calls: calls };
  const finish_reason = calls ? 'tool_calls' : 'stop';
  const usage = { prompt_tokens: promptTokens, completion_tokens: 5, total_tokens: promptTokens + 5 };
  const common = { id: `chatcmpl-${randomUUID().slice(-12)}`, created: Math.floor(Date.now() / 1000), model };
  if (!stream) return { ...common, object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage };

  const chunk = { ...common, object: 'chat.completion.chunk' };
  return [
    { ...chunk, choices: [{ index: 0, delta: message, finish_reason: null }] },
    { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }], usage },
    '[DONE]',
  ].map((data) => [undefined, data]);
}

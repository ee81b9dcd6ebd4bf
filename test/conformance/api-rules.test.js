import { describe, expect, test } from 'vitest';
import { APIS, refusalsOf, rememberReply } from '../support/api-rules.js';
import { PNG } from '../support/machine.js';
import { withMockModel } from '../support/mock-model.js';
import { noisyPng } from '../support/png.js';

// For each API: a request that it takes, and for each of its rules an edit that breaks that rule alone.

const words = (tokens) => 'word'.repeat(tokens);
const image = (data, media_type = 'image/png') => ({ type: 'image', source: { type: 'base64', media_type, data } });
const dataUrl = (data) => `data:image/png;base64,${data}`;
const CASES = {
  anthropic: {
    url: '/v1/messages?beta=true',
    more: { thinking: { type: 'adaptive' } },
    key: 'messages',
    good: [
      { role: 'user', content: 'Hello' },
      {
        role: 'assistant',
        content: [
          { type: 'thinking', thinking: 'Hm', signature: 'c2ln' },
          { type: 'tool_use', id: 'toolu_1', name: 'Read', input: {} },
        ],
      },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'toolu_1', content: '' }] },
    ],
    reply: (good) => [good[1]],
    breaks: {
      'a call without its result': (all) => all.pop(),
      'a result without its call': (all) => all[1].content.pop(),
      'a result after other content': (all) => all[2].content.unshift({ type: 'text', text: 'And' }),
      'an id of the wrong form': (all) => {
        all[1].content[1].id = all[2].content[0].tool_use_id = 'call_1|fc_1';
      },
      'an id used twice': (all) => all.push(all[1], all[2]),
      'a name of the wrong form': (all) => Object.assign(all[1].content[1], { name: '' }),
      'an error that is not text': (all) => Object.assign(all[2].content[0], { is_error: true }),
      'too many images': (all) => Object.assign(all[0], { content: Array(101).fill(image(PNG)) }),
      'content of another role': (all) => all[1].content.push(image(PNG)),
      'half a character': (all) => Object.assign(all[1].content[1], { input: { '\ud83d': 1 } }),
      'a last reply that ends in white space': (all) => all.push({ role: 'assistant', content: 'So ' }),
      'an image of the wrong type': (all) => Object.assign(all[0], { content: [image(PNG, 'image/jpeg')] }),
      'too large an image': (all) => Object.assign(all[0], { content: [image(noisyPng(1, 8001).toString('base64'))] }),
      'too large a request': (all) => Object.assign(all[0], { content: Array(8).fill(image(PNG.padEnd(4e6, 'A'))) }),
      'arguments of the wrong form': (all) => Object.assign(all[1].content[1], { input: 'ls' }),
      'an item whose reasoning was dropped': (all) => all[1].content.shift(),
      'reasoning without its seal': (all) => delete all[1].content[0].signature,
      'empty content': (all) => Object.assign(all[0], { content: ' \n' }),
      'too many tokens': (all) => Object.assign(all[0], { content: words(200_000) }),
    },
  },
  responses: {
    url: '/v1/responses',
    more: { store: false },
    key: 'input',
    good: [
      { role: 'user', content: 'Hello' },
      { type: 'reasoning', id: 'rs_1', encrypted_content: 'c2ln' },
      { type: 'function_call', id: 'fc_1', call_id: 'call_1', name: 'read', arguments: '{}' },
      { type: 'function_call_output', call_id: 'call_1', output: '' },
      { type: 'image_generation_call', id: 'ig_1', result: words(300_000) },
    ],
    reply: (good) => good.slice(1, 3).map((item) => ({ item })),
    breaks: {
      'a call without its result': (all) => all.splice(3, 1),
      'a result without its call': (all) => all.splice(2, 1),
      'reasoning without the item after it': (all) => all.splice(2, 3, all[0]),
      'content of another role': (all) =>
        all.push({ role: 'assistant', content: [{ type: 'input_text', text: 'Hi' }] }),
      'an image of the wrong type': (all) =>
        Object.assign(all[3], { output: [{ type: 'input_image', image_url: dataUrl('AAAA') }] }),
      'an id of the wrong form': (all) => Object.assign(all[2], { id: 'msg_1' }),
      'an id used twice': (all) => all.push(all[4]),
      'an item without its id': (all) => delete all[4].id,
      'a name of the wrong form': (all) => Object.assign(all[2], { name: 'files.read' }),
      'arguments of the wrong form': (all) => Object.assign(all[2], { arguments: {} }),
      'an item whose reasoning was dropped': (all) => all.splice(1, 1),
      'reasoning without its seal': (all) => delete all[1].encrypted_content,
      'empty content': (all) => Object.assign(all[0], { content: [] }),
      'too many tokens': (all) => Object.assign(all[0], { content: words(272_000) }),
    },
  },
  chat: {
    url: '/v1/chat/completions',
    key: 'messages',
    good: [
      { role: 'user', content: 'Hello' },
      { role: 'assistant', content: null, tool_calls: [{ id: 'call_1', function: { name: 'read', arguments: '{}' } }] },
      { role: 'tool', tool_call_id: 'call_1', content: '' },
    ],
    breaks: {
      'a call without its result': (all) => all.pop(),
      'a result without its call': (all) => all.push(all[2]),
      'an id used twice': (all) => all.push(all[1], all[2]),
      'an image of the wrong type': (all) =>
        Object.assign(all[0], { content: [{ type: 'image_url', image_url: { url: dataUrl('AAAA') } }] }),
      'content of another role': (all) =>
        Object.assign(all[2], { content: [{ type: 'image_url', image_url: { url: dataUrl(PNG) } }] }),
      'an id of the wrong form': (all) => {
        all[1].tool_calls[0].id = all[2].tool_call_id = 'c'.repeat(41);
      },
      'a name of the wrong form': (all) => Object.assign(all[1].tool_calls[0].function, { name: 'read file' }),
      'arguments of the wrong form': (all) => Object.assign(all[1].tool_calls[0].function, { arguments: {} }),
      'empty content': (all) => all.push({ role: 'assistant', content: null }),
      'too many tokens': (all) => Object.assign(all[0], { content: words(200_000) }),
    },
  },
  gemini: {
    url: '/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse',
    key: 'contents',
    good: [
      { role: 'user', parts: [{ text: 'Hello' }] },
      { role: 'model', parts: [{ functionCall: { name: 'read', args: {} }, thoughtSignature: 'c2ln' }] },
      { role: 'user', parts: [{ functionResponse: { name: 'read', response: {} } }] },
    ],
    breaks: {
      'a call without its result': (all) => all[1].parts.push(all[1].parts[0]),
      'a result without its call': (all) => all[2].parts.push(all[2].parts[0]),
      'results that are split over turns': (all) => all[1].parts.push(all[1].parts[0]) && all.push(all[2]),
      'an unknown role': (all) => all.unshift({ ...all[0], role: 'system' }),
      'a reply at the end': (all) => all.push({ role: 'model', parts: [{ text: 'Hm' }] }),
      'an image of the wrong type': (all) => all[0].parts.push({ inlineData: { mimeType: 'image/gif', data: 'R0lG' } }),
      'a call that follows no prompt or result': (all) => all.splice(1, 0, { role: 'model', parts: [{ text: 'Hm' }] }),
      'a name of the wrong form': (all) => {
        all[1].parts[0].functionCall.name = all[2].parts[0].functionResponse.name = 'read file';
      },
      'arguments of the wrong form': (all) => Object.assign(all[2].parts[0].functionResponse, { response: 'text' }),
      'an item whose reasoning was dropped': (all) => delete all[1].parts[0].thoughtSignature,
      'empty content': (all) => all[0].parts.push({ text: '' }),
      'too many tokens': (all) => all[0].parts.push({ text: words(1_048_576) }),
    },
  },
};

describe.each(Object.keys(APIS))('%s', (api) => {
  const { url, more, key, good, reply, breaks } = CASES[api];
  function refusalsAfter(edit) {
    if (reply) rememberReply(url, reply(good));
    const conversation = structuredClone(good);
    edit(conversation);
    return refusalsOf({ url, body: { ...more, [key]: conversation } });
  }

  test('takes a well-formed request', () => expect(refusalsAfter(() => {})).toEqual([]));

  test.each(Object.keys(APIS[api].rules))('refuses %s', (rule) => {
    expect(refusalsAfter(breaks[rule])).toEqual([expect.stringContaining(`${APIS[api].name} refuses ${rule}:`)]);
  });
});

test('a refusal fails the test even if the agent carries on', async () => {
  const statuses = [];
  const items = [
    { type: 'reasoning', id: 'rs_2' },
    { type: 'message', id: 'msg_2', content: 'Hi' },
  ];
  const run = withMockModel(
    () => items.map((item) => ['response.output_item.done', { item }]),
    async ({ url }) => {
      for (const input of ['Hello', [items[1]]])
        statuses.push((await fetch(`${url}/v1/responses`, { method: 'POST', body: JSON.stringify({ input }) })).status);
    },
  );
  await expect(run).rejects.toThrow('OpenAI responses refuses an item whose reasoning was dropped: ["msg_2"]');
  expect(statuses).toEqual([200, 400]);
});

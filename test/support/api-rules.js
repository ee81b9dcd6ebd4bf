// What the vendors' APIs refuse. Each API is a table of rules, and a rule gives the things in a request that break it.

const CHARACTERS_A_TOKEN = 4;
const WORD = /^[\w-]+$/;

/** The reasoning that came with each id that a mock has given out. A vendor remembers this too, across requests. */
const reasoningOf = new Map();

const isBlank = (text) => typeof text !== 'string' || text.trim() === '';
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const without = (ids, others) => ids.filter((id) => !others.includes(id));
const repeated = (ids) => ids.filter((id, index) => ids.indexOf(id) !== index);
const misfits = (ids, form, longest = Infinity) =>
  ids.filter((id) => typeof id !== 'string' || !form.test(id) || id.length > longest);
const ofType = (items, ...types) => items.filter(({ type }) => types.includes(type));

/** Images and sealed reasoning are not paid for by their length. */
function tokensOver(window) {
  const isOpaque = (key, value) =>
    typeof value === 'string' && (/^(data|result|encrypted_content|signature)$/.test(key) || value.startsWith('data:'));
  return (_, { body }) => {
    const text = JSON.stringify(body, (key, value) => (isOpaque(key, value) ? '' : value));
    const tokens = Math.ceil(text.length / CHARACTERS_A_TOKEN);
    return tokens > window ? [`about ${tokens} of at most ${window}`] : [];
  };
}

/** Every text in a value, with the names of its members. */
const textsIn = (value) =>
  typeof value === 'string'
    ? [value]
    : typeof value === 'object' && value
      ? Object.entries(value).flat().flatMap(textsIn)
      : [];

const IMAGE_STARTS = {
  'image/png': /^.PNG/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8/,
  'image/webp': /^RIFF.{4}WEBP/s,
};
const headOf = (base64) => Buffer.from(base64.slice(0, 32), 'base64');
const typeOf = (base64) =>
  Object.keys(IMAGE_STARTS).find((type) => IMAGE_STARTS[type].test(headOf(base64).latin1Slice()));
/** Only a PNG is measured. */
const sideOf = (base64) =>
  typeOf(base64) === 'image/png' ? Math.max(...[16, 20].map((at) => headOf(base64).readUInt32BE(at))) : 0;
/** OpenAI goes by an image's bytes, whatever type its URL names. */
const unreadable = (urls) => urls.filter((url) => url?.startsWith('data:') && !typeOf(url.split(',')[1]));

/** Neighbours of one role count as one turn. */
function joined(messages) {
  const turns = [];
  for (const { role, parts } of messages) {
    if (turns.at(-1)?.role === role) turns.at(-1).parts.push(...parts);
    else turns.push({ role, parts: [...parts] });
  }
  return turns;
}

/** For APIs in which the turn after a call, and no other, has its result. */
function pairing(callsOf, resultsOf) {
  return {
    'a call without its result': (turns) =>
      turns.flatMap((turn, at) => unmatched(callsOf(turn), turns[at + 1] ? resultsOf(turns[at + 1]) : [])),
    'a result without its call': (turns) =>
      turns.flatMap((turn, at) => unmatched(resultsOf(turn), at > 0 ? callsOf(turns[at - 1]) : [])),
  };
}

/** Each of `others` matches only once. */
function unmatched(ids, others) {
  const left = [...others];
  return ids.filter((id) => !left.includes(id) || !left.splice(left.indexOf(id), 1));
}

const blocksOf = ({ content }) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []));
const allParts = (turns) => turns.flatMap(({ parts }) => parts);
const usesIn = ({ parts }) => ofType(parts, 'tool_use').map(({ id }) => id);

const imagesIn = (turns) =>
  ofType(
    allParts(turns).flatMap((block) => (block.type === 'tool_result' ? blocksOf(block) : block)),
    'image',
  ).map(({ source }) => source);
const inlineImagesIn = (turns) => ofType(imagesIn(turns), 'base64');
const BLOCK_ROLES = { tool_use: 'assistant', thinking: 'assistant', tool_result: 'user', image: 'user' };

const anthropic = {
  name: 'Anthropic messages',
  path: /\/v1\/messages$/,
  read: ({ messages }) => joined(messages.map((message) => ({ role: message.role, parts: blocksOf(message) }))),
  remember(data) {
    const blocks = data.flatMap((event) => event.content_block ?? event.content ?? []);
    if (ofType(blocks, 'thinking').length > 0) for (const id of usesIn({ parts: blocks })) reasoningOf.set(id, true);
  },
  rules: {
    ...pairing(usesIn, ({ parts }) => ofType(parts, 'tool_result').map(({ tool_use_id }) => tool_use_id)),
    'a result after other content': (turns) =>
      turns.flatMap(({ parts }) =>
        parts.filter(({ type }, at) => type === 'tool_result' && at > 0 && parts[at - 1].type !== type),
      ),
    'an id of the wrong form': (turns) => misfits(turns.flatMap(usesIn), WORD),
    'an id used twice': (turns) => repeated(turns.flatMap(usesIn)),
    'a name of the wrong form': (turns) =>
      misfits(
        ofType(allParts(turns), 'tool_use').map(({ name }) => name),
        /./,
        200,
      ),
    'an error that is not text': (turns) =>
      ofType(allParts(turns), 'tool_result')
        .filter(({ is_error }) => is_error)
        .filter((result) => !result.content?.length || blocksOf(result).some(({ type }) => type !== 'text')),
    'content of another role': (turns) =>
      turns.flatMap(({ role, parts }) => parts.filter(({ type }) => (BLOCK_ROLES[type] ?? role) !== role)),
    'half a character': (_, { body }) => textsIn(body).filter((text) => !text.isWellFormed()),
    'a last reply that ends in white space': (turns) =>
      turns.slice(-1).filter(({ role, parts }) => role === 'assistant' && /\s$/.test(parts.at(-1)?.text ?? '')),
    'too many images': (turns) => imagesIn(turns).slice(100),
    'an image of the wrong type': (turns) =>
      inlineImagesIn(turns).filter(({ media_type, data }) => typeOf(data) !== media_type),
    'too large an image'(turns) {
      const longest = imagesIn(turns).length > 20 ? 2000 : 8000;
      return inlineImagesIn(turns).filter(({ data }) => data.length > 5 * 2 ** 20 || sideOf(data) > longest);
    },
    'too large a request': (_, { body }) => [Buffer.byteLength(JSON.stringify(body))].filter((bytes) => bytes > 32e6),
    'arguments of the wrong form': (turns) =>
      ofType(allParts(turns), 'tool_use').filter(({ input }) => !isObject(input)),
    // Only the turn that is still open needs its thinking.
    'an item whose reasoning was dropped'(turns, { body }) {
      const reply = turns.at(-2);
      const isOpen = reply && turns.at(-1).parts.every(({ type }) => type === 'tool_result');
      if (!isOpen || !body.thinking || body.thinking.type === 'disabled') return [];
      const hasThinking = ofType(reply.parts, 'thinking', 'redacted_thinking').length > 0;
      return hasThinking ? [] : usesIn(reply).filter((id) => reasoningOf.has(id));
    },
    'reasoning without its seal': (turns) =>
      ofType(allParts(turns), 'thinking').filter(({ signature }) => isBlank(signature)),
    'empty content': (_, { body: { messages } }) =>
      messages.filter((message, at) => {
        if (message.role === 'assistant' && at === messages.length - 1 && message.content.length === 0) return false;
        // Claude Code 2.1.358 sets the effort with such a message.
        if (message.role === 'system' && message.output_config) return false;
        const blocks = blocksOf(message);
        const inResults = ofType(blocks, 'tool_result').flatMap(({ content }) =>
          Array.isArray(content) ? content : [],
        );
        return blocks.length === 0 || ofType([...blocks, ...inResults], 'text').some(({ text }) => isBlank(text));
      }),
    'too many tokens': tokensOver(200_000),
  },
};

const ID_PREFIXES = {
  message: 'msg',
  reasoning: 'rs',
  function_call: 'fc',
  custom_tool_call: 'ctc',
  web_search_call: 'ws',
  image_generation_call: 'ig',
};
const callsAmong = (items) => ofType(items, 'function_call', 'custom_tool_call', 'local_shell_call');
const outputsAmong = (items) =>
  ofType(items, 'function_call_output', 'custom_tool_call_output', 'local_shell_call_output');
const callIds = (items) => items.map(({ call_id }) => call_id);
const itemIds = (items) => items.flatMap(({ id }) => id ?? []);

const responses = {
  name: 'OpenAI responses',
  path: /\/responses$/,
  read: ({ input }) =>
    (typeof input === 'string' ? [{ role: 'user', content: input }] : input).map((item) => ({
      type: 'message',
      ...item,
    })),
  remember(data) {
    let reasoning;
    for (const item of data.flatMap((event) => event.item ?? event.output ?? [])) {
      if (item.type === 'reasoning') reasoning = item.id;
      else if (reasoning) reasoningOf.set(item.id, reasoning);
    }
  },
  rules: {
    'a call without its result': (items) => without(callIds(callsAmong(items)), callIds(outputsAmong(items))),
    'a result without its call': (items) =>
      outputsAmong(items).flatMap((output) =>
        without([output.call_id], callIds(callsAmong(items.slice(0, items.indexOf(output))))),
      ),
    'an id of the wrong form': (items) => [
      ...misfits(callIds(callsAmong(items)), /./, 64),
      ...items.flatMap((item) => misfits(itemIds([item]), new RegExp(`^${ID_PREFIXES[item.type] ?? ''}[\\w-]+$`), 64)),
    ],
    'an id used twice': (items) => repeated(itemIds(items)),
    'an item without its id': (items) => ofType(items, 'image_generation_call').filter(({ id }) => !id),
    'a name of the wrong form': (items) =>
      misfits(
        ofType(items, 'function_call', 'custom_tool_call').map(({ name }) => name),
        WORD,
        128,
      ),
    'arguments of the wrong form': (items) =>
      ofType(items, 'function_call').filter((call) => typeof call.arguments !== 'string'),
    'an item whose reasoning was dropped': (items) =>
      itemIds(items).filter((id) => reasoningOf.has(id) && !itemIds(items).includes(reasoningOf.get(id))),
    'reasoning without the item after it': (items) =>
      items.filter(
        ({ type, id }, at) => type === 'reasoning' && id && (!items[at + 1] || items[at + 1].role === 'user'),
      ),
    'content of another role': (items) =>
      ofType(items, 'message').flatMap(({ role, content }) =>
        Array.isArray(content)
          ? content.filter(({ type }) => type.startsWith('input_') === (role === 'assistant'))
          : [],
      ),
    'an image of the wrong type': (items) =>
      unreadable(
        ofType(
          items.flatMap(({ content, output }) => content ?? output ?? []),
          'input_image',
        ).map(({ image_url }) => image_url),
      ),
    // With nothing stored, an id alone leads nowhere.
    'reasoning without its seal': (items, { body }) =>
      body.store === false ? ofType(items, 'reasoning').filter((item) => isBlank(item.encrypted_content)) : [],
    'empty content': (items) => [
      ...ofType(items, 'message').filter((message) => blocksOf(message).length === 0),
      ...outputsAmong(items).filter(({ output }) => output === undefined || output === null),
    ],
    'too many tokens': tokensOver(272_000),
  },
};

const chatCalls = (turns) => allParts(turns).flatMap(({ tool_calls }) => tool_calls ?? []);
const chatIds = (turns) => chatCalls(turns).map(({ id }) => id);

const chat = {
  name: 'OpenAI chat completions',
  path: /\/chat\/completions$/,
  // Only results join: each reply's calls must be answered before the next reply.
  read: ({ messages }) =>
    joined(messages.map((message, at) => ({ role: message.role === 'tool' ? 'tool' : at, parts: [message] }))),
  rules: {
    ...pairing(
      (turn) => chatIds([turn]),
      ({ role, parts }) => (role === 'tool' ? parts.map(({ tool_call_id }) => tool_call_id) : []),
    ),
    'an id of the wrong form': (turns) => misfits(chatIds(turns), /./, 40),
    'an id used twice': (turns) => repeated(chatIds(turns)),
    'an image of the wrong type': (turns) =>
      unreadable(ofType(allParts(turns).flatMap(blocksOf), 'image_url').map(({ image_url }) => image_url.url)),
    'content of another role': (turns) =>
      ofType(
        allParts(turns)
          .filter(({ role }) => role !== 'user')
          .flatMap(blocksOf),
        'image_url',
      ),
    'a name of the wrong form': (turns) =>
      misfits(
        chatCalls(turns).map((call) => (call.function ?? call.custom).name),
        WORD,
      ),
    'arguments of the wrong form': (turns) =>
      chatCalls(turns).filter((call) => call.function && typeof call.function.arguments !== 'string'),
    'empty content': (turns) =>
      allParts(turns).filter(
        (message) => message.tool_calls?.length === 0 || (!message.tool_calls && blocksOf(message).length === 0),
      ),
    'too many tokens': tokensOver(200_000),
  },
};

const namesOf = (key) => (turn) => (turn.parts ?? []).flatMap((part) => (part[key] ? [part[key].name] : []));
const PART_DATA = ['inlineData', 'fileData', 'functionCall', 'functionResponse', 'executableCode', 'thoughtSignature'];

const gemini = {
  name: 'Gemini',
  path: /:(streamG|g)enerateContent$/,
  read: ({ contents }) => joined(contents.map(({ role, parts = [] }) => ({ role, parts }))),
  rules: {
    ...pairing(namesOf('functionCall'), namesOf('functionResponse')),
    // Here neighbours of one role are not joined.
    'a call that follows no prompt or result': (_, { body: { contents } }) =>
      contents.filter((_, at) => contents[at - 1]?.role !== 'user').flatMap(namesOf('functionCall')),
    'results that are split over turns': (_, { body: { contents } }) =>
      contents.filter((_, at) => contents[at - 1]?.role === 'user').flatMap(namesOf('functionResponse')),
    'an unknown role': (turns) =>
      without(
        turns.map(({ role }) => role),
        ['user', 'model', undefined],
      ),
    'a reply at the end': (turns) => turns.slice(-1).filter(({ role }) => role === 'model'),
    'an image of the wrong type': (turns) =>
      allParts(turns)
        .flatMap((part) => part.functionResponse?.parts ?? part)
        .flatMap(({ inlineData }) => inlineData ?? [])
        .filter(({ mimeType }) => /^image\/(?!(png|jpeg|webp|heic|heif)$)/.test(mimeType)),
    'a name of the wrong form': (turns) => misfits(turns.flatMap(namesOf('functionCall')), /^[a-z_][\w.:-]*$/i, 128),
    'arguments of the wrong form': (turns) =>
      allParts(turns).filter(
        ({ functionCall, functionResponse }) =>
          (functionCall && !isObject(functionCall.args ?? {})) ||
          (functionResponse && !isObject(functionResponse.response)),
      ),
    // From Gemini 3 on, the first call of each step since the last prompt needs its signature.
    'an item whose reasoning was dropped'(turns, { url }) {
      if (/gemini-[12]\./.test(url)) return [];
      const prompt = turns.findLastIndex(({ role, parts }) => role === 'user' && parts.some(({ text }) => text));
      const firstCalls = turns.slice(prompt + 1).flatMap(({ parts }) => parts.find((part) => part.functionCall) ?? []);
      return firstCalls.filter(({ thoughtSignature }) => !thoughtSignature);
    },
    'empty content': (_, { body }) =>
      body.contents.filter(
        ({ parts }) => !parts?.length || parts.some((part) => !part.text && !PART_DATA.some((key) => part[key])),
      ),
    'too many tokens': tokensOver(1_048_576),
  },
};

export const APIS = { anthropic, responses, chat, gemini };

const apiAt = (url) => Object.values(APIS).find(({ path }) => path.test(url.split('?')[0]));

/** A sentence for each rule that the request breaks. */
export function refusalsOf(request, waived) {
  const api = apiAt(request.url);
  if (!api) return [];
  const conversation = api.read(request.body);
  return Object.entries(api.rules).flatMap(([rule, offenders]) => {
    const found = rule === waived ? [] : offenders(conversation, request);
    return found.length > 0 ? `${api.name} refuses ${rule}: ${JSON.stringify(found).slice(0, 400)}` : [];
  });
}

/** Notes which items of a reply came with reasoning. `data` is the reply's events, or the whole reply alone. */
export function rememberReply(url, data) {
  apiAt(url)?.remember?.(data);
}

// Reads what a model was sent, whichever vendor's API the request is for.

const textOf = (content) => (typeof content === 'string' ? content : JSON.stringify(content));
const blocksOf = ({ content }) => (Array.isArray(content) ? content : []);

/** The calls, as `{ id, name, input }`, and the results, as `{ id, output }`, of one message or item. */
function piecesOf(entry) {
  if (entry.parts) {
    return entry.parts.flatMap(({ functionCall: call, functionResponse: result }) => {
      if (call) return { id: call.id, name: call.name, input: call.args };
      return result ? { id: result.id, output: textOf(result.response) } : [];
    });
  }
  if (entry.call_id) {
    const { call_id: id, name, input, output } = entry;
    return name
      ? { id, name, input: entry.arguments ? JSON.parse(entry.arguments) : { input } }
      : { id, output: textOf(output) };
  }
  if (entry.role === 'tool') return { id: entry.tool_call_id, output: textOf(entry.content) };
  if (entry.tool_calls)
    return entry.tool_calls.map(({ id, function: call }) => ({
      id,
      name: call.name,
      input: JSON.parse(call.arguments),
    }));
  return blocksOf(entry).flatMap((block) => {
    if (block.type === 'tool_use') return block;
    return block.type === 'tool_result' ? { id: block.tool_use_id, output: textOf(block.content) } : [];
  });
}

/** The native calls in a request's body, in order, each with the text of its result. */
export function callsIn({ messages, input, contents }) {
  const pieces = (messages ?? input ?? contents).flatMap(piecesOf);
  const outputOf = (id) => pieces.find((piece) => piece.id === id && 'output' in piece)?.output;
  return pieces.flatMap(({ id, name, input }) => (name ? { name, input, output: outputOf(id) } : []));
}

/** The tools that a request offers, by name, each with the schema of its arguments if it has one. */
export function toolsIn({ tools }) {
  const offered = tools.flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool);
  return new Map(offered.map((tool) => [tool.name, tool.parameters ?? tool.input_schema ?? tool.parametersJsonSchema]));
}

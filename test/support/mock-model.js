import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { refusalsOf, rememberReply } from './api-rules.js';

/**
 * Runs `use` with a model server on loopback. `answer({ url, body })` gives the server-sent events of a reply as
 * `[name, data]` pairs (the name may be undefined), or an object to send as JSON, or nothing for a 404.
 *
 * A request that the vendor would refuse gets a 400, and makes this reject with the rule's name, even if the agent
 * carries on. `waived` names a rule that the agent breaks by itself, since its own vendor is another.
 */
export async function withMockModel(answer, use, waived) {
  const requests = [];
  const refusals = new Set();
  const server = createServer(async (incoming, response) => {
    const raw = await text(incoming);
    const request = { url: incoming.url, body: raw ? JSON.parse(raw) : {} };
    requests.push(request);
    const broken = refusalsOf(request, waived);
    for (const refusal of broken) refusals.add(refusal);
    if (broken.length > 0) {
      const error = { type: 'invalid_request_error', code: 400, message: broken[0] };
      return response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify({ error }));
    }
    const reply = answer(request);
    if (!reply) return response.writeHead(404).end();
    rememberReply(request.url, Array.isArray(reply) ? reply.map(([, data]) => data) : [reply]);
    response.writeHead(200, { 'content-type': Array.isArray(reply) ? 'text/event-stream' : 'application/json' });
    if (!Array.isArray(reply)) return response.end(JSON.stringify(reply));
    for (const [name, data] of reply) {
      response.write(
        `${name ? `event: ${name}\n` : ''}data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`,
      );
    }
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const [outcome] = await Promise.allSettled([(async () => use({ url, requests }))()]);
  server.closeAllConnections();
  server.close();
  if (refusals.size > 0) throw new Error([...refusals].join('\n'), { cause: outcome.reason });
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}

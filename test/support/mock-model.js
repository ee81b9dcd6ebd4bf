import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * Runs `use` with a model server on loopback. `answer({ url, body })` gives the server-sent events of a reply as
 * `[name, data]` pairs (the name may be undefined), or an object to send as JSON, or nothing for a 404.
 */
export async function withMockModel(answer, use) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const raw = await text(incoming);
    const request = { url: incoming.url, body: raw ? JSON.parse(raw) : {} };
    requests.push(request);
    const reply = answer(request);
    if (!reply) return response.writeHead(404).end();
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
  try {
    return await use({ url: `http://127.0.0.1:${server.address().port}`, requests });
  } finally {
    server.closeAllConnections();
    server.close();
  }
}

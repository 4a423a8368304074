// HTTP. This process only moves bytes: it decodes no image and runs no kernel, so nothing holds up its event loop.

import { on, once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { finished } from 'node:stream/promises';
import type { Gpu } from './gpu.ts';
import { HttpError } from './http-error.ts';
import type { Pool } from './pool.ts';
import { settings } from './settings.ts';

const { maxRequests, maxBodyBytes, requestTimeoutMs } = settings;

/** The answer to `GET /health`. */
export interface Health {
  readonly requests: number;
  readonly hostBytes: number;
  readonly gpus: readonly Gpu['health'][];
}

/** Starts listening. `close` lets the requests in flight finish, which their timeout bounds. */
export async function serve(pool: Pool): Promise<{ url: string; close(): Promise<void> }> {
  const inFlight = new Set<Promise<void>>();

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path, query] = (request.url ?? '').split('?');
    if (!server.listening) throw new HttpError(503, 'The service is shutting down.');
    if (request.method === 'GET' && path === '/health') {
      const gpus = pool.gpus.map((gpu) => gpu.health);
      const health: Health = { requests: inFlight.size, hostBytes: process.memoryUsage.rss(), gpus };
      return sendJson(response, pool.ready ? 200 : 503, health);
    }
    if (request.method !== 'POST' || path !== '/blur') throw new HttpError(404, 'Use POST /blur, or GET /health.');

    const sigma = Number(new URLSearchParams(query).get('sigma') ?? 2);
    if (!(sigma >= 0.1 && sigma <= 50)) throw new HttpError(400, 'sigma must be a number from 0.1 to 50.');
    checkBodySize(Number(request.headers['content-length'] ?? 0));
    if (inFlight.size >= maxRequests) throw new HttpError(503, `The service has its limit of ${maxRequests} requests.`);

    const answered = answer(request, response, pool, sigma);
    inFlight.add(answered);
    await answered.finally(() => inFlight.delete(answered));
  }

  function handle(request: IncomingMessage, response: ServerResponse): void {
    route(request, response).catch((error) => fail(response, error));
  }

  // Node's own timeouts are for what comes before a request's headers are in, and for the body of one that was refused.
  const server = createServer({ requestTimeout: 2 * requestTimeoutMs, connectionsCheckingInterval: 1000 }, handle);
  server.maxConnections = maxRequests + 1024;
  // A client that asks first, as curl does for a large body, is refused before it has sent any.
  server.on('checkContinue', handle);
  await once(server.listen(settings.port, settings.host), 'listening');

  const { address, family, port } = server.address() as AddressInfo;
  return {
    url: `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`,
    async close() {
      server.close();
      await Promise.allSettled(inFlight);
      // The answers of those that failed are written in this turn.
      setImmediate(() => server.closeAllConnections());
    },
  };
}

/** One timeout covers it all: a slow sender, the queue, the GPU and a slow reader. */
async function answer(request: IncomingMessage, response: ServerResponse, pool: Pool, sigma: number): Promise<void> {
  const ending = new AbortController();
  const { signal } = ending;
  const timer = setTimeout(() => {
    const [status, what] = request.complete ? [504, 'The blur'] : [408, 'Sending the image'];
    ending.abort(new HttpError(status, `${what} took over ${requestTimeoutMs} ms.`));
  }, requestTimeoutMs);
  response.once('close', () => ending.abort());
  try {
    if (request.headers.expect) response.writeContinue();
    const png = await pool.blur({ png: await readBody(request, signal), sigma }, signal);
    response.writeHead(200, { 'content-type': 'image/png', 'content-length': png.length }).end(png);
    await finished(response, { signal });
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(timer);
  }
}

/** Iterating over the request itself would destroy its socket on an error, and the client would never hear why. */
async function readBody(request: IncomingMessage, signal: AbortSignal): Promise<Buffer> {
  // Pages cost nothing until they are written, whereas a list of chunks could be made of a million single bytes.
  const body = Buffer.allocUnsafe(Number(request.headers['content-length'] ?? maxBodyBytes));
  let bytes = 0;
  for await (const [chunk] of on(request, 'data', { signal, close: ['end'] })) {
    checkBodySize(bytes + chunk.length);
    bytes += chunk.copy(body, bytes);
  }
  return body.subarray(0, bytes);
}

function checkBodySize(bytes: number): void {
  if (bytes > maxBodyBytes) throw new HttpError(413, `The body is over the limit of ${maxBodyBytes} bytes.`);
}

function fail(response: ServerResponse, error: unknown): void {
  if (response.headersSent || response.req.socket.destroyed) {
    response.destroy();
  } else if (error instanceof HttpError) {
    if (error.status === 503) response.setHeader('retry-after', 1);
    if (error.status === 408) response.setHeader('connection', 'close');
    sendJson(response, error.status, { error: error.message });
  } else {
    console.error(error);
    sendJson(response, 500, { error: 'The service failed.' });
  }
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
}

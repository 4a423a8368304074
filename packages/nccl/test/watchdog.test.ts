import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { Communicator } from '@cu/nccl';
import { testWith } from '@cu/test/vitest';
import { describe, expect, onTestFinished, vi } from 'vitest';
import { Phase } from '../src/rank/watchdog-protocol.ts';

const test = testWith({ devices: 2, backend: 'sim' });

/** Keeps this thread's requests from its watchdog, and collects them. Other messages go through. */
function withholdRequests() {
  const { postMessage } = Worker.prototype;
  const requests = [];
  const spy = vi.spyOn(Worker.prototype, 'postMessage').mockImplementation(function (message, ...rest) {
    if (message?.phase) requests.push(message);
    else postMessage.call(this, message, ...rest);
  });
  onTestFinished(() => spy.mockRestore());
  return { requests, postMessage };
}

describe('a watchdog', () => {
  test('ends every rank, even if the first is aborted before it hears of the second', async () => {
    const { requests, postMessage } = withholdRequests();
    const ranks = await Communicator.forDevices();
    for (const rank of ranks) rank.abort();

    // A thread that is still starting finds both requests in its port.
    const watchdog = new Worker(new URL('../dist/watchdog-worker.js', import.meta.url), { execArgv: [] });
    for (const request of requests) postMessage.call(watchdog, request);
    await once(watchdog, 'exit');

    expect(requests.map(({ phase }) => phase[0])).toEqual([Phase.Ended, Phase.Ended]);
    for (const rank of ranks) rank.dispose();
  });

  test('ends after a join that has failed before it had any rank', async () => {
    const spy = vi.spyOn(Worker.prototype, 'postMessage');
    onTestFinished(() => spy.mockRestore());
    const controller = new AbortController();
    const joining = Communicator.forDevices(undefined, { signal: controller.signal });
    controller.abort(new Error('No longer wanted'));
    await expect(joining).rejects.toThrow('No longer wanted');

    const watchdog = spy.mock.contexts.at(-1);
    expect(await once(watchdog, 'exit')).toEqual([0]);
  });
});

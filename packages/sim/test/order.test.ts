import { thorough } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { machine, seeds } from './machine.ts';

const nonBlocking = 1;

/** How many queries it takes until the answer is yes. */
function queriesUntil(query: () => boolean): number {
  let count = 1;
  while (!query()) count++;
  return count;
}

describe('work is late', () => {
  test.each(seeds)('a download that nobody waits for has not happened (seed %i)', async (seed) => {
    const { cu, a } = machine({ seed });
    const [stream, host, pointer] = [a.stream(nonBlocking), a.pinned(1), a.ints([5])];
    cu.cuMemcpyDtoHAsync(host, pointer, 4, stream);
    await new Promise((resolve) => setTimeout(resolve, 5));
    a.read(pointer);
    expect(host[0]).toBe(0);
    cu.cuStreamSynchronize(stream);
    expect(host[0]).toBe(5);
  });

  test('with seed 0, a wait runs only what it needs', () => {
    const { cu, a } = machine();
    const [waited, other, out] = [a.stream(), a.stream(), a.pinned(3)];
    a.launch('store', { stream: other }, out.pointer, 1);
    a.launch('store', { stream: waited }, out.pointer + 4, 2);
    const event = a.mark(waited);
    a.launch('store', { stream: waited }, out.pointer + 8, 3);
    cu.cuEventSynchronize(event);
    expect([...out]).toEqual([0, 2, 0]);
  });

  test('short work is not ready for 3 to 6 queries, by the seed', () => {
    const counts = seeds.flatMap((seed) => {
      const { cu, a } = machine({ seed });
      const stream = a.stream();
      return [0, 1, 2].flatMap(() => {
        const event = a.mark(stream);
        const forEvent = queriesUntil(() => cu.cuEventQuery(event));
        a.launch('nothing', { stream });
        return [forEvent, queriesUntil(() => cu.cuStreamQuery(stream))];
      });
    });
    expect(new Set(counts.map((count) => count - 1))).toEqual(new Set([3, 4, 5, 6]));
  });

  test('queries of an endless kernel return', () => {
    const { cu, a } = machine();
    const flag = a.pinned(1);
    a.launch('await_flag', {}, flag.pointer);
    expect(Array.from({ length: 20 }, () => cu.cuStreamQuery(null))).not.toContain(true);
    flag[0] = 1;
    expect(cu.cuStreamQuery(null)).toBe(true);
  });
});

describe('the seed', () => {
  /** All that a program with three racing streams can see. */
  function race(seed: number) {
    const { cu, a } = machine({ seed });
    const [log, streams, start] = [a.ints(10), [a.stream(), a.stream(), a.stream()], a.mark(null)];
    for (let i = 0; i < 9; i++) a.launch('append', { stream: streams[i % 3] }, log, i);
    const end = a.mark(null);
    const queries = queriesUntil(() => cu.cuEventQuery(end));
    return { order: a.read(log + 4, 9), log, streams, queries, elapsedMs: cu.cuEventElapsedTime(start, end) };
  }

  test.each([0, 7, 2 ** 40])('%i gives the same order, addresses, handles and times again', (seed) => {
    expect(race(seed)).toEqual(race(seed));
  });

  test("changes how streams interleave, and never a stream's own order", () => {
    const orders = seeds.map((seed) => race(seed).order);
    expect(new Set(orders.map(String)).size).toBeGreaterThan(4);
    for (const order of orders) {
      for (const stream of [0, 1, 2])
        expect(order.filter((i) => i % 3 === stream)).toEqual([stream, stream + 3, stream + 6]);
    }
  });

  test.each([0, 1])('%i lets a copy wait for a kernel that spins on an unrelated stream', (seed) => {
    const { a } = machine({ seed });
    const flag = a.ints(1);
    a.launch('await_flag', {}, flag);
    a.launch('store', { stream: a.stream(nonBlocking) }, flag, 4);
    expect(a.read(flag)).toEqual([4]);
  });
});

test('in simulated time, streams run side by side and each in sequence', () => {
  const { cu, a } = machine();
  const [first, second, start] = [a.stream(), a.stream(), a.mark(null)];
  for (const stream of [first, second, second]) a.hold(stream, 1000);
  const end = a.mark(null);
  cu.cuEventSynchronize(end);
  expect(cu.cuEventElapsedTime(start, end) / 1000).toBeCloseTo(2, 1);
});

test('a full queue makes the caller wait for the oldest work', () => {
  const { cu, a } = machine();
  const [stream, out] = [a.stream(), a.pinned(1)];
  for (let i = 1; i <= 17_000; i++) cu.cuMemsetD32Async(out.pointer, i, 1, stream);
  expect(out[0]).toBe(17_000 - 16_384);
});

test('a wait for the context covers any number of streams, events and allocations', () => {
  const { cu } = machine();
  const events = Array.from({ length: thorough ? 5000 : 300 }, () => {
    const [stream, event] = [cu.cuStreamCreate(0), cu.cuEventCreate(0)];
    cu.cuMemAllocAsync(4, stream);
    cu.cuEventRecord(event, stream);
    return event;
  });
  cu.cuCtxSynchronize();
  expect(events.filter((event) => !cu.cuEventQuery(event))).toEqual([]);
});

// When an array's memory ends or is used again, and how work on it is ordered across streams, graphs and threads.

import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import * as cu from '@cu/array';
import { CudaEvent, Device, DeviceBuffer, Graph, PinnedBuffer, Stream } from '@cu/context';
import { globalIndex, kernel } from '@cu/kernel';
import { Queue } from '@cu/queue';
import { withMachine } from '@cu/test';
import { test } from '@cu/test/vitest';
import { codeOf, inWorker, onGpu, startWorker, thorough } from '@cu/testing';
import fc from 'fast-check';
import { describe, expect, test as plainTest, vi } from 'vitest';
import { unfused } from './unfused.ts';

const simulated = { machine: { backend: 'sim' } };
const threads = new URL('programs/threads.mjs', import.meta.url);
const make = () => cu.zeros(4, 'int32');
const disposed = (...arrays) => arrays.map((x) => x.disposed);

describe('memory', () => {
  test('lasts until the last view is disposed', async ({ context }) => {
    const x = cu.array([1, 2, 3], 'int32');
    const view = x.slice([1]);
    x.dispose();
    x.dispose();
    using _other = cu.zeros(3, 'int32');
    expect([await view.toArray(), context.memory().liveBytes]).toEqual([[2, 3], 24]);
    expect([codeOf(() => x.slice(0)), codeOf(() => x.add(1))]).toEqual(['CU_DISPOSED', 'CU_DISPOSED']);
    view.dispose();
    expect(context.memory().liveBytes).toBe(12);
  });

  test('lasts until a read has ended, or a queue has done with it', async () => {
    const x = cu.full(4, 1, 'int32');
    using queue = new Queue();
    const kept = queue.host(() => x.toArray(), { keep: [x] });
    const y = cu.full(4, 2, 'int32');
    const read = y.toArray();
    x.dispose();
    y.dispose();
    unfused(() => void [cu.zeros(4, 'int32'), cu.zeros(4, 'int32')]);
    expect([await kept, await read, x.disposed]).toEqual([[1, 1, 1, 1], [2, 2, 2, 2], true]);
  });

  test.runIf(thorough)(
    'of unreachable arrays is reclaimed in a synchronous loop',
    {
      machine: { backend: 'sim', memoryBytes: 64 << 20, leakCheck: false },
    },
    ({ context }) => {
      const size = Math.floor(context.memory().freeBytes / 5);
      const survivor = cu.empty(size, 'uint8').slice([0, 1]);
      survivor.writeSync(Uint8Array.of(7));
      for (let i = 0; i < 12; i++) cu.empty(size, 'uint8').slice([0, 1]).writeSync(Uint8Array.of(i));
      expect(survivor.itemSync()).toBe(7);
    },
  );

  test('that is kept for reuse goes back when the device is full, and on trim', simulated, ({ context, simulator }) => {
    const held = () => simulator.allocations().filter(({ kind }) => kind === 'device').length;
    const fillSpares = () => cu.scope(() => void Array.from({ length: 7 }, () => cu.empty(4 << 20, 'uint8')));
    fillSpares();
    expect([held(), context.memory().liveBytes]).toEqual([7, 0]);
    context.trim();
    expect([held(), context.memory().pooledBytes]).toEqual([0, 0]);
    fillSpares();
    simulator.occupyMemory();
    DeviceBuffer.alloc(24 << 20, 'uint8').dispose();
  });

  test('that is kept for reuse is bounded', simulated, ({ context, simulator }) => {
    for (let i = 0; i < 40; i++) cu.zeros((2 << 20) + i, 'uint8').dispose();
    context.synchronize();
    expect(simulator.allocations().length).toBeLessThanOrEqual(16);
  });

  test('that is kept for reuse grows with the device, but not under a limit that other threads share', {
    machine: { backend: 'sim', memoryBytes: 2 ** 36 },
  }, ({ context, simulator }) => {
    const countKept = () => {
      context.trim();
      for (let i = 0; i < 20; i++) cu.zeros((3 << 20) + i, 'uint8').dispose();
      context.synchronize();
      return simulator.allocations().filter(({ kind }) => kind === 'device').length;
    };
    expect(countKept()).toBe(20);
    context.setMemoryLimit(100 << 20);
    expect(countKept()).toBe(10);
  });

  test('is kept for reuse on a device without pools too', {
    machine: { backend: 'sim', devices: [{ profile: 'sm_75', memoryPools: false }] },
  }, ({ context }) => {
    make().dispose();
    expect(context.memory()).toMatchObject({ liveBytes: 0, pooledBytes: 16 });
    using _x = make();
    expect(context.memory()).toMatchObject({ liveBytes: 16, pooledBytes: 0 });
  });

  plainTest.skipIf(onGpu)(
    'that is kept for reuse does not hide a read of an empty array from the simulator',
    async () => {
      const misread = () =>
        unfused(() => {
          cu.ones(3).dispose();
          return cu.empty(3).add(1).toArraySync();
        });
      await expect(withMachine({ backend: 'sim' }, misread)).rejects.toMatchObject({ code: 'CU_SIM_UNINITIALIZED' });
    },
  );

  test('is not reused while a graph or a token has it', () => {
    const [recorded, shared] = [make(), make()];
    const pointers = [recorded.pointer, shared.pointer];
    using _graph = Graph.capture(() => void recorded.fill(1));
    using _adopted = cu.NDArray.adopt(shared.share());
    recorded.dispose();
    shared.dispose();
    using next = make();
    expect(pointers).not.toContain(next.pointer);
  });

  test('ends with its context', () => {
    const context = Device.get(0).createContext();
    const x = cu.zeros(4, 'int32', { context });
    cu.zerosLike(x).dispose();
    context.destroy();
    expect([x.disposed, codeOf(() => x.add(x)), codeOf(() => cu.emptyLike(x))]).toEqual([
      true,
      'CU_DISPOSED',
      'CU_DISPOSED',
    ]);
    x.dispose();
  });

  plainTest('that is left is a leak, also when it has been reused', async () => {
    const leaky = withMachine({}, () => {
      make().dispose();
      using x = make();
      x.slice(0);
    });
    await expect(leaky).rejects.toThrow(/1 thing behind:\n.*NDArray of 16 bytes/);
  });
});

describe.for([
  ['are only recorded', make],
  ['have memory', () => cu.array([0, 0, 0, 0], 'int32')],
])('a scope whose arrays %s', ([, make]) => {
  test('spares what it returns, wherever that is, and what is kept', () => {
    const outside = make();
    let [temporary, kept, base] = [];
    const result = cu.scope(() => {
      [temporary, kept, base] = [make(), cu.keep(make()), cu.array([1, 2])];
      const found = { list: [[make()]], map: new Map([[1, new Set([make()])]]), view: base.slice(1), outside };
      return Object.assign(found, { self: found });
    });
    const spared = [result.list[0][0], ...result.map.get(1), result.view, kept, outside];
    expect([disposed(temporary, base), disposed(...spared).includes(true)]).toEqual([[true, true], false]);
    expect(result.view.itemSync()).toBe(2);
    for (const x of spared) x.dispose();
  });

  test('hands its result to the scope around it', () => {
    let [inner, kept] = [];
    cu.scope(() => {
      [inner, kept] = cu.scope(() => [make(), cu.keep(make())]);
      expect(inner.disposed).toBe(false);
    });
    expect(disposed(inner, kept)).toEqual([true, false]);
    kept.dispose();
  });

  test('frees on a throw and on a rejection', async () => {
    const made = [];
    const fail = () => {
      made.push(make());
      throw new Error('mine');
    };
    expect(() => cu.scope(fail)).toThrow('mine');
    await expect(cu.scope(() => setImmediate().then(fail))).rejects.toThrow('mine');
    expect(disposed(...made)).toEqual([true, true]);
  });

  test('may end before the calls that it began', async () => {
    const [picked, [positions], values] = await Promise.all(
      cu.scope(() => {
        const x = cu.array([0, 5, 7]);
        return [x.select(x.gt(6)), x.nonzero(), x.flip().toArray()];
      }),
    );
    expect([picked.toArraySync(), positions.toArraySync(), values]).toEqual([[7], [1n, 2n], [7, 5, 0]]);
    picked.dispose();
    positions.dispose();
  });

  test('is independent of those that run beside it, and of tasks that outlive it', async () => {
    let [early, late, straggler] = [];
    const short = cu.scope(async () => {
      await setImmediate();
      early = make();
      straggler = setImmediate().then(make);
    });
    const long = cu.scope(async () => {
      late = make();
      await short;
      expect(disposed(early, late)).toEqual([true, false]);
    });
    using outside = make();
    await long;
    using orphan = await straggler;
    expect(disposed(late, outside, orphan)).toEqual([true, false, false]);
  });
});

describe('order', () => {
  const length = onGpu ? 1 << 16 : 4;
  const triple = kernel('triple', ['int32*'], (x) => x.set(globalIndex(), x.at(globalIndex()).mul(3)));
  const all = onGpu ? { grid: length / 256, block: 256 } : { grid: 1, block: length };

  /** Each does something to arrays `a`, `b` and `c` on a stream, and the same to their model of one number each. */
  const actions = {
    add(arrays, model, [a, b, c], stream) {
      arrays[a].add(arrays[b], { out: arrays[c], stream });
      model[c] = (model[a] + model[b]) | 0;
    },
    replace(arrays, model, [a, b, c], stream) {
      using _old = arrays[c];
      arrays[c] = arrays[a].sub(arrays[b], { stream });
      model[c] = (model[a] - model[b]) | 0;
    },
    // Launches do not wait for each other, so they all take one stream.
    launch(arrays, model, [a], _, [stream]) {
      triple.launch({ ...all, stream }, arrays[a]);
      model[a] = Math.imul(model[a], 3);
    },
    upload(arrays, model, [a, b], stream) {
      arrays[a].writeSync(new Int32Array(length).fill(b), { stream });
      model[a] = b;
    },
    download(arrays, model, [a], stream) {
      expect(arrays[a].dataSync({ stream }).every((item) => item === model[a])).toBe(true);
    },
    graph(arrays, model, [a, b, c], stream, streams) {
      using graph = Graph.capture(() => {
        using sum = arrays[a].add(arrays[b]);
        arrays[c].assign(sum);
      });
      for (const each of [stream, streams[a]]) {
        graph.launch({ stream: each });
        model[c] = (model[a] + model[b]) | 0;
      }
    },
  };

  function forPrograms(names, seed, run) {
    const index = fc.nat(2);
    const action = fc.tuple(fc.constantFrom(...names), fc.tuple(index, index, index), index);
    const check = (program) => {
      const streams = [0, 1, 2].map(() => new Stream({ nonBlocking: true }));
      const model = [1, 2, 3];
      const arrays = model.map((value, i) => cu.full(length, value, 'int32', { stream: streams[i] }));
      run(streams, () => {
        for (const [name, operands, at] of program) actions[name](arrays, model, operands, streams[at], streams);
      });
      for (const at of [0, 1, 2]) actions.download(arrays, model, [at], streams[0]);
      for (const each of [...streams, ...arrays]) each.dispose();
    };
    const programs = fc.array(action, { minLength: 16, maxLength: 24 });
    fc.assert(fc.property(programs, check), { seed, numRuns: onGpu ? 200 : thorough ? 5 : 3, endOnFailure: true });
  }

  test('across streams is that of the program', { machine: { seeds: 3 } }, ({ seed }) => {
    forPrograms(['add', 'add', 'replace', 'launch', ...Object.keys(actions)], seed, (_, give) => give());
  });

  test('across the branches of a capture is that of the program', { machine: { seeds: 2 } }, ({ seed }) => {
    forPrograms(['add', 'replace', 'launch'], seed, (streams, give) => {
      using fork = new CudaEvent();
      using graph = Graph.capture(() => {
        fork.record();
        for (const stream of streams) stream.waitFor(fork);
        give();
      });
      graph.launch({ stream: streams[1] });
    });
  });

  test('costs one stream nothing, and neither reads nor separate parts wait', simulated, ({ cu: driver }) =>
    unfused(() => {
      using one = new Stream({ nonBlocking: true });
      using other = new Stream({ nonBlocking: true });
      const x = cu.array(new Int32Array(8), 'int32', { shape: [2, 4] });
      const step = (stream) => x.add(x, { stream }).dispose();
      const stepPart = (row, stream) => x.slice(row).fill(2, { stream });
      for (const stream of [one, other, one]) step(stream);
      const names = ['cuEventRecord', 'cuStreamWaitEvent', 'cuMemAllocFromPoolAsync', 'cuMemFreeAsync'];
      const spies = names.map((name) => vi.spyOn(driver, name));
      const callsOf = (work) => {
        for (const spy of spies) spy.mockClear();
        work();
        return spies.map((spy) => spy.mock.calls.length);
      };
      expect(callsOf(() => [one, one, other, one].forEach(step))).toEqual([0, 0, 0, 0]);
      expect(callsOf(() => stepPart(0, one))[1]).toBe(1);

      const y = cu.zeros([2, 4], 'int32');
      const fillRows = () => [one, other].map((stream, row) => y.slice(row).fill(2, { stream }));
      fillRows();
      expect(callsOf(fillRows)[1]).toBe(0);
    }),
  );

  test('a graph makes arrays anew at each launch, and refuses what waits', async () => {
    using pinned = PinnedBuffer.alloc(4, 'float64');
    using graph = cu.scope(() =>
      Graph.capture(() => {
        const x = cu.array([
          [1, 2],
          [3, 4],
        ]);
        x.add(cu.eye(2), { out: x });
        const y = x.T.reshape(-1).add(cu.arange(4)).add(cu.ones(4));
        y.flip().data({ into: pinned });
        expect(codeOf(() => y.dataSync())).toBe('CU_NOT_CAPTURABLE');
        return y;
      }),
    );
    using result = graph.result;
    graph.launch();
    graph.launch();
    expect([await result.toArray(), [...pinned.array]]).toEqual([
      [3, 5, 5, 9],
      [9, 5, 5, 3],
    ]);
  });
});

describe('another thread', () => {
  test('works on a shared view, in order', async () => {
    using x = cu.array(
      [
        [1, 2],
        [3, 4],
      ],
      'int32',
    );
    using column = x.slice([], 1);
    expect(await inWorker(threads, 'double', column.share())).toEqual([2]);
    expect(await x.toArray()).toEqual([
      [1, 4],
      [3, 8],
    ]);
  });

  test('transfers a view that outlives it', async ({ context }) => {
    const x = cu.NDArray.adopt(await inWorker(threads, 'produce', context.share()));
    using y = cu.NDArray.adopt(x.transfer());
    expect([x.disposed, await y.toArray()]).toEqual([true, [3, 2, 1]]);
  });

  test('keeps memory for reuse that does not count as live, until it ends', async ({ context }) => {
    const worker = startWorker(threads, 'linger', context.share());
    await once(worker, 'message');
    expect(context.memory().liveBytes).toBe(0);
    worker.postMessage('end');
    await once(worker, 'exit');
    context.synchronize();
    context.trim();
    expect(context.memory().pooledBytes).toBe(0);
  });
});

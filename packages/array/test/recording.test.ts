// What a scope records: when that is enqueued, what becomes of it when something fails, and what it costs. test/scopes compares
// its values on generated programs.

import { cpSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { CudaEvent, Device, DeviceBuffer, Graph, PinnedBuffer, Stream } from '@cu/context';
import { backend } from '@cu/driver';
import { globalIndex, kernel } from '@cu/kernel';
import { Batch, Queue } from '@cu/queue';
import { test as base } from '@cu/test/vitest';
import { codeOf, errorOf, inWorker, sampleOf, thorough, warningsOf } from '@cu/testing';
import { afterEach, describe, expect, vi } from 'vitest';
import { valuesOf } from './scattered.ts';
import { unfused } from './unfused.ts';

const test = (name, body, machine = {}) => base(name, { timeout: 120_000, machine }, body);
const simulated = { backend: 'sim' };
const outOfMemory = 'CUDA_ERROR_OUT_OF_MEMORY';
const mebibyte = 1 << 20;

const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));
const ints = (...values) => cu.array(values, 'int32');
const triple = kernel('triple', ['int32*'], (x) => x.set(globalIndex(), x.at(globalIndex()).mul(3)));
const one = { grid: 1, block: 1 };

/** An array of ones that has memory. */
function stored(shape, dtype = 'float64') {
  const x = cu.empty(shape, dtype);
  x.writeSync(new { float64: Float64Array, float32: Float32Array, int32: Int32Array }[dtype](x.size).fill(1));
  return x;
}

/** A function that gives the number of a driver function's calls from now on. */
function counter(name) {
  const spy = vi.spyOn(backend(), name);
  const start = spy.mock.calls.length;
  return () => spy.mock.calls.length - start;
}

/** The kernels of `fn`, which runs in a scope, and what it returns. */
function explained(fn) {
  let kernels: readonly { bytesWritten: number }[];
  const result = cu.explain(fn, { report: (list) => (kernels = list) });
  return { kernels, result, bytesWritten: kernels.reduce((sum, { bytesWritten }) => sum + bytesWritten, 0) };
}

/** Calls `fn` while the context can take only `byteLength` more. */
function withRoom(context, byteLength, fn) {
  context.trim();
  context.setMemoryLimit(context.memory().liveBytes + byteLength);
  try {
    return fn();
  } finally {
    context.setMemoryLimit(Infinity);
  }
}

afterEach(() => vi.restoreAllMocks());

describe('a write, and what is kept, is enqueued', () => {
  const barriers = {
    'an event is recorded': ({ event }) => event.record(),
    'a stream is waited for': ({ stream }) => stream.synchronize(),
    'a stream is awaited': ({ stream }) => stream.done(),
    'a stream is asked whether it is done': ({ stream }) => stream.isDone(),
    'the context is waited for': ({ context }) => context.synchronize(),
    'the context is awaited': ({ context }) => context.done(),
  };
  for (const [name, barrier] of Object.entries(barriers)) {
    test(`before ${name}`, async ({ context }) => {
      using stream = new Stream();
      using event = new CudaEvent();
      using x = ints(1);
      const launches = counter('cuLaunchKernel');
      await cu.scope(() => {
        x.add(1, { out: x, stream });
        using kept = cu.keep(x.mul(5, { stream }));
        expect(launches()).toBe(0);
        const waited = barrier({ context, stream, event });
        expect([launches(), valuesOf(kept), valuesOf(x), launches()]).toEqual([1, [10], [2], 1]);
        return waited;
      });
    });
  }

  test('when the scope throws', () => {
    using x = ints(1);
    const launches = counter('cuLaunchKernel');
    let kept: cu.NDArray;
    const fail = () => {
      kept = cu.keep(x.add(1, { out: x }).mul(5));
      throw new Error('mine');
    };
    expect(() => cu.scope(fail)).toThrow('mine');
    expect([launches(), valuesOf(x), valuesOf(kept)]).toEqual([1, [2], [10]]);
    kept.dispose();
  });

  test('at every await', async () => {
    using x = ints(1);
    const launches = counter('cuLaunchKernel');
    const seen = [];
    const done = cu.scope(async () => {
      for (let turn = 0; turn < 3; turn++) {
        x.add(1, { out: x }).mul(2, { out: x });
        await null;
        seen.push(launches());
      }
    });
    expect(launches()).toBe(1);
    await done;
    expect([seen, valuesOf(x)]).toEqual([[1, 2, 3], [22]]);
  });

  test('when an inner scope outlives the outer one', async () => {
    using x = ints(1);
    let inner: Promise<cu.NDArray>;
    cu.scope(() => {
      inner = cu.scope(async () => {
        const y = x.mul(2);
        await setImmediate();
        x.add(10, { out: x });
        return y.add(x);
      });
    });
    using result = await inner;
    const launches = counter('cuLaunchKernel');
    expect([valuesOf(result), valuesOf(x), launches()]).toEqual([[13], [11], 0]);
  });

  test('though its stream has been disposed', () => {
    using x = ints(1);
    using y = cu.scope(() => {
      using stream = new Stream({ nonBlocking: true });
      return stream.run(() => x.add(1, { out: x }).mul(5));
    });
    expect([valuesOf(x), valuesOf(y)]).toEqual([[2], [10]]);
  });
});

describe('earlier writes are done, and earlier reads keep their values, before memory is used by', () => {
  /** Each triples `x`. */
  const triplers = {
    'a launch': (x) => triple.launch(one, x),
    'a graph': (_, graph) => graph.launch(),
    async 'a batch'(x) {
      using batch = new Batch();
      batch.add(triple, one, x);
      await batch.done();
    },
    async 'a queue'(x) {
      using queue = new Queue();
      await queue.submit(() => triple.launch(one, x));
    },
    'a pointer'(x) {
      const [host, { pointer }] = [new Int32Array(1), x];
      x.context.activate(() => {
        backend().cuMemcpyDtoH(host, pointer, 4);
        backend().cuMemsetD32(pointer, 3 * host[0], 1);
      });
    },
    async 'another thread'(x) {
      using old = x.mul(1);
      await inWorker(new URL('programs/threads.mjs', import.meta.url), 'double', x.share());
      x.add(old, { out: x });
    },
  };
  for (const [name, tripled] of Object.entries(triplers)) {
    test(name, async () => {
      using x = ints(1);
      using graph = Graph.capture(() => triple.launch(one, x));
      const values = await cu.scope(async () => {
        const first = x.mul(10);
        const second = x.add(1, { out: x }).mul(10);
        await tripled(x, graph);
        return [first, second, x.mul(10)].flatMap(valuesOf);
      });
      expect(values).toEqual([10, 20, 60]);
    });
  }

  test('a file', async ({ onTestFinished }) => {
    const folder = mkdtempSync(join(tmpdir(), 'cu-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const [written, computed] = [join(folder, 'written.npy'), join(folder, 'computed.npy')];
    using x = ints(1);
    await cu.scope(async () => {
      const saves = [cu.save(written, x.add(1, { out: x })), cu.save(computed, x.mul(10))];
      x.fill(0);
      await Promise.all(saves);
      expect([await cu.load(written), await cu.load(computed)].flatMap(valuesOf)).toEqual([2, 20]);
    });
  });

  test('a capture that works on both sides of them', () => {
    using x = ints(1, 2, 3);
    cu.scope(() => {
      const middle = x.slice(1).mul(10);
      using graph = Graph.capture(() => {
        x.slice(0).fill(7);
        x.slice(2).add(1, { out: x.slice(2) });
        x.slice(0).add(middle, { out: x.slice(0) });
      });
      graph.launch();
      expect(valuesOf(x)).toEqual([27, 2, 4]);
    });
  });
});

describe('an array that has not been computed', () => {
  test('is refused by everything once it is disposed, and prints as that', () => {
    using x = ints(1);
    using batch = new Batch();
    using buffer = DeviceBuffer.alloc(1, 'int32');
    let y: cu.NDArray;
    cu.scope(() => {
      y = x.add(1);
    });
    const uses = [
      () => triple.launch(one, y),
      () => batch.add(triple, one, y),
      () => y.pointer,
      () => y.share(),
      () => y.transfer(),
      () => y.dataSync(),
      () => y.slice(0),
      () => y.sort(),
      () => x.add(y),
    ];
    triple.launch(one, buffer.fill(0));
    expect(uses.map(codeOf)).toEqual(uses.map(() => 'CU_DISPOSED'));
    expect(inspect(y)).toContain('<disposed>');
  });

  test('is computed to be printed, shared or transferred', () => {
    using x = ints(1);
    cu.scope(() => {
      expect(inspect(x.add(1))).toContain('[2]');
      const adopted = [x.add(2).share(), x.add(3).transfer()].map((token) => cu.NDArray.adopt(token));
      expect(adopted.flatMap(valuesOf)).toEqual([3, 4]);
    });
  });

  test('has its old inputs when a queue uses it after its scope', async () => {
    using x = ints(1);
    using queue = new Queue();
    const [read, y] = cu.scope(() => {
      const y = x.mul(10);
      return [queue.host(() => y.toArray(), { keep: [y] }), () => y];
    });
    x.fill(0);
    expect([await read, y().disposed]).toEqual([[10], true]);
  });

  test('can be written by any number of other scopes', async () => {
    using x = ints(0);
    const { promise: written, resolve } = withResolvers();
    let total: cu.NDArray;
    const owner = cu.scope(async () => {
      total = x.mul(1);
      await written;
      return valuesOf(total);
    });
    for (let turn = 0; turn < 20; turn++) {
      expect(explained(() => void total.add(1, { out: total })).kernels).toHaveLength(1);
    }
    resolve();
    expect(await owner).toEqual([20]);
  });

  test('mixes with those of another copy of the package', ({ onTestFinished }) => {
    const folder = mkdtempSync(join(tmpdir(), 'cu-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const own = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
    for (const path of ['dist', 'package.json']) cpSync(own(path), join(folder, path), { recursive: true });
    symlinkSync(own('node_modules'), join(folder, 'node_modules'));
    const theirs = createRequire(import.meta.url)(join(folder, 'dist/index.js'));
    expect(theirs.NDArray).not.toBe(cu.NDArray);

    using x = ints(1, 2);
    const { kernels, result } = explained(() => {
      const doubled = theirs.scope(() => theirs.concatenate([x.mul(2)]));
      x.add(doubled.add(1), { out: x });
      return cu.concatenate([doubled.mul(x)]);
    });
    expect([kernels.length, valuesOf(x), valuesOf(result)]).toEqual([1, [4, 7], [8, 28]]);
    result.dispose();
  });

  test('keeps its values when a kernel on another stream overwrites its input', () => {
    using stream = new Stream({ nonBlocking: true });
    using x = ints(1, 2);
    // It is larger than its input, which is therefore copied.
    using wide = cu.scope(() => {
      const doubled = x.astype('float64').mul(2);
      triple.launch({ grid: 1, block: 2, stream }, x);
      return doubled;
    });
    expect([valuesOf(wide), valuesOf(x)]).toEqual([
      [2, 4],
      [3, 6],
    ]);
  });

  test("is not taken for zeros by a user's name for it", () => {
    const full = cu.elementwise((x) => x.add(1), { name: 'full' });
    using x = ints(1);
    expect(cu.scope(() => valuesOf(full(x)))).toEqual([2]);
  });

  test('of a context that is destroyed troubles no other', () => {
    const other = Device.get(0).createContext();
    using x = ints(1);
    using y = cu.scope(() => {
      const [large, small] = other.run(() => [stored(mebibyte / 4), ints(1)]);
      const total = cu.keep(large.sum());
      large.dispose();
      small.add(1, { out: small });
      other.destroy();
      expect(codeOf(() => total.itemSync())).toBe('CU_DISPOSED');
      return x.add(ints(1));
    });
    expect(valuesOf(y)).toEqual([2]);
  });

  test(
    'does not keep its inputs from being collected when its scope never ends',
    ({ context }) => {
      const abandon = () =>
        void cu.scope(async () => {
          cu.empty(mebibyte, 'float64').add(1);
          await new Promise(() => {});
        });
      abandon();
      return setImmediate().then(() => {
        context.setMemoryLimit(9 * mebibyte);
        using x = cu.empty(mebibyte, 'float64');
        expect(context.memory().liveBytes).toBe(x.byteLength);
      });
    },
    { leakCheck: false },
  );

  test(
    'is not kept by background work that began in its scope',
    async () => {
      expect(await inWorker(new URL('programs/abandoned.mjs', import.meta.url), 'abandon', 64 * mebibyte)).toBe(0);
    },
    { leakCheck: false },
  );
});

describe('when enqueuing fails', () => {
  const tooLarge = () => cu.ones(mebibyte);

  test('the writes are still done, and the results are disposed of', ({ context }) => {
    using x = ints(1);
    let result: cu.NDArray;
    const fail = () => {
      x.add(1, { out: x });
      result = tooLarge();
      return result;
    };
    expect(codeOf(() => withRoom(context, 1024, () => cu.scope(fail)))).toBe(outOfMemory);
    expect([valuesOf(x), result.disposed]).toEqual([[2], true]);
  });

  test('a read can be tried again', ({ context }) => {
    using x = ints(1);
    cu.scope(() => {
      const y = x.add(1, { out: x }).broadcastTo(1024).mul(2);
      expect(codeOf(() => withRoom(context, 1024, () => y.dataSync()))).toBe(outOfMemory);
      expect([valuesOf(y)[1023], valuesOf(x)]).toEqual([4, [2]]);
    });
  });

  test("the function's own exception is thrown, and the failure is a warning", async ({ context }) => {
    let kept: cu.NDArray;
    const fail = () => {
      kept = cu.keep(tooLarge());
      throw new Error('mine');
    };
    const warnings = await warningsOf(() => {
      expect(errorOf(() => withRoom(context, 1024, () => cu.scope(fail))).message).toBe('mine');
    });
    expect(warnings.map(({ code }) => code)).toEqual(['CU_UNAWAITED_FAILURE']);
    kept.dispose();
  });

  test("another task's waits and allocations succeed, and the scope rejects", async ({ context }) => {
    const { promise: waited, resolve } = withResolvers();
    context.setMemoryLimit(4 * mebibyte);
    let kept: cu.NDArray;
    const failing = cu.scope(async () => {
      await null;
      kept = cu.keep(tooLarge());
      await waited;
    });
    await null;
    context.synchronize();
    await context.done();
    ints(1).dispose();
    resolve();
    await expect(failing).rejects.toMatchObject({ code: outOfMemory });
    kept.dispose();
  });

  test(
    'at an await, the scope rejects or its write is done',
    async ({ simulator }) => {
      using x = ints(1);
      const write = (times) => {
        simulator.fail('cuLaunchKernel', { code: 'CUDA_ERROR_INVALID_VALUE', times });
        return cu.scope(async () => {
          x.add(1, { out: x });
          await setImmediate();
        });
      };
      await write(1);
      expect(valuesOf(x)).toEqual([2]);
      await expect(write(Infinity)).rejects.toMatchObject({ code: 'CUDA_ERROR_INVALID_VALUE' });
      simulator.restore();
      expect(valuesOf(x)).toEqual([2]);
    },
    simulated,
  );

  test(
    'a call that throws has had no effect, and those before it keep theirs',
    ({ simulator }) => {
      using pinned = PinnedBuffer.alloc(1, 'int32');
      using x = ints(0);
      pinned.array[0] = 1000;
      const failing = (fn) => {
        simulator.fail('cuLaunchKernel', { code: 'CUDA_ERROR_INVALID_VALUE' });
        expect(codeOf(fn)).toBe('CUDA_ERROR_INVALID_VALUE');
      };
      cu.scope(() => {
        let count = 0;
        failing(() => {
          for (; count < 1000; count++) x.add(1, { out: x });
        });
        const y = x.mul(2);
        failing(() => y.add(cu.wrap(pinned), { out: y }));
        failing(() => x.add(cu.wrap(pinned), { out: x }));
        expect([valuesOf(x), valuesOf(y)]).toEqual([[count], [2 * count]]);
      });
    },
    simulated,
  );

  const points = [
    ['cuMemAllocFromPoolAsync', outOfMemory],
    ['cuModuleLoadData', outOfMemory],
    ['cuModuleLoadDataEx', outOfMemory],
    ['cuLaunchKernel', outOfMemory],
    ['cuLaunchKernel', 'CUDA_ERROR_INVALID_VALUE'],
  ];
  for (const [name, code] of points) {
    for (const nth of [1, 2, 3]) {
      test(
        `with ${code} from call ${nth} of ${name} on, nothing is written twice or read wrongly`,
        ({ simulator }) => {
          using a = ints(1, 2);
          using b = ints(1, 2, 3);
          using c = ints(1, 2, 3, 4);
          const read = (x) => {
            try {
              return valuesOf(x);
            } catch (error) {
              return error.code;
            }
          };
          let seen: unknown[];
          const program = () => {
            const old = b.mul(10);
            for (const x of [a, b, c]) x.add(x.flip(), { out: x });
            const later = c.mul(10);
            simulator.fail(name, { code, nth, times: Infinity });
            const first = read(a);
            simulator.restore();
            seen = [first, read(old), read(later)];
          };
          const hasFailed = failsWith(code, () => cu.scope(program));
          const either = (done, ...otherwise) => expect.toBeOneOf([done, ...(hasFailed ? otherwise : [])]);
          expect([...seen, ...[a, b, c].map(valuesOf)]).toEqual([
            expect.toBeOneOf([[3, 3], code]),
            either([10, 20, 30], code),
            either([50, 50, 50, 50], code),
            either([3, 3], [1, 2]),
            either([4, 4, 4], [1, 2, 3]),
            either([5, 5, 5, 5], [1, 2, 3, 4]),
          ]);
        },
        simulated,
      );
    }
  }

  test(
    'after one of two writes, the first is not done again',
    ({ simulator }) => {
      using a = ints(1, 2);
      using b = ints(1, 2, 3);
      const program = () => {
        for (const x of [a, b]) x.add(10, { out: x });
        const sum = b.sum();
        simulator.fail('cuLaunchKernel', { code: outOfMemory, nth: 2, times: Infinity });
        expect(codeOf(() => a.dataSync())).toBe(outOfMemory);
        simulator.restore();
        expect(codeOf(() => sum.itemSync())).toBe(outOfMemory);
      };
      expect(codeOf(() => cu.scope(program))).toBe(outOfMemory);
      expect([a, b].flatMap(valuesOf)).toEqual([11, 12, 1, 2, 3]);
    },
    simulated,
  );
});

describe('a scope takes no more memory than its operations one by one', () => {
  const length = mebibyte / 8;
  const replaced = (old, make) => {
    using _old = old;
    return make(old);
  };
  /** `[name, room in MiB, program, the first element of its result]` */
  const programs = [
    [
      'when it disposes of inputs that are smaller than their sum',
      5,
      () => {
        let total = cu.zeros(2 * length);
        for (let step = 0; step < 12; step++) {
          using x = stored(2 * length, 'float32');
          total = replaced(total, () => total.add(x));
        }
        return total;
      },
      12,
    ],
    [
      'when it disposes of many small inputs',
      2,
      () => {
        let total = cu.zeros([]);
        for (let step = 0; step < 40; step++) {
          using x = stored(length / 8);
          using first = x.slice(0);
          total = total.add(first);
        }
        return total;
      },
      40,
    ],
    [
      'when an input outlives a larger temporary',
      3.1,
      () => {
        const firsts = listOf(thorough ? 6 : 3, () => {
          using wide = replaced(stored(2 * length, 'float32'), (x) => x.astype('float64'));
          ints(0);
          return wide.max();
        });
        return cu.stack(firsts).sum();
      },
      thorough ? 6 : 3,
    ],
    [
      'when it replaces each of several arrays',
      5,
      () => {
        const arrays = listOf(4, () => stored(length)).map((x) => replaced(x, () => x.mul(2)));
        return arrays.toReversed();
      },
      2,
    ],
    [
      'when each step needs all of the last',
      2.1,
      () => {
        let x = stored(length);
        for (let step = 0; step < 3; step++) x = replaced(x, () => cu.scope(() => x.add(x.max())));
        return x;
      },
      8,
    ],
    [
      'when a buffer is allocated after an input is disposed of',
      1.1,
      () => {
        const first = replaced(stored(length), (x) => x.max());
        DeviceBuffer.alloc(length, 'float64').dispose();
        return first;
      },
      1,
    ],
  ];
  for (const [name, room, program, expected] of programs) {
    test(name, ({ context }) => {
      // The run one by one only confirms the room that each program is given.
      for (const scope of sampleOf([cu.scope, unfused], 2)) {
        const results = [withRoom(context, Math.floor(room * mebibyte), () => scope(program))].flat();
        expect(Number(results[0].dataSync()[0])).toBe(expected);
        for (const result of results) result.dispose();
      }
    });
  }

  test('and stores no large intermediate where a long loop is cut', () => {
    using start = stored([384, 1]);
    const { bytesWritten, result } = explained(() => {
      let x = start;
      for (let step = 0; step < 2; step++) {
        for (let padding = 0; padding < 254; padding++) x = x.mul(1);
        x = x.sub(x.T).abs().add(1).max({ axis: 1, keepDims: true });
      }
      return x;
    });
    expect([valuesOf(result)[0], bytesWritten < 8 * start.byteLength]).toEqual([1, true]);
    result.dispose();
  });

  test('and copies nothing in a loop of inner scopes that writes in place', ({ context }) => {
    using x = stored(1024);
    const { kernels } = withRoom(context, 0, () =>
      explained(() => {
        for (let step = 0; step < 100; step++) cu.scope(() => void x.add(x.mul(0).add(1), { out: x }));
      }),
    );
    expect([valuesOf(x)[0], kernels.length < 10]).toEqual([101, true]);
  });
});

describe('a long scope has few launches and few kernels, for', () => {
  const count = thorough ? 100_000 : 4000;
  /** For programs that store every value, which is slow on the simulator. */
  const storedCount = thorough ? 6000 : 1200;
  const steps = (length, start, step) => listOf(length, (index) => index).reduce(step, start);
  const disposing = (make) => (x, index) => {
    using old = x;
    return make(old, index);
  };
  /** `[name, program, the last element of its last result, the most launches for each operation]`, where `x` is `[1]`. */
  const programs = [
    ['a chain', (x) => steps(count, x, (y) => y.add(1)), count + 1],
    [
      'a chain that disposes',
      (x) =>
        steps(
          count,
          x.copy(),
          disposing((y) => y.add(1)),
        ),
      count + 1,
    ],
    ['a chain of inner scopes', (x) => steps(count / 2, x, (y) => cu.scope(() => y.add(2).sub(x))), count / 2 + 1],
    [
      'a loop of an odd length',
      (x) => steps(count / 40, x, (y) => steps(18, y, (z) => z.add(2).sub(x)).abs()),
      (18 * count) / 40 + 1,
    ],
    ['a wide sum', (x) => listOf(storedCount / 2, () => x.mul(2)).reduce((a, b) => a.add(b)), storedCount],
    ['many results', (x) => listOf(storedCount, (index) => x.add(index)), storedCount],
    [
      'a chain of results',
      (x) => steps(storedCount, [x], (all) => all.push(all.at(-1).add(1)) && all),
      storedCount + 1,
    ],
    ['writes to one array', (x) => steps(count, x, () => x.add(1, { out: x })), count + 1],
    ['writes from intermediates', (x) => steps(count / 2, x, () => x.add(x.sign(), { out: x })), count / 2 + 1],
    [
      'writes to each row',
      (x) =>
        steps(count / 2, cu.zeros([count / 2, 1], 'int32'), (rows, at) => rows.slice(at).assign(x.add(at)) && rows),
      count / 2,
    ],
    [
      'a cache that is written and read row by row',
      (x) => {
        const cache = cu.zeros([2, count / 20, 1], 'int32');
        const step = (last, at) => {
          cache.slice([], at + 1).assign(last.add(1));
          return cache.slice([], [at, at + 2]).max({ axis: 1 });
        };
        return steps(count / 20 - 1, x, step);
      },
      count / 20,
      1 / 10,
    ],
    [
      'a read at each step',
      (x) => steps(count / 20, x, (y) => [y.add(1)].find((z) => z.sum().itemSync())),
      count / 20 + 1,
      1 / 10,
    ],
  ];
  for (const [name, program, expected, launchShare = 1 / 30] of programs) {
    test(name, () =>
      cu.scope(() => {
        const x = ints(1);
        const loads = ['cuModuleLoadData', 'cuModuleLoadDataEx'].map(counter);
        const { kernels, result } = explained(() => program(x));
        expect(valuesOf([result].flat().at(-1)).at(-1)).toBe(expected);
        expect(kernels.length).toBeLessThanOrEqual(count * launchShare);
        expect(loads[0]() + loads[1]()).toBeLessThanOrEqual(12);
      }),
    );
  }
});

/** Whether `fn` throws, which it may only with `code`. */
function failsWith(code, fn) {
  try {
    fn();
    return false;
  } catch (error) {
    if (error.code !== code) throw error;
    return true;
  }
}

function withResolvers() {
  let resolve: (value?: unknown) => void;
  return { promise: new Promise((settle) => (resolve = settle)), resolve };
}

test('an operation can have one result in memory, and another that is still to be written', () => {
  const sumAndLess = cu.elementwise((a, b) => [a.add(b.to('int32')), a.lt(3)]);
  using flags = cu.array([true, false, true], 'bool');
  using doubled = cu.scope(() => {
    const x = ints(3, 1, 2).mul(ints(1, 1, 1));
    sumAndLess(x, flags, { out: [x, flags] });
    const result = x.mul(2);
    x.argsort();
    return result;
  });
  expect([doubled, flags].map((x) => Array.from(x.dataSync()))).toEqual([
    [8, 2, 6],
    [0, 1, 1],
  ]);
});

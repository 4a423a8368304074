import { DeviceBuffer, Graph } from '@cu/context';
import {
  barrier,
  blockDim,
  blockIdx,
  breakLoop,
  constant,
  continueLoop,
  exit,
  fence,
  globalIndex,
  globalSize,
  gridDim,
  kernel,
  local,
  loopWhile,
  range,
  select,
  shared,
  threadIdx,
  variable,
  warp,
  when,
} from '@cu/kernel';
import { In, InOut, Module } from '@cu/module';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { inWorker } from '@cu/testing';
import { describe, expect } from 'vitest';
import { Batch } from '../../queue/dist/index.js';
import { describeAssembly, traced } from './support/assembly.ts';
import { testEach } from './support/each.ts';
import { evaluate, run } from './support/evaluate.ts';
import { formats } from './support/exact.ts';
import {
  allTypes,
  asItem,
  converted,
  floatTypes,
  integerTypes,
  operatorsOf,
  valuesOf,
  widthOf,
} from './support/host-arithmetic.ts';
import { saxpy } from './support/worker.js';

/** Each way of packing values into words is among the few. */
const typesToMove = onGpu ? allTypes : ['bool', 'int8', 'bfloat16', 'float32', 'int64'];

const times = (count, fn) => Array.from({ length: count }, (_, i) => fn(i));
const objectOf = (keys, fn) => Object.fromEntries(keys.map((key) => [key, fn(key)]));
const itemsOf = (type) => valuesOf(type).map((value) => asItem(type, value));

describe('values', () => {
  function expectOperators(type) {
    const operators = operatorsOf(type);
    const names = Object.keys(operators);
    const pairs = valuesOf(type).flatMap((a) => valuesOf(type).map((b) => [a, b]));
    const rows = pairs.map((pair) => pair.map((value) => asItem(type, value)));
    const got = evaluate([type, type], rows, (a, b) => {
      const divisor = integerTypes.includes(type) ? select(b.eq(0), 1, b) : b;
      return objectOf(names, (name) => a[name](name === 'div' || name === 'rem' ? divisor : b, a));
    });
    expect(got).toEqual(objectOf(names, (name) => pairs.map(([a, b]) => operators[name](a, b))));
  }

  testEach(allTypes)('every operator of every type agrees with the host', expectOperators);

  test('a negated integer keeps its sign in a chain of min or max', () => {
    const rows = [
      [1, 2, 3],
      [5, -9, 4],
      [-2, -1, 7],
    ];
    const got = evaluate(['int32', 'int32', 'int32'], rows, (a, b, c) => ({ least: c.min(a.min(b.neg())) }));
    expect(got.least).toEqual(rows.map(([a, b, c]) => Math.min(a, -b, c)));
    const other = evaluate(['int32', 'int32', 'int32'], rows, (a, b, c) => ({ most: c.max(a.max(b.neg())) }));
    expect(other.most).toEqual(rows.map(([a, b, c]) => Math.max(a, -b, c)));
  });

  testEach(['int8', 'uint8', 'int16', 'uint16'])(
    'a chain of narrow arithmetic wraps wherever it is looked at',
    (type) => {
      const wrap = (value) =>
        Number((type[0] === 'u' ? BigInt.asUintN : BigInt.asIntN)(type.endsWith('8') ? 8 : 16, BigInt(value)));
      const rows = [
        [127, 126],
        [99, 3],
        [wrap(-1), wrap(-32768)],
        [wrap(32767), wrap(-128)],
      ];
      const got = evaluate([type, type], rows, (a, b) => {
        const total = variable(type, a.add(b));
        total.set(total.mul(a));
        const chain = total.sub(b).mulAdd(a, a.add(a));
        return { chain, half: chain.shr(1), least: chain.add(b).min(a) };
      });
      const chains = rows.map(([a, b]) => wrap((wrap((a + b) * a) - b) * a + 2 * a));
      expect(got).toEqual({
        chain: chains,
        half: chains.map((chain) => chain >> 1),
        least: rows.map(([a, b], at) => Math.min(wrap(chains[at] + b), a)),
      });
    },
  );

  const older = { machine: { backend: 'sim', devices: [{ profile: 'sm_75' }] } };
  test('16-bit floats give the same on a device without their instructions', older, () => {
    for (const type of ['float16', 'bfloat16']) expectOperators(type);
  });

  testEach(allTypes)('each type converts to every type, and can be a constant or be selected', (type) => {
    const items = itemsOf(type);
    const got = evaluate(
      [type, 'uint32'],
      items.map((item, i) => [item, i]),
      (x, i) => ({
        ...objectOf(allTypes, (to) => x.to(to)),
        selected: items.reduce((chosen, item, k) => select(i.eq(k), item, chosen), constant(type, items[1])),
      }),
    );
    const wanted = (to) => valuesOf(type).map((value, i) => asItem(to, converted(value, to)) ?? got[to][i]);
    expect(got).toEqual({ ...objectOf(allTypes, wanted), selected: items });
  });

  testEach(floatTypes)('mulAdd keeps the whole product, and mul with add does not', (type) => {
    const last = 2 ** (1 - formats[type].digits);
    const got = evaluate([type, type], [[1 + last, 1 - last]], (a, b) => ({
      fused: a.mulAdd(b, -1),
      apart: a.mul(b).add(-1),
    }));
    expect(got).toEqual({ fused: [-last * last], apart: [0] });
  });

  test('bitsAs keeps the bits', () => {
    const bits = { float16: 0xc100n, bfloat16: 0xc020n, float32: 0xc0200000n, float64: 0xc004n << 48n };
    const got = evaluate(['float32'], [[-2.5]], (x) =>
      objectOf(floatTypes, (type) => {
        const signed = x.to(type).bitsAs(`int${widthOf(type)}`);
        const back = signed.bitsAs(type).eq(-2.5).and(signed.lt(0));
        return select(back, signed.bitsAs(`uint${widthOf(type)}`).to('uint64'), 0);
      }),
    );
    expect(got).toEqual(objectOf(floatTypes, (type) => [bits[type]]));
  });

  test('a parameter of each type arrives whole', () => {
    const args = allTypes.map((type) => itemsOf(type).at(type === 'bool' ? 1 : 6));
    const compare = kernel('compare', ['bool*', ...allTypes], (same, ...params) => {
      for (const [i, param] of params.entries()) same.set(i, param.eq(args[i]));
    });
    traced.push(compare.ptx);
    using same = DeviceBuffer.zeros(args.length, 'uint8');
    compare.launch({ grid: 1, block: 1 }, same, ...args);
    expect([...same.dataSync()]).toEqual(args.map(() => 1));
  });
});

describe('control flow', () => {
  test('threads take their own branches and loops, and variables carry values out', () => {
    const rows = times(40, (n) => [n + 1]);
    const got = evaluate(['uint32'], rows, (start) => {
      const [n, steps] = [variable('uint32', start), variable('uint32', 0)];
      const before = n.get();
      loopWhile(
        () => n.ne(1),
        () => {
          when(
            n.and(1).eq(0),
            () => n.set(n.shr(1)),
            () => n.set(n.mulAdd(3, 1)),
          );
          steps.set(steps.add(1));
        },
      );
      return { steps, before };
    });
    const collatz = (n) => (n === 1 ? 0 : 1 + collatz(n % 2 ? 3 * n + 1 : n / 2));
    expect(got).toEqual({ steps: rows.map(([n]) => collatz(n)), before: rows.flat() });
  });

  testEach([
    [
      'uint32',
      [
        [0, 0],
        [5, 2],
        [0, 10],
        [2 ** 32 - 5, 2 ** 32 - 1],
        [4, 0],
      ],
    ],
    [
      'int8',
      [
        [-128, 127],
        [127, -128],
        [120, 127],
        [-3, 3],
      ],
    ],
    [
      'int64',
      [
        [2n ** 63n - 9n, 2n ** 63n - 1n],
        [7n - 2n ** 63n, -(2n ** 63n)],
        [-4n, 4n],
      ],
    ],
  ])('a range goes by any step, and stops at the ends of the type', ([type, bounds]) => {
    const steps = [1, 3, 100, -1, -3];
    const got = evaluate([type, type], bounds, (start, stop) =>
      objectOf(steps, (step) => {
        const digest = variable('uint64', 0);
        range(start, stop, step === 3 ? constant(type, 3) : step, (i) =>
          digest.set(digest.mulAdd(31, i.to('uint64').add(1))),
        );
        return digest;
      }),
    );
    const digestOf = (start, stop, step) => {
      let digest = 0n;
      for (let i = start; step > 0n ? i < stop : i > stop; i += step)
        digest = BigInt.asUintN(64, digest * 31n + i + 1n);
      return digest;
    };
    expect(got).toEqual(objectOf(steps, (step) => bounds.map((row) => digestOf(...[...row, step].map(BigInt)))));
  });

  test('breakLoop and continueLoop mean the innermost loop, whose bounds are fixed at its start', () => {
    const got = evaluate(['uint32'], [[0], [3], [9]], (n) => {
      const [sum, stop] = [variable('uint32', 0), variable('uint32', n)];
      range(stop, (i) => {
        stop.set(0);
        when(i.eq(1), continueLoop);
        const j = variable('uint32', 0);
        loopWhile(
          () => true,
          () => {
            j.set(j.add(1));
            when(j.eq(2), continueLoop);
            when(j.gt(i), breakLoop);
            sum.set(sum.add(j));
          },
        );
        when(i.eq(4), breakLoop);
      });
      return { sum };
    });
    expect(got.sum).toEqual([0, 1, 1 + (1 + 3) + (1 + 3 + 4)]);
  });

  test('exit ends a thread', () => {
    const body = (out) => {
      when(threadIdx.x.ge(2), exit);
      out.set(threadIdx.x, 1);
    };
    expect(run({ grid: 1, block: 4 }, 'int32', 4, body)).toEqual([1, 1, 0, 0]);
  });
});

describe('threads', () => {
  test('each knows where it is, along every axis', () => {
    const got = run({ grid: [2, 3, 2], block: [4, 1, 2] }, 'uint32', 96, (out) => {
      const place = globalIndex('z').mulAdd(globalSize('y'), globalIndex('y')).mulAdd(globalSize(), globalIndex());
      const digits = [threadIdx.x, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z, blockDim.z, gridDim.y];
      out.set(
        place,
        digits.reduce((number, digit) => number.mulAdd(10, digit)),
      );
    });
    const digitsAt = (x, y, z) => Number([x % 4, z % 2, x >> 2, y, z >> 1, 2, 3].join(''));
    expect(got).toEqual(times(96, (i) => digitsAt(i % 8, (i >> 3) % 3, Math.floor(i / 24))));
  });

  test('a kernel that names its block gets that from { threads }, and refuses another', () => {
    const body = (out) => out.set(globalIndex(), blockDim.x);
    const options = { block: 64, blocksPerMultiprocessor: 2 };
    expect(run({ threads: 128 }, 'uint32', 128, body, options)).toEqual(Array(128).fill(64));
    expect(() => run({ grid: 1, block: 32 }, 'uint32', 32, body, options)).toThrow(/64/);
  });

  test('a block shares declared and dynamic memory across a barrier, and each thread has its local memory', () => {
    const got = run({ grid: 2, block: 64, sharedBytes: 512 }, 'float64', 128, (out) => {
      const [bytes, doubles, own] = [shared('int8', 64), shared('float64'), local('int16', 5)];
      const [t, mirror] = [threadIdx.x, threadIdx.x.xor(63)];
      bytes.set(t, t.to('int8').neg());
      doubles.set(t.to('int64'), globalIndex().to('float64').mul(1000));
      range(5, (k) => own.set(k, k.mul(100).to('int16')));
      barrier();
      const parts = [bytes.at(mirror), shared('float64').at(mirror), own.at(t.rem(5))];
      out.set(
        globalIndex(),
        parts.map((part) => part.to('float64')).reduce((a, b) => a.add(b)),
      );
    });
    expect(got).toEqual(times(128, (i) => -((i % 64) ^ 63) + 1000 * (i ^ 63) + 100 * ((i % 64) % 5)));
  });

  testEach(typesToMove)('a warp shuffles any type', (type) => {
    const items = times(32, (lane) => itemsOf(type).at(lane % itemsOf(type).length));
    const got = evaluate(
      [type],
      items.map((item) => [item]),
      (x) => ({
        from: warp.shuffle(x, warp.lane.mul(5).and(31)),
        up: warp.shuffleUp(x, 3),
        down: warp.shuffleDown(x, 3, { width: 8 }),
        across: warp.shuffleXor(x, 17),
      }),
    );
    const from = (laneOf) => times(32, (lane) => items[laneOf(lane)]);
    expect(got).toEqual({
      from: from((lane) => (lane * 5) % 32),
      up: from((lane) => (lane < 3 ? lane : lane - 3)),
      down: from((lane) => (lane % 8 < 5 ? lane + 3 : lane)),
      across: from((lane) => lane ^ 17),
    });
  });

  test('a warp votes and waits, whole or in part', () => {
    const got = run({ grid: 1, block: 32 }, 'uint32', 5, (out) => {
      const isEven = warp.lane.and(1).eq(0);
      const votes = [warp.ballot(isEven), warp.all(isEven), warp.any(isEven)];
      const note = shared('uint32', 1);
      when(warp.lane.eq(2), () => note.set(0, 77));
      when(isEven, () => {
        const mask = 0x55555555;
        warp.sync({ mask });
        const all = [...votes, warp.all(isEven, { mask }), note.at(0)].map((vote) => vote.to('uint32'));
        when(warp.lane.eq(0), () => all.map((vote, i) => out.set(i, vote)));
      });
    });
    expect(got).toEqual([0x55555555, 0, 1, 1, 77]);
  });

  test('the last block to count itself sees what the others released', { machine: { seeds: 2 } }, () => {
    const got = run({ grid: 4, block: 1 }, 'uint32', 8, (out) => {
      out.set(blockIdx.x, blockIdx.x.add(1));
      fence();
      when(out.atomicAdd(4, 1, { order: 'acquireRelease' }).eq(3), () => {
        out.set(
          5,
          out.load(0, 4).reduce((a, b) => a.add(b)),
          { order: 'release' },
        );
        fence('block');
        out.set(6, out.at(5, { order: 'acquire' }), { cache: 'streaming' });
        fence('system');
      });
    });
    expect(got).toEqual([1, 2, 3, 4, 4, 10, 10, 0]);
  });
});

describe('memory', () => {
  testEach(typesToMove)('any type is loaded and stored singly and in vectors of every size', (type) => {
    const size = widthOf(type) / 8;
    const bytes = Uint8Array.from({ length: 64 * 7 }, (_, i) =>
      i >= 64 ? 0 : type === 'bool' ? (i * i) % 3 : i * 37 + 5,
    );
    const wanted = [...bytes];
    const got = run({ grid: 1, block: 1 }, 'uint8', bytes, (memory) => {
      const elements = memory.cast(type);
      for (let count = 1, row = 1; count * size <= 32; count *= 2, row++) {
        const values = elements.load(32 / size, count, { cache: ['readOnly', 'streaming'][row % 3] });
        elements.store((64 * row) / size, values.reverse());
        const reversed = times(count, (k) => [...bytes.subarray(32 + k * size, 32 + (k + 1) * size)])
          .reverse()
          .flat();
        wanted.splice(64 * row, count * size, ...reversed.map((byte) => (type === 'bool' ? Math.min(byte, 1) : byte)));
      }
    });
    expect(got).toEqual(wanted);
  });

  test('an index is of any integer type, may be negative, and does not wrap', () => {
    const got = run({ grid: 1, block: 1 }, 'int32', 11, (out) => {
      for (const [i, type] of integerTypes.entries()) {
        const index = type.startsWith('u') ? 200 : -100;
        out.offset(i - index).set(constant(type, index), i + 1);
      }
      out
        .offset(-(2 ** 32 - 1))
        .offset(8)
        .set(constant('uint32', 2 ** 32 - 1), 9);
      out.offset(constant('int64', 2 ** 40)).set(9 - 2 ** 40, 10);
      out.offset(12).set(-2, 11);
    });
    expect(got).toEqual(times(11, (i) => i + 1));
  });

  testEach(['int32', 'uint32', 'int64', 'uint64', 'float32', 'float64'])('atomics lose no update', (type) => {
    const isInteger = integerTypes.includes(type);
    const low = type.startsWith('u') ? 0 : -20;
    const got = run({ grid: 2, block: 32 }, type, 9, (out) => {
      const x = globalIndex().to(type).add(low);
      const sum = shared(type, 1);
      when(threadIdx.x.eq(0), () => sum.set(0, 0));
      barrier();
      sum.atomicAdd(0, x);
      barrier();
      when(threadIdx.x.eq(0), () => out.atomicAdd(0, sum.at(0)));
      // What is exchanged out and what is left add up to what went in.
      out.atomicAdd(1, out.atomicExchange(2, x));
      const seen = variable(type, 0);
      loopWhile(() => {
        const expected = seen.get();
        seen.set(out.atomicCompareExchange(3, expected, expected.add(1)));
        return seen.ne(expected);
      });
      if (!isInteger) return;
      out.atomicMin(4, x);
      out.atomicMax(5, x);
      out.atomicOr(6, x.and(0x35));
      out.atomicXor(7, x.sub(low).add(1));
      out.atomicOr(8, 0x30, { order: 'relaxed' });
      out.atomicAnd(8, 0x1f);
    }).map(Number);
    const total = 63 * 32 + 64 * low;
    expect([got[0], got[1] + got[2], got[3]]).toEqual([total, total, 64]);
    if (isInteger) expect(got.slice(4)).toEqual([low, 63 + low, 0x35, 64, 0x10]);
  });
});

describe('a traced kernel', () => {
  test('works in a batch, in a graph, in call, and from its PTX', async () => {
    using x = DeviceBuffer.from(Float32Array.of(1, 2));
    using y = DeviceBuffer.zeros(2, 'float32');
    const size = { threads: 2 };
    using batch = new Batch();
    batch.add(saxpy, size, y, x, 1, 2);
    await batch.done();
    using graph = Graph.capture(() => saxpy.launch(size, y, x, 10, 2));
    graph.launch();
    graph.launch();
    Module.fromPtx(saxpy.ptx).kernel('saxpy').launch(size, y, x, 100, 2);
    const host = await y.data();
    await saxpy.call(size, InOut(host), In(Float32Array.of(1, 2)), 1000, 2);
    expect(host).toEqual(Float32Array.of(1121, 2242));
  });

  test('works in a Worker that imports it', async () => {
    using y = DeviceBuffer.from(Float32Array.of(1, 2));
    await inWorker(new URL('support/worker.js', import.meta.url), 'addToItself', y.share());
    expect(await y.data()).toEqual(Float32Array.of(2, 4));
  });

  test('checks its arguments by its parameters', () => {
    using floats = DeviceBuffer.zeros(1, 'float32');
    using doubles = DeviceBuffer.zeros(1, 'float64');
    for (const args of [
      [floats, doubles, 1, 1],
      [floats, floats, 1],
      [floats, floats, 1, -1],
      [floats, [1], 1, 1],
    ]) {
      expect(() => saxpy.launch({ threads: 1 }, ...args)).toThrow(/saxpy/);
    }
  });

  testEach(['add', 'ret', 'constructor', '__proto__', 'shared0', 'r1', 'x'.repeat(256)])(
    'can have a name that means something to PTX or to JavaScript',
    (name) => {
      const named = kernel(name, ['int32*'], (out) => {
        const cell = shared('int32', 1);
        cell.set(0, 7);
        out.set(0, cell.at(0));
      });
      traced.push(named.ptx);
      using out = DeviceBuffer.zeros(1, 'int32');
      named.launch({ grid: 1, block: 1 }, out);
      expect(out.dataSync()[0]).toBe(7);
    },
  );

  test('can be made while another is being traced', () => {
    const got = run({ grid: 1, block: 1 }, 'int32', 1, (out) => {
      const inner = kernel('inner', ['int32*'], (own) => own.set(0, 1));
      out.set(0, inner.params.length + 1);
    });
    expect(got).toEqual([2]);
  });
});

describeAssembly();

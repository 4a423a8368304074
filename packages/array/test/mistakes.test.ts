// What JavaScript would let pass in silence, or end the process for.

import assert from 'node:assert';
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { DeviceBuffer, PinnedBuffer } from '@cu/context';
import { codeOf, errorOf, thorough } from '@cu/testing';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { expectItems, listOf, test } from './numpy/fixture.ts';
import { sizeOf, unravel } from './scattered.ts';

describe('flat data', () => {
  test('that could be values or raw elements is refused, with both ways out', () => {
    const pairings = { float16: Uint16Array, bfloat16: Uint16Array, complex64: Float32Array, complex128: Float64Array };
    for (const [dtype, Host] of Object.entries(pairings)) {
      const [data, x] = [Host.of(1, 256), cu.zeros(2, dtype)];
      for (const upload of [() => cu.array(data, dtype), () => x.put([0, 1], data)]) {
        expect(errorOf(upload)).toMatchObject({
          code: 'CU_WRONG_DTYPE',
          message: expect.stringMatching(/astype.*cu\.fromBytes/s),
        });
      }
      expectItems(cu.array(data).astype(dtype).real()).toEqual([1, 256]);
      expectItems(cu.array(Int32Array.of(1, 256), dtype).real()).toEqual([1, 256]);
    }
  });

  test('in a pinned buffer of halves is converted by value', () => {
    using pinned = PinnedBuffer.alloc(2, 'float16');
    pinned.array.set([0x3c00, 0xc000]);
    for (const dtype of [undefined, 'bfloat16', 'float32', 'int8'])
      expectItems(cu.array(pinned, dtype)).toEqual([1, -2]);
    const x = cu.empty(2, 'float16');
    x.writeSync(pinned);
    expectItems(x).toEqual([1, -2]);
  });

  test('in pinned memory may be changed as soon as it has been made an array', () => {
    using pinned = PinnedBuffer.alloc(2, 'int32');
    const arrays = listOf(3, (step) => cu.array(pinned.array.fill(step)));
    expectItems(cu.concatenate(arrays)).toEqual([0, 0, 1, 1, 2, 2]);
  });

  test('is taken as it is by fromBytes, from any memory and at any alignment', () => {
    const bytes = Uint8Array.of(9, 0, 0x3c, 0, 0xc0);
    using pinned = PinnedBuffer.alloc(4, 'uint8');
    pinned.array.set(bytes.subarray(1));
    for (const given of [bytes.subarray(1), new DataView(bytes.buffer, 1), bytes.buffer.slice(1), pinned]) {
      expectItems(cu.fromBytes(given, 'float16', { shape: [-1, 1] })).toEqual([[1], [-2]]);
    }
    expectItems(cu.fromBytes(Float32Array.of(1, 2), 'complex64')).toEqual([{ re: 1, im: 2 }]);
    expect(cu.fromBytes(new ArrayBuffer(0), 'int8').shape).toEqual([0]);
    expect(() => cu.fromBytes(bytes, 'float16')).toThrow('5 bytes as float16');
    expect(() => cu.fromBytes(bytes, 'uint8', { shape: [2, 2] })).toThrow('[2, 2]');
    expect(() => cu.fromBytes(bytes)).toThrow('an element type');
    expect(() => cu.fromBytes([1], 'uint8')).toThrow('cu.array');
  });
});

describe('an array that is used as a list', () => {
  test('throws, and says what to write', () => {
    const x = cu.arange(3, 'float32');
    for (const index of [0, 2, -1, 1.5, 2 ** 40, 7n, Number.NaN, [0, 1], '1:', x.gt(0)]) {
      expect(() => x[index]).toThrow('x.slice(i)');
      expect(() => Reflect.set(x, index, 9)).toThrow('assign(value)');
    }
    const copies = [() => x.length, () => Array.from(x), () => new Float32Array(x), () => new Float32Array(3).set(x)];
    for (const copy of copies) expect(copy).toThrow('await x.data()');
    expect(() => [...x]).toThrow('not iterable');
    expectItems(x).toEqual([0, 1, 2]);
  });

  test('can still be awaited, printed, compared and given properties', async () => {
    const x = cu.arange(2, 'int8');
    expect(await x).toBe(x);
    expect(inspect({ x })).toBe('{ x: array([0, 1], dtype=int8) }');
    expect({ list: [x] }).toStrictEqual({ list: [x] });
    expect(x).toMatchObject({ shape: [2] });
    assert.deepStrictEqual([x], [x]);
    expect(() => expect(x).toBe(null)).toThrow('expected');
    expect(Object.assign(x, { label: 'weights' }).label).toBe('weights');
  });

  test('has a slot on its prototype for each field, so that making one passes no proxy', () => {
    expect(Reflect.ownKeys(cu.zeros(1)).filter((key) => !Object.hasOwn(cu.NDArray.prototype, key))).toEqual([]);
  });
});

describe('an argument too many', () => {
  test('is refused by every method', async () => {
    const x = cu.zeros([2, 2]);
    const others = [
      'constructor',
      'slice',
      'dispose',
      'share',
      'transfer',
      'tokenDetails',
      'valueOf',
      'toJSON',
      'toString',
    ];
    const methods = Object.entries(Object.getOwnPropertyDescriptors(cu.NDArray.prototype)).filter(
      ([name, { value }]) => typeof value === 'function' && !others.includes(name),
    );
    expect(methods.length).toBeGreaterThan(100);
    for (const [name, { value }] of methods) {
      await expect(async () => x[name](...Array(value.length), 1), name).rejects.toThrow('too many arguments');
    }
    expect(() => x.flip(0, 1)).toThrow('x.flip([0, 1])');
    await expect(x.data({}, 1)).rejects.toThrow('too many arguments');
    expect(x.flip(0, undefined).shape).toEqual([2, 2]);
  });

  test('is refused by the functions', async () => {
    const [x, rng] = [cu.zeros(2), cu.random(1)];
    using buffer = DeviceBuffer.alloc(2, 'int8');
    const counts = {
      1: [cu.scope, cu.keep, cu.NDArray.adopt],
      2: [cu.concatenate, cu.stack, cu.random, cu.load, (...args) => cu.wrap(buffer, ...args.slice(1))],
      3: [
        cu.array,
        cu.fromBytes,
        cu.empty,
        cu.zeros,
        cu.ones,
        cu.emptyLike,
        cu.zerosLike,
        cu.onesLike,
        cu.eye,
        cu.complex,
        cu.save,
      ],
      4: [cu.full, cu.fullLike, cu.where, cu.wrap],
      5: [cu.linspace],
    };
    for (const name of ['uniform', 'normal', 'logNormal', 'poisson', 'integers']) counts[3].push(rng[name].bind(rng));
    for (const [count, functions] of Object.entries(counts)) {
      for (const fn of functions) {
        await expect(async () => fn(...Array(Number(count)), x), fn.name).rejects.toThrow('too many arguments');
      }
    }
    expect(() => cu.arange(3, 'int8', {}, 1)).toThrow('too many arguments');
    expect([() => 1, () => 2].map(cu.scope)).toEqual([1, 2]);
  });
});

describe('strides that overlap', () => {
  test('can be read, and refuse every kind of write', () => {
    using buffer = DeviceBuffer.from(Float32Array.of(1, 2, 3));
    const out = cu.wrap(buffer, { shape: [2, 2], strides: [1, 1] });
    const x = cu.ones([2, 2], 'float32');
    const writes = [
      () => out.assign(x),
      () => out.fill(0),
      () => out.put([0], [1]),
      () => out.writeSync(new Float32Array(4)),
      () => out.add(1, { out }),
      () => x.cumsum({ axis: 0, out }),
      () => x.expandDims(0).sum({ axis: 0, out }),
      () => cu.random(1).uniform([2, 2], 'float32', { out }),
      () => cu.fuse((a) => a.neg())(x, { out }),
    ];
    expect(writes.map(codeOf)).toEqual(writes.map(() => 'CU_READ_ONLY'));
    out.slice(1).assign(5);
    expectItems(out.ravel()).toEqual([1, 5, 5, 5]);
  });

  test('are told from those that only interleave', () => {
    using buffer = DeviceBuffer.alloc(200, 'int32');
    const axes = fc.array(fc.tuple(fc.integer({ min: 1, max: 4 }), fc.nat(12)), { minLength: 2, maxLength: 3 });
    const property = fc.property(axes, fc.nat(1), (pairs, flipped) => {
      const [shape, strides] = [pairs.map(([length]) => length), pairs.map(([, stride]) => stride)];
      const offsets = listOf(sizeOf(shape), (at) =>
        unravel(at, shape).reduce((sum, i, axis) => sum + i * strides[axis], 0),
      );
      const x = cu.wrap(buffer, { shape, strides }).flip(flipped);
      if (new Set(offsets).size < offsets.length) return void expect(codeOf(() => x.fill(0))).toBe('CU_READ_ONLY');
      x.writeSync(Int32Array.from(offsets));
      expect([...x.dataSync()]).toEqual(offsets);
    });
    fc.assert(property, { numRuns: 300 });
  });
});

describe('large lists', () => {
  test('are refused if they would not fit in the heap', () => {
    for (const shape of [
      [2 ** 25, ...Array(31).fill(1)],
      [2 ** 30, 0],
    ]) {
      expect(() => cu.zeros([], 'int8').broadcastTo(shape).toArraySync()).toThrow('data()');
    }
    const program = fileURLToPath(new URL('programs/small-heap.mjs', import.meta.url));
    const output = execFileSync(process.execPath, ['--max-old-space-size=128', program], { encoding: 'utf8' });
    expect(output.trim().split('\n')).toEqual([...Array(5).fill('CU_INVALID_ARGUMENT'), '65536']);
  });

  test('can be the result of a scope, as can deep, cyclic and sparse ones', () => {
    const wrappers = [
      (x) => [listOf(thorough ? 2 ** 24 + 1 : 1000, () => []), [[x]]],
      (x) => listOf(100_000).reduce((inner) => ({ inner }), x),
      (x) => Object.assign([], { [2 ** 32 - 2]: x }),
      (x) => {
        const cycle = new Map([['x', x]]);
        return cycle.set(cycle, [cycle]);
      },
    ];
    for (const wrap of wrappers) {
      let made: cu.NDArray[] = [];
      cu.scope(() => {
        made = [cu.zeros(1), cu.zeros(1)];
        return wrap(made[0]);
      });
      expect(made.map((x) => x.disposed)).toEqual([false, true]);
    }
  });

  test('a scope disposes of its arrays when its result cannot be searched', () => {
    const { proxy, revoke } = Proxy.revocable([], {});
    revoke();
    let made: cu.NDArray | undefined;
    const attempt = () =>
      cu.scope(() => {
        made = cu.zeros(1);
        return [proxy];
      });
    expect(attempt).toThrow('revoked');
    expect(made?.disposed).toBe(true);
  });
});

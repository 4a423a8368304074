import { DeviceBuffer } from '@cu/context';
import { constant, kernel, pack, range, select, shared, threadIdx, variable, warp } from '@cu/kernel';
import { checked } from '@cu/kernel/internal';
import { test } from '@cu/test/vitest';
import { errorOf } from '@cu/testing';
import { expect } from 'vitest';
import { describeBuilds, made } from './support/assembly.ts';
import { expectRefusals, testOnEach } from './support/devices.ts';
import { evaluate } from './support/evaluate.ts';
import { operatorsOf, rounded, valuesOf } from './support/host-arithmetic.ts';

const halves = ['float16', 'bfloat16'];

testOnEach(['sm_75'], 'each half of a pair gets what the operator gives for it alone', () => {
  for (const half of halves) {
    const pairs = valuesOf(half).flatMap((a) => valuesOf(half).map((b) => [a, b]));
    const names = ['add', 'sub', 'mul', 'div', 'min', 'max', 'neg', 'abs'];
    const got = evaluate([half, half], pairs, (a, b) => {
      const [x, y] = [pack(`${half}x2`, a, b), pack(`${half}x2`, b, a)];
      return Object.fromEntries(
        names.flatMap((name) =>
          x[name](y)
            .unpack()
            .map((value, at) => [name + at, value]),
        ),
      );
    });
    for (const name of names) {
      const operator = operatorsOf(half)[name];
      expect(got[`${name}0`], `${half} ${name}`).toEqual(pairs.map(([a, b]) => operator(a, b)));
      expect(got[`${name}1`], `${half} ${name}`).toEqual(pairs.map(([a, b]) => operator(b, a)));
    }
  }
});

testOnEach(['sm_75'], 'mulAdd of pairs rounds once', () => {
  // Each product is halfway between two halves, and the term is too small for a float32 to keep.
  const cases = {
    float16: [
      [3, 683, 2 ** -24, 2050],
      [3, 683, -(2 ** -24), 2048],
      [3, 683, 0, 2048],
      [7, 293, -(2 ** -24), 2050],
    ],
    bfloat16: [
      [7, 37, -(2 ** -100), 258],
      [7, 37, 2 ** -100, 260],
      [-9, 29, -(2 ** -100), -262],
      [9, 29, 0, 260],
    ],
  };
  const specials = [
    [2, 3, -6, 0],
    [-0, 3, -0, -0],
    [Infinity, 0, 1, Number.NaN],
    [Infinity, 2, 1, Infinity],
  ];
  for (const half of halves) {
    const rows = [...cases[half], ...specials];
    const got = evaluate([half, half, half], rows, (...terms) => {
      const [a, b, c] = terms.map((term) => pack(`${half}x2`, term, 1));
      const [low, high] = a.mulAdd(b, c).unpack();
      return { low, high };
    });
    expect(got).toEqual({ low: rows.map((row) => row[3]), high: rows.map(() => 2) });
  }
});

testOnEach(['sm_75'], 'pack rounds float32s to the nearest, and puts the first in the low bits', () => {
  const values = valuesOf('float32');
  for (const [half, oneAndTwo] of [
    ['float16', 0x4000_3c00],
    ['bfloat16', 0x4000_3f80],
  ]) {
    const type = `${half}x2`;
    const got = evaluate(
      ['float32'],
      values.map((x) => [x]),
      (x) => {
        const [low, high] = pack(type, x, x.neg()).unpack();
        return { low, high, mixed: pack(type, 0, x).unpack()[1], bits: pack(type, 1, 2).bitsAs('uint32') };
      },
    );
    const nearest = values.map((x) => rounded(half, x));
    expect(got).toEqual({
      low: nearest,
      high: nearest.map((x) => -x),
      mixed: nearest,
      bits: values.map(() => oneAndTwo),
    });
  }
});

test('a pair is a value like any other: in parameters, memory, variables, choices and shuffles', () => {
  const tested = kernel('tested', ['float16x2*', 'float16x2'], (p, scale) => {
    const i = threadIdx.x;
    const tile = shared('float16x2', 64);
    tile.store(i.mul(2), p.load(i.mul(2), 2));
    const sum = variable('float16x2', 0.5);
    range(2, (k) => sum.set(sum.add(tile.at(i.mul(2).add(k)))));
    p.set(i.mul(2), warp.shuffleXor(sum.mul(scale), 1));
    p.set(i.mul(2).add(1), select(i.lt(1), constant('uint32', 0x4000_3c00).bitsAs('float16x2'), 7));
  });
  made.push(tested);
  const converter = (from, to) =>
    kernel('convert', [`${to}*`, `const ${from}*`], (y, x) => y.set(threadIdx.x, x.at(threadIdx.x).to(to)));
  using floats = DeviceBuffer.from(Float32Array.from({ length: 128 }, (_, i) => i));
  using memory = DeviceBuffer.alloc(128, 'float16');
  converter('float32', 'float16').launch({ grid: 1, block: 128 }, memory, floats);
  tested.launch({ grid: 1, block: 32 }, memory, [2, -2]);
  converter('float16', 'float32').launch({ grid: 1, block: 128 }, floats, memory);
  const ofThread = (i) => [16 * (i ^ 1) + 5, -16 * (i ^ 1) - 9, ...(i < 1 ? [1, 2] : [7, 7])];
  expect([...floats.dataSync()]).toEqual(Array.from({ length: 32 }, (_, i) => ofThread(i)).flat());
  expect(errorOf(() => tested.launch({ threads: 1 }, floats, [1, 1])).message).toContain('float16');
});

test('what a pair cannot do is refused, with what to write', () => {
  expectRefusals(
    ['float16x2*', 'float16x2', 'float32'],
    [
      [(_p, pair) => void pair.lt(pair), /float16x2 has no lt\(\).*unpack\(\)/s],
      [(_p, pair) => void pair.exp(), /has no exp\(\).*unpack\(\)/s],
      [(_p, pair) => void pair.sqrt(), /has no sqrt/],
      [(_p, pair) => void pair.to('float32'), /unpack\(\).*pack\(\)/],
      [(_p, _pair, x) => void x.to('float16x2'), /unpack\(\).*pack\(\)/],
      [(_p, _pair, x) => void x.unpack(), /float32 is no pair/],
      [(_p, pair) => void pair.add(1e6), /a constant that float16x2 can hold/],
      [(p, pair) => void p.at(pair), /an integer for the index/],
      [(_p, pair) => void checked('An operation', (a) => ({ sum: a.add(1) }))(pair), /returns a pair.*unpack\(\)/s],
      [(_p, _pair, x) => void pack('float16', x, x), /'float16x2' or 'bfloat16x2'/],
      [(_p, _pair, x) => void pack('float16x2', x.to('bfloat16'), x), /needs a value of type float16/],
    ],
  );
});

describeBuilds();

import { block, blockDim, blockIdx, kernel, range, select, threadIdx, variable } from '@cu/kernel';
import { Fragment } from '@cu/kernel/internal';
import { test } from '@cu/test/vitest';
import { errorOf } from '@cu/testing';
import { expect } from 'vitest';
import { describeBuilds } from './support/assembly.ts';
import { expectRefusals } from './support/devices.ts';
import { run } from './support/evaluate.ts';

const upTo = (count) => Array.from({ length: count }, (_, i) => i);
const rankOf = () => threadIdx.z.mulAdd(blockDim.y, threadIdx.y).mulAdd(blockDim.x, threadIdx.x);
const volumeOf = (size) => [size].flat().reduce((a, b) => a * b);

function prefixesOf(values, combine) {
  const prefixes = [values[0]];
  for (const value of values.slice(1)) prefixes.push(combine(prefixes.at(-1), value));
  return prefixes;
}

test('every size of block combines its values in the order of its threads', () => {
  // Maps x -> ax + b, applied one after another: associative, and not commutative.
  const compose = ([a, b], [c, d]) => [a.mul(c), b.mulAdd(c, d)];
  const onHost = ([a, b], [c, d]) => [Math.imul(a, c) >>> 0, (Math.imul(b, c) + d) >>> 0];
  for (const size of [1, 7, 32, 33, 96, [5, 7], [3, 5, 7], 1000, [32, 32]]) {
    const count = volumeOf(size);
    const maps = upTo(count).map((i) => [2 * i + 3, i + 1]);
    const inclusive = prefixesOf(maps, onHost);
    const started = prefixesOf([[5, 9], ...maps], onHost);
    const expected = upTo(count).flatMap((i) => [inclusive.at(-1), inclusive[i], started[i], started.at(-1)].flat());
    const body = (p) => {
      const i = rankOf();
      const own = [i.mulAdd(2, 3), i.add(1)];
      const results = [
        block.reduce(own, compose),
        block.scan(own, compose),
        ...block.exclusiveScan(own, compose, [5, 9]),
      ];
      p.store(i.mul(8), results.flat());
    };
    for (const options of [{}, { block: size }]) {
      expect(run({ grid: 1, block: size }, 'uint32', 8 * count, body, options), `${size}`).toEqual(expected);
    }
  }
});

test('the named operations take every kind of value', () => {
  const got = run({ grid: 1, block: 70 }, 'float64', 70 * 6, (p) => {
    const i = threadIdx.x;
    const results = [
      block.reduce(i.to('int8').sub(40), 'min'),
      block.reduce(i.to('uint64').shl(33), 'max'),
      block.reduce(i.eq(69), 'or'),
      block.reduce(i.to('float16').min(1), 'add'),
      block.reduce(select(i.lt(60), 1, i.to('float64').min(2)), 'mul'),
      block.exclusiveScan(i, 'add', 10)[0],
    ];
    p.store(
      i.mul(6),
      results.map((value) => value.to('float64')),
    );
  });
  expect(got).toEqual(upTo(70).flatMap((i) => [-40, 69 * 2 ** 33, 1, 69, 1024, 10 + (i * (i - 1)) / 2 + 0]));
});

test('calls in a loop, and of several types, do not race for their shared memory', () => {
  const [threads, rounds] = [75, 4];
  const got = run({ grid: 2, block: threads }, 'uint32', 2 * threads, (p) => {
    const value = variable('uint32', threadIdx.x.add(blockIdx.x));
    range(rounds, () => {
      value.set(block.scan(value, 'xor').add(threadIdx.x));
      value.set(value.add(block.reduce(value.to('float32'), 'max').to('uint32')));
    });
    p.set(blockIdx.x.mulAdd(threads, threadIdx.x), value);
  });
  const ofBlock = (first) => {
    let values = upTo(threads).map((i) => i + first);
    for (let round = 0; round < rounds; round++) {
      const scanned = prefixesOf(values, (a, b) => a ^ b).map((value, i) => value + i);
      values = scanned.map((value) => value + Math.max(...scanned));
    }
    return values;
  };
  expect(got).toEqual([0, 1].flatMap(ofBlock));
});

test('a sum of floats is added in pairs, whether or not the size of the block is declared', () => {
  const values = Float32Array.from(upTo(256), (i) => Math.sin(i) * 10 ** (i % 7));
  const inPairs = (list) =>
    list.length === 1
      ? list[0]
      : Math.fround(inPairs(list.slice(0, list.length / 2)) + inPairs(list.slice(list.length / 2)));
  for (const options of [{}, { block: 256 }]) {
    const body = (p) => p.set(threadIdx.x, block.reduce(p.at(threadIdx.x), 'add'));
    expect(new Set(run({ grid: 1, block: 256 }, 'float32', values, body, options))).toEqual(new Set([inPairs(values)]));
  }
});

test('calls share their memory, and a block that is declared as one warp needs none', () => {
  const declarations = (options) =>
    kernel(
      'k',
      ['float32*'],
      (p) => {
        for (let i = 0; i < 10; i++) p.set(i, block.reduce(p.at(i), 'add'));
      },
      options,
    ).ptx.match(/^\s*\.shared/gm)?.length ?? 0;
  expect([declarations({}), declarations({ block: 32 })]).toEqual([2, 0]);
});

test('what a block cannot combine is refused', () => {
  expectRefusals(
    ['float32', 'uint32'],
    [
      [() => block.reduce(1, 'add'), /a traced value, or a list/],
      [(x) => block.reduce(x, 'sum'), /a function, or one of add, mul/],
      [(x) => block.reduce(x, 'xor'), /float32 has no xor/],
      [(x, n) => block.scan(x, () => n), /block\.scan needs a value of type float32/],
      [(x) => block.scan(x, () => {}), /a result from its function/],
      [(x, n) => block.reduce([x, n], ([a]) => [a]), /a list of 2/],
      [(x) => block.exclusiveScan(x, 'add'), /an initial value/],
    ],
  );
  const inOperation = () => new Fragment('part', ['float32'], ([x]) => [block.reduce(x, 'add')]);
  expect(errorOf(inOperation).message).toContain('cannot be used in an operation on arrays');
});

describeBuilds();

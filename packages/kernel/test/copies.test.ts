import { DeviceBuffer } from '@cu/context';
import {
  barrier,
  commitCopies,
  copyAsync,
  kernel,
  range,
  shared,
  threadIdx,
  variable,
  waitForCopies,
} from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { expect } from 'vitest';
import { describeBuilds, made } from './support/assembly.ts';
import { expectRefusals, testOnEach } from './support/devices.ts';
import { run } from './support/evaluate.ts';

const upTo = (count) => Array.from({ length: count }, (_, i) => i);

/** What 8 threads get that each copy `count` elements of a buffer of `length`, over a tile of ones. */
function copied(type, count, length, validOf) {
  const tested = kernel('tested', ['float32*', `const ${type}*`, 'int32'], (out, source, n) => {
    const first = threadIdx.x.mul(count).to('int32');
    const tile = shared(type, 8 * count);
    tile.store(first, Array(count).fill(1));
    copyAsync(tile.offset(first), source.offset(first), count, { valid: validOf(first, n) });
    waitForCopies();
    barrier();
    range(threadIdx.x, 8 * count, 8, (i) => out.set(i, tile.at(i).to('float32')));
  });
  made.push(tested);
  const Host = { uint8: Uint8Array, int16: Int16Array, float32: Float32Array, float64: Float64Array }[type];
  using source = DeviceBuffer.from(Host.from(upTo(length), (i) => i + 2));
  using out = DeviceBuffer.alloc(8 * count, 'float32');
  tested.launch({ grid: 1, block: 8 }, out, source, length);
  return [...out.dataSync()];
}

testOnEach(['sm_75'], 'a copy brings what is valid, and zeros for what lies past the source', () => {
  for (const [type, count] of [
    ['uint8', 4],
    ['int16', 8],
    ['float32', 2],
    ['float64', 1],
  ]) {
    const expectValid = (length, validOf, isValid = (i) => i < length) =>
      expect(copied(type, count, length, validOf), `${type} ${validOf}`).toEqual(
        upTo(8 * count).map((i) => (isValid(i) ? i + 2 : 0)),
      );
    expectValid(8 * count, () => undefined);
    expectValid(5 * count, (first, n) => first.lt(n));
    expectValid(5 * count - 1, (first, n) => n.sub(first));
    expectValid(
      8 * count,
      () => 1,
      (i) => i % count === 0,
    );
  }
});

testOnEach(['sm_75'], 'a loop can use one tile while the next is on its way', () => {
  const [tiles, threads] = [5, 32];
  const initial = Uint32Array.from(upTo(tiles * threads));
  const got = run({ grid: 1, block: threads }, 'uint32', initial, (p) => {
    const i = threadIdx.x;
    const stages = shared('uint32', 2 * threads);
    const start = (tile) => {
      copyAsync(stages.offset(tile.and(1).mulAdd(threads, i)), p.offset(tile.mulAdd(threads, i)), 1, {
        valid: tile.lt(tiles),
      });
      commitCopies();
    };
    const sum = variable('uint32', 0);
    start(sum.get());
    range(tiles, (tile) => {
      start(tile.add(1));
      waitForCopies(1);
      barrier();
      sum.set(sum.add(stages.at(tile.and(1).mulAdd(threads, i.xor(31)))));
      barrier();
    });
    waitForCopies();
    p.set(i, sum);
  });
  expect(got.slice(0, threads)).toEqual(upTo(threads).map((i) => tiles * (i ^ 31) + 10 * threads));
  expect(['sm_75', 'sm_80'].map((name) => made.at(-1).ptxFor(name).includes('cp.async'))).toEqual([false, true]);
});

test('copies that no device makes are refused', () => {
  const tile = (type = 'float32') => shared(type, 8);
  expectRefusals(
    ['float32*', 'float32'],
    [
      [(p) => copyAsync(p, tile(), 1), /destination is in global memory.*comes first/s],
      [() => copyAsync(tile(), tile(), 1), /source is in shared memory/],
      [(_p, x) => copyAsync(tile(), x, 1), /a pointer for its source/],
      [(p) => copyAsync(tile('int32'), p, 1), /cannot copy float32 to int32.*cast\(\)/s],
      [(p) => copyAsync(tile(), p, 3), /4, 8 or 16 bytes/],
      [(p, x) => copyAsync(tile(), p, 4, { valid: x }), /"valid"/],
      [() => waitForCopies(-1), /count of groups/],
    ],
  );
});

describeBuilds();

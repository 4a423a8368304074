import { barrier, globalIndex, local, pack, shared, threadIdx, when } from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { expect } from 'vitest';
import { describeBuilds } from './support/assembly.ts';
import { expectRefusals, testOnEach } from './support/devices.ts';
import { run } from './support/evaluate.ts';
import { floatTypes, operatorsOf, valuesOf } from './support/host-arithmetic.ts';

const ascending = (list) => list.toSorted((a, b) => a - b);
const upTo = (count) => Array.from({ length: count }, (_, i) => i);

testOnEach(['sm_75', 'sm_80'], 'atomicAdd of halves loses no term, and leaves their neighbours alone', () => {
  for (const half of ['float16', 'bfloat16']) {
    for (const space of ['global', 'shared']) {
      const got = run({ grid: 1, block: 96 }, 'float32', 102, (out) => {
        const i = threadIdx.x;
        const cells = space === 'global' ? out.offset(100).cast(half) : shared(half, 4);
        when(i.lt(4), () => cells.set(i, 0));
        barrier();
        out.set(i.add(4), cells.atomicAdd(1, 1).to('float32'));
        cells.cast(`${half}x2`).atomicAdd(1, pack(`${half}x2`, 2, -0.5));
        barrier();
        when(i.lt(4), () => out.set(i, cells.at(i).to('float32')));
      });
      expect(got.slice(0, 4), `${half} in ${space}`).toEqual([0, 96, 192, -48]);
      expect(ascending(got.slice(4, 100)), `${half} in ${space}`).toEqual(upTo(96));
    }
  }
});

test('atomicMin and atomicMax of floats pass over a NaN, and take -0 for less than 0', () => {
  for (const type of floatTypes) {
    const pairs = valuesOf(type).flatMap((a) => valuesOf(type).map((b) => [a, b]));
    const initial = Float64Array.from(pairs.flatMap(([a, b]) => [a, b, 0, 0]));
    const got = run({ grid: pairs.length, block: 1 }, 'float64', initial, (all) => {
      const row = all.offset(globalIndex().mul(4));
      const [a, b] = row.load(0, 2).map((value) => value.to(type));
      const cells = shared(type, 2);
      cells.store(0, [a, a]);
      const olds = [cells.atomicMin(0, b), cells.atomicMax(1, b, { order: 'acquireRelease' })];
      row.store(
        0,
        [...cells.load(0, 2), ...olds].map((value) => value.to('float64')),
      );
    });
    const { min, max } = operatorsOf(type);
    expect(got, type).toEqual(pairs.flatMap(([a, b]) => [min(a, b), max(a, b), a, a]));
  }
});

test('atomicMin and atomicMax of floats find the extremes of many blocks', () => {
  for (const [type, Host] of [
    ['float32', Float32Array],
    ['float64', Float64Array],
  ]) {
    const got = run({ grid: 5, block: 100 }, type, Host.of(Number.NaN, -Infinity), (p) => {
      const value = globalIndex().mul(37).rem(500).to(type).sub(300.5);
      p.atomicMin(0, value);
      p.atomicMax(1, value);
    });
    expect(got).toEqual([-300.5, 198.5]);
  }
});

test('atomics that a type or a space lacks are refused', () => {
  expectRefusals(
    ['float16*'],
    [
      [(p) => p.atomicExchange(0, 1), /float16 has no atomicExchange/],
      [(p) => p.cast('float32').atomicOr(0, 1), /float32 has no atomicOr/],
      [(p) => p.cast('int16').atomicAdd(0, 1), /int16 has no atomicAdd/],
      [() => local('float32', 1).atomicMax(0, 1), /global or shared memory/],
      [(p) => p.atomicMax(0, 1, { order: 'strict' }), /"order"/],
    ],
  );
});

describeBuilds();

import { describe, expect, test } from 'vitest';
import { asType, bitsOf, clamp, evaluate, expectResults, integerPool } from './evaluate.ts';
import { Ieee, ONE, ratio } from './ieee.ts';
import { sharedRig } from './rig.ts';

const rig = sharedRig();
const MODES = ['rn', 'rz', 'rm', 'rp'];
const [f16, bf16, f32, f64] = ['f16', 'bf16', 'f32', 'f64'].map((type) => new Ieee(type)) as [Ieee, Ieee, Ieee, Ieee];

function check(modifiers: string, to: Ieee | string, from: string, pool: bigint[], model: (a: bigint) => bigint) {
  const type = typeof to === 'string' ? to : to.type;
  const code = `cvt${modifiers}.${type}.${from} d, a`;
  const cases = pool.map((a) => [a]);
  const tidy = typeof to === 'string' ? (bits: bigint) => BigInt.asUintN(bitsOf(to), bits) : to.canonical;
  expectResults(code, cases, evaluate(rig(), code, [type, from], cases).map(tidy), pool.map(model).map(tidy));
}

/** The usual pool, with ties, and the numbers around the limits of other types. */
function poolOf(f: Ieee): bigint[] {
  const limits = [0.5, 1.5, 2.5, 0.75, 255.5, 2049, 65519, 65520, 2 ** -25, 2 ** 31, 2 ** 32, 2 ** 63, 2 ** 64, 1e15];
  return [...f.pool(), ...limits.flatMap((x) => [f.fromNumber(x), f.fromNumber(-x)])];
}

/** A value, times `ONE`, rounded to a whole number. */
function toWhole(value: bigint, mode: string): bigint {
  const floor = value >> 1074n;
  const rest = value - floor * ONE;
  const up = { rm: false, rp: true, rz: value < 0n, rn: 2n * rest + (floor & 1n) > ONE }[mode];
  return rest > 0n && up ? floor + 1n : floor;
}

function convert(from: Ieee, to: Ieee, mode: string, adjust = (value: bigint) => value) {
  return (a: bigint) =>
    from.isFinite(a)
      ? to.round(ratio(adjust(from.value(a)), 1n, from.isNegative(a)), mode)
      : to.fromNumber(from.kind(a));
}

describe.each(MODES)('under .%s', (mode) => {
  test('a float is rounded to a narrower one', () => {
    for (const [to, from] of [
      [f32, f64],
      [f16, f32],
      [f16, f64],
    ] as const) {
      check(`.${mode}`, to, from.type, poolOf(from), convert(from, to, mode));
    }
  });

  test('an integer is rounded to a float once', () => {
    for (const from of ['s16', 'u32', 's32', 'u64', 's64']) {
      // The last is just above a tie of floats, by less than a double can hold.
      const pool = [...integerPool(from), BigInt.asUintN(bitsOf(from), 2n ** 60n + 2n ** 36n + 1n)];
      for (const to of [f16, f32, f64]) {
        check(`.${mode}`, to, from, pool, (a) => to.round(ratio(asType(from, a) * ONE, 1n), mode));
      }
    }
  });

  test.each([f32, f64])('$type is rounded to a whole number of its own type', (f) => {
    check(
      `.${mode}i`,
      f,
      f.type,
      poolOf(f),
      convert(f, f, 'rn', (value) => toWhole(value, mode) * ONE),
    );
  });

  test.each([f32, f64])('$type saturates in an integer, and a NaN goes where the ISA says', (from) => {
    for (const to of ['u16', 'u32', 's32', 'u64', 's64']) {
      const top = 2n ** BigInt(bitsOf(to) - 1);
      check(`.${mode}i`, to, from.type, poolOf(from), (a) => {
        if (from.isNaN(a)) return from === f64 || bitsOf(to) === 64 ? top : 0n;
        return clamp(to, toWhole(from.value(a), mode));
      });
    }
  });
});

test('a float widens exactly', () => {
  for (const [to, from] of [
    [f64, f32],
    [f32, f16],
    [f64, f16],
    [f32, bf16],
  ] as const) {
    check('', to, from.type, poolOf(from), convert(from, to, 'rn'));
  }
  check('.ftz', f64, 'f32', poolOf(f32), (a) => convert(f32, f64, 'rn')(f32.flush(a)));
});

test.each(['rn', 'rz'])('a float is rounded to bfloat16 under .%s', (mode) => {
  check(`.${mode}`, bf16, 'f32', poolOf(f32), convert(f32, bf16, mode));
});

test('two floats become a pair, the first in the upper half', () => {
  const cases = [[f32.fromNumber(1), f32.fromNumber(-2)]];
  expect(evaluate(rig(), 'cvt.rn.f16x2.f32 d, a, b', ['b32', 'f32', 'f32'], cases)).toEqual([0x3c00_c000n]);
  expect(evaluate(rig(), 'cvt.rn.relu.bf16x2.f32 d, a, b', ['b32', 'f32', 'f32'], cases)).toEqual([0x3f80_0000n]);
});

test('tf32 keeps ten bits of the fraction, and rounds ties away from zero', () => {
  const results = evaluate(
    rig(),
    'cvt.rna.tf32.f32 d, a',
    ['b32', 'f32'],
    [[0x3f801000n], [0xbf801000n], [0x3f800fffn]],
  );
  expect(results.map((bits) => bits & 0xffffe000n)).toEqual([0x3f802000n, 0xbf802000n, 0x3f800000n]);
});

test('.sat holds a float between 0 and 1', () => {
  const floats = (...numbers: number[]) => numbers.map((x) => f32.fromNumber(x));
  const cases = floats(-3, 0.25, 7, NaN).map((a) => [a]);
  expect(evaluate(rig(), 'cvt.sat.f32.f32 d, a', ['f32', 'f32'], cases)).toEqual(floats(0, 0.25, 1, 0));
});

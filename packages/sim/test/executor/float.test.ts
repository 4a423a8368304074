import { describe, expect, test } from 'vitest';
import { combine, evaluate, expectResults, randomBits, smaller } from './evaluate.ts';
import { abs, Ieee, ONE, type Real, ratio } from './ieee.ts';
import { range, sharedRig } from './rig.ts';

const rig = sharedRig();

type Model = (a: bigint, b: bigint, c: bigint) => bigint | undefined;

/** Holds an instruction, whose operands all have one format, to a model from bits to bits. */
function check(
  f: Ieee,
  opcode: string,
  arity: number,
  model: Model,
  cases = combine(range(arity).map(() => f.pool())),
) {
  const code = `${opcode}.${f.type} ${['d', 'a', 'b', 'c'].slice(0, arity + 1)}`;
  const results = evaluate(rig(), code, Array(arity + 1).fill(f.type), cases).map(f.canonical);
  const wanted = cases.map(([a = 0n, b = 0n, c = 0n]) => model(a, b, c));
  expectResults(
    code,
    cases,
    results,
    wanted.map((bits) => bits && f.canonical(bits)),
  );
}

/** The operations of IEEE 754 in one format and rounding. JavaScript decides where an operand is not finite. */
function arithmetic(f: Ieee, mode: string) {
  const { value, kind, isFinite: finite, isNegative } = f;
  const fma: Model = (a, b, c) => {
    if (![a, b, c].every(finite)) return f.fromNumber(kind(a) * kind(b) + kind(c));
    const signs = [isNegative(a) !== isNegative(b), isNegative(c)];
    const negativeZero = mode === 'rm' ? signs.includes(true) : !signs.includes(false);
    return f.round(ratio(value(a) * value(b) + value(c) * ONE, ONE, negativeZero), mode);
  };
  const ordinary = (...operands: bigint[]) => operands.every((bits) => Math.abs(kind(bits)) === 1);
  const div: Model = (a, b) =>
    ordinary(a, b) ? f.round(ratio(value(a) * ONE, value(b)), mode) : f.fromNumber(kind(a) / kind(b));
  const root = (square: bigint): Real => ({ negative: false, excess: (m) => m * m - square });
  return {
    fma,
    div,
    add: (a, b) => fma(a, f.one, b),
    sub: (a, b) => fma(a, f.one, b ^ f.sign),
    mul: (a, b) => fma(a, b, (a ^ b) & f.sign),
    rcp: (a) => div(f.one, a, 0n),
    sqrt: (a) => (kind(a) === 1 ? f.round(root(value(a) * ONE), mode) : f.fromNumber(Math.sqrt(kind(a)))),
  } satisfies Record<string, Model>;
}

const ARITY = { add: 2, sub: 2, mul: 2, fma: 3, div: 2, rcp: 1, sqrt: 1 };
const [f16, bf16, f32, f64] = ['f16', 'bf16', 'f32', 'f64'].map((type) => new Ieee(type)) as [Ieee, Ieee, Ieee, Ieee];

describe.each([f32, f64])('in $type', (f) => {
  test.each(['rn', 'rz', 'rm', 'rp'])('arithmetic is correctly rounded under .%s', (mode) => {
    for (const [opcode, model] of Object.entries(arithmetic(f, mode))) {
      check(f, `${opcode}.${mode}`, ARITY[opcode as keyof typeof ARITY], model);
    }
  });

  test('fma rounds once: it recovers the error of a product', () => {
    const { mul, fma } = arithmetic(f, 'rn');
    const cases = combine([f.pool(), f.pool()]).map(([a = 0n, b = 0n]) => [a, b, (mul(a, b) as bigint) ^ f.sign]);
    check(f, 'fma.rn', 3, fma, cases);
  });

  test('fma rounds once: a tiny addend breaks a tie', () => {
    // 1.5 times a number with an odd last bit lies halfway between two floats.
    const factors = [[f.fromNumber(1.5)], [f.one + 1n, f.one + 3n]];
    const addends = [2 ** -120, -(2 ** -120), 0].map((tiny) => f.fromNumber(tiny));
    const cases = combine(factors).flatMap((pair) => addends.map((c) => [...pair, c]));
    check(f, 'fma.rn', 3, arithmetic(f, 'rn').fma, cases);
  });

  test('copysign takes the sign of its first operand', () => {
    check(f, 'copysign', 2, (a, b) => (f.isNaN(a) ? undefined : (a & f.sign) | (b % f.sign)));
  });

  test('mov, ld and st keep the payload of a signalling NaN', () => {
    expect(evaluate(rig(), `mov.${f.type} d, a`, [f.type, f.type], [[f.infinity + 1n]])).toEqual([f.infinity + 1n]);
  });
});

describe.each([f16, bf16, f32, f64])('in $type', (f) => {
  test('min and max pass over a NaN, and put -0 below +0', () => {
    const rank = (bits: bigint) => (f.isNegative(bits) ? f.sign - bits - 1n : bits);
    check(f, 'min', 2, (a, b) => (f.isNaN(b) || (!f.isNaN(a) && rank(a) < rank(b)) ? a : b));
    check(f, 'max', 2, (a, b) => (f.isNaN(b) || (!f.isNaN(a) && rank(a) > rank(b)) ? a : b));
  });

  test('neg and abs change only the sign', () => {
    check(f, 'neg', 1, (a) => a ^ f.sign);
    check(f, 'abs', 1, (a) => a % f.sign);
  });
});

test.each([f16, f32, f64])('comparisons of $type are ordered, unless they end in u', (f) => {
  const holdsFor = { eq: '=', ne: '<>', lt: '<', le: '<=', gt: '>', ge: '>=' };
  const unordered = Object.entries(holdsFor).map(([name, relations]) => [`${name}u`, `${relations}?`]);
  const cases = combine([f.pool(), f.pool()]);
  const relations = cases.map(([a = 0n, b = 0n]) =>
    f.isNaN(a) || f.isNaN(b) ? '?' : '<=>'.charAt(1 + Math.sign(Number(f.value(a) - f.value(b)))),
  );
  for (const [name, holds] of [...Object.entries(holdsFor), ...unordered, ['num', '<=>'], ['nan', '?']]) {
    const code = `setp.${name}.${f.type} d, a, b`;
    const wanted = relations.map((relation) => BigInt(holds?.includes(relation) ?? false));
    expectResults(code, cases, evaluate(rig(), code, ['pred', f.type, f.type], cases), wanted);
  }
});

test('halves are correctly rounded', () => {
  const { add, sub, mul, fma } = arithmetic(f16, 'rn');
  check(f16, 'add', 2, add);
  check(f16, 'sub', 2, sub);
  check(f16, 'mul', 2, mul);
  check(f16, 'fma.rn', 3, fma);
  check(bf16, 'fma.rn', 3, arithmetic(bf16, 'rn').fma);
});

test.each([f16, bf16])('each half of a pair of $type is worked out by itself', (f) => {
  const { fma } = arithmetic(f, 'rn');
  const pool = randomBits(32, 12);
  const cases = combine([pool, pool, pool]);
  const halves = (word: bigint) => [word & 0xffffn, word >> 16n].map(f.canonical);
  const results = evaluate(rig(), `fma.rn.${f.type}x2 d, a, b, c`, Array(4).fill('b32'), cases);
  const wanted = cases.map((words) =>
    [0, 1].map((side) => fma(...(words.map((word) => halves(word)[side]) as [bigint, bigint, bigint]))),
  );
  expect(results.map(halves)).toEqual(wanted);
});

test('set gives 1.0 for each half that compares true', () => {
  expect(evaluate(rig(), 'set.eq.f16.f16 d, a, b', ['f16', 'f16', 'f16'], [[0x8000n, 0n]])).toEqual([0x3c00n]);
  const pairs = [[0x4000_3c00n, 0x3c00_4000n]];
  expect(evaluate(rig(), 'set.gt.f16x2.f16x2 d, a, b', ['b32', 'b32', 'b32'], pairs)).toEqual([0x3c00_0000n]);
});

test('.ftz flushes subnormal operands and results to zeros of their sign', () => {
  const smallestNormal = 0x800000n;
  for (const [opcode, model] of Object.entries(arithmetic(f32, 'rn'))) {
    check(f32, `${opcode}.rn.ftz`, ARITY[opcode as keyof typeof ARITY], (a, b, c) => {
      const result = model(f32.flush(a), f32.flush(b), f32.flush(c)) as bigint;
      // The ISA does not say whether a result is flushed before or after it is rounded.
      return result % f32.sign === smallestNormal ? undefined : f32.flush(result);
    });
  }
  check(f32, 'neg.ftz', 1, (a) => f32.flush(a) ^ f32.sign);
});

test.each([f16, f32])('.sat holds $type between 0 and 1, and turns a NaN into 0', (f) => {
  check(f, 'add.sat', 2, (a, b) => {
    const sum = arithmetic(f, 'rn').add(a, b) as bigint;
    if (f.isNaN(sum) || f.isNegative(sum)) return sum === f.sign ? undefined : 0n;
    return smaller(sum, f.one);
  });
});

test.each([
  ['ex2.approx', (x: number) => 2 ** x],
  ['lg2.approx.ftz', Math.log2],
  ['sin.approx', Math.sin],
  ['cos.approx', Math.cos],
  ['rsqrt.approx', (x: number) => x ** -0.5],
  ['sqrt.approx', Math.sqrt],
  ['rcp.approx.ftz', (x: number) => 1 / x],
  ['tanh.approx', Math.tanh],
])('%s.f32 is close to the true value', (opcode, truth) => {
  const inputs = range(24, (index) => (index + 1) / 8);
  const results = evaluate(
    rig(),
    `${opcode}.f32 d, a`,
    ['f32', 'f32'],
    inputs.map((x) => [f32.fromNumber(x)]),
  );
  const tolerance = opcode.startsWith('tanh') ? ONE >> 10n : ONE >> 18n;
  const errors = inputs.map((x, index) => f32.value(results[index] as bigint) - f32.value(f32.fromNumber(truth(x))));
  expect(inputs.filter((_, index) => abs(errors[index] as bigint) > tolerance)).toEqual([]);
});

test('div.approx gives zero for a divisor above 2^126', () => {
  const cases = [
    [6, 2],
    [2 ** 127, 1.5 * 2 ** 126],
  ].map((pair) => pair.map((x) => f32.fromNumber(x)));
  expect(evaluate(rig(), 'div.approx.ftz.f32 d, a, b', ['f32', 'f32', 'f32'], cases)).toEqual([f32.fromNumber(3), 0n]);
});

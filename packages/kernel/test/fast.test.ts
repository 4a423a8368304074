import { fast } from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { expect } from 'vitest';
import { describeBuilds } from './support/assembly.ts';
import { expectRefusals } from './support/devices.ts';
import { evaluate } from './support/evaluate.ts';

const between = (from, to) => Array.from({ length: 200 }, (_, i) => Math.fround(from + ((to - from) * i) / 199));
const positive = between(-60, 60).map((power) => Math.fround(2 ** power));
const relative = (bits) => (exact) => Math.abs(exact) * 2 ** -bits;
const absoluteNearZero = (bits) => (exact) => Math.max(1, Math.abs(exact)) * 2 ** -bits;

/** The true function, its arguments, and the error that the manual allows. */
const functions = {
  exp2: [(x) => 2 ** x, between(-120, 120), relative(21)],
  exp: [Math.exp, between(-80, 80), (exact, x) => relative(22)(exact) * (2 + Math.abs(x))],
  log2: [Math.log2, [...positive, ...between(0.5, 2)], absoluteNearZero(21)],
  log: [Math.log, [...positive, ...between(0.5, 2)], absoluteNearZero(21)],
  sin: [Math.sin, between(-3.14, 3.14), absoluteNearZero(20)],
  cos: [Math.cos, between(-3.14, 3.14), absoluteNearZero(20)],
  tanh: [Math.tanh, between(-9, 9), relative(10)],
  sqrt: [Math.sqrt, positive, relative(21)],
  rsqrt: [(x) => x ** -0.5, positive, relative(21)],
  reciprocal: [(x) => 1 / x, positive, relative(21)],
  div: [(x) => x / 7, positive, relative(21)],
};

test('each fast function is within its stated error', () => {
  for (const [name, [exact, inputs, allowed]] of Object.entries(functions)) {
    const { y } = evaluate(
      ['float32'],
      inputs.map((x) => [x]),
      (x) => ({ y: fast[name](x, 7) }),
    );
    const wrong = inputs.filter((x, i) => !(Math.abs(y[i] - exact(x)) <= allowed(exact(x), x)));
    expect(wrong, name).toEqual([]);
  }
});

test('fast functions keep the infinities, and take subnormal numbers for zero', () => {
  const got = evaluate(['float32', 'float32'], [[Infinity, 2 ** -140]], (huge, tiny) => ({
    exp: fast.exp(huge.neg()),
    tanh: fast.tanh(huge),
    log: fast.log(tiny),
    reciprocal: fast.reciprocal(tiny),
    underflow: fast.exp2(tiny.sub(130)),
  }));
  expect(got).toEqual({ exp: [0], tanh: [1], log: [-Infinity], reciprocal: [Infinity], underflow: [0] });
});

test('fast functions take only float32', () => {
  expectRefusals(['float64'], [[(x) => void fast.exp(x), /fast\.exp needs a value of type float32.*to\('float32'\)/s]]);
});

describeBuilds();

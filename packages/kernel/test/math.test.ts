import { DeviceBuffer } from '@cu/context';
import { kernel } from '@cu/kernel';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { expect } from 'vitest';
import { onHost, worstOfSamples, worstOfSweep } from './support/accuracy.ts';
import { describeAssembly } from './support/assembly.ts';
import { testEach } from './support/each.ts';
import { evaluate } from './support/evaluate.ts';
import { formats } from './support/exact.ts';

const names = Object.keys(onHost);
const boundOf = (name) => ({ pow: 1, tan: 4, fmod: 0 })[name] ?? 2;
const pairsOf = (xs, ys = xs) => xs.flatMap((x) => ys.map((y) => [x, y]));

/** The functions that are past their bound, with where. */
function strays(worstOf, among = names) {
  return among.map((name) => ({ name, ...worstOf(name) })).filter(({ name, ulp }) => !(ulp <= boundOf(name)));
}

testEach(['float32', 'float64'])('functions are within their bounds of exact arithmetic', (type) => {
  expect(strays((name) => worstOfSamples(type, name, onGpu ? 1000 : 60))).toEqual([]);
});

test('float32 functions are within their bounds of float64, on a GPU for every argument', () => {
  const swept = onGpu ? names : ['exp2', 'log10', 'sinh', 'atan2'];
  expect(strays((name) => worstOfSweep('float32', name, onGpu ? 2 ** 32 : 1024), swept)).toEqual([]);
});

testEach(['float16', 'bfloat16'])('16-bit functions are those of float32, rounded', (type) => {
  for (const name of onGpu ? names : ['exp', 'atan2']) {
    expect(worstOfSweep(type, name, onGpu ? 2 ** 16 : 256).ulp, name).toBeLessThan(0.501);
  }
});

testEach(['float32', 'float64'])('functions have the special values of C', (type) => {
  const values = [0, 0.5, 1, 2, 3, Infinity].flatMap((x) => [x, -x]).concat(Number.NaN);
  const rows = pairsOf(values);
  const results = evaluate([type, type], rows, (x, y) => Object.fromEntries(names.map((name) => [name, x[name](y)])));
  for (const name of names) {
    for (const [i, row] of rows.entries()) {
      const args = row.slice(0, onHost[name].length);
      const [got, wanted] = [results[name][i], onHost[name](...args)];
      if (Number.isInteger(wanted) || !Number.isFinite(wanted)) expect(got, `${name}(${args})`).toBe(wanted);
      else if (name !== 'erf') expect(got / wanted, `${name}(${args})`).toBeCloseTo(1, 6);
    }
  }
});

testEach(['float32', 'float64'])('a power that a float can hold is exact', (type) => {
  const rows = pairsOf([-7, -3, 3, 5, 6, 10, 11, 1.5], [1, 2, 3, 4, 5, 6]);
  const got = evaluate([type, type], rows, (x, n) => ({ power: x.pow(n), root: x.mul(x).pow(0.5) }));
  expect(got.power).toEqual(
    rows.map(([x, n]) =>
      Array(n)
        .fill(x)
        .reduce((a, b) => a * b),
    ),
  );
  expect(got.root).toEqual(rows.map(([x]) => Math.abs(x)));
});

testEach(['float32', 'float64'])('hypot of the greatest float and a small one is finite', (type) => {
  const { digits, limit } = formats[type];
  const greatest = (2 - 2 ** (1 - digits)) * 2 ** (limit - 1);
  const got = evaluate([type, type], pairsOf([-greatest], [0, 3]), (x, y) => ({ xy: x.hypot(y), yx: y.hypot(x) }));
  expect(got).toEqual({ xy: [greatest, greatest], yx: [greatest, greatest] });
});

testEach(Object.keys(formats))('a float is taken apart, classified and put together exactly', (type) => {
  const { digits, least, limit } = formats[type];
  const numbers = [0, 2 ** least, 3 * 2 ** least, 0.75, 1, 5, (2 - 2 ** (1 - digits)) * 2 ** (limit - 1), Infinity];
  const rows = pairsOf([...numbers.flatMap((x) => [x, -x]), Number.NaN], [0, -0, 1, -Infinity]);
  const got = evaluate([type, type], rows, (x, sign) => {
    const [fraction, exponent] = x.frexp();
    const parts = { fraction, exponent, whole: fraction.ldexp(exponent), signed: x.copySign(sign) };
    return { ...parts, isNaN: x.isNaN(), isInf: x.isInf(), isFinite: x.isFinite() };
  });
  const xs = rows.map(([x]) => x);
  expect(got.whole).toEqual(xs);
  expect(got.isNaN).toEqual(xs.map(Number.isNaN));
  expect(got.isInf).toEqual(xs.map((x) => Math.abs(x) === Infinity));
  expect(got.isFinite).toEqual(xs.map(Number.isFinite));
  expect(got.signed).toEqual(rows.map(([x, sign]) => (sign < 0 || Object.is(sign, -0) ? -1 : 1) * Math.abs(x)));
  for (const [i, x] of xs.entries()) {
    if (x === 0 || !Number.isFinite(x)) expect([got.fraction[i], got.exponent[i]]).toEqual([x, 0]);
    else expect(Math.floor(2 * Math.abs(got.fraction[i]))).toBe(1);
  }
});

testEach(['float32', 'float64'])('ldexp of a float rounds once, and takes any exponent', (type) => {
  const { digits, least, limit } = formats[type];
  const [tiny, last] = [2 ** least, 2 ** (1 - digits)];
  const cases = [
    [1 + last, least - 1, tiny],
    [1, least - 1, 0],
    [1.5 - last, least, tiny],
    [1.5, least, 2 * tiny],
    [(1.5 - last) * 2 ** -100, least + 100, tiny],
    [(1.5 - last) * 2 ** 100, least - 100, tiny],
    [(1.5 - last) * 2 ** (least + digits), -digits, tiny],
    [tiny, limit - least - 1, 2 ** (limit - 1)],
    [2 ** (limit - 1), least - limit + 1, tiny],
    [tiny, 2 ** 31 - 1, Infinity],
    [-(2 ** (limit - 1)), -(2 ** 31), -0],
    [0, 2 ** 31 - 1, 0],
    [Infinity, -(2 ** 31), Infinity],
  ];
  const { results } = evaluate([type, 'int32'], cases, (x, n) => ({ results: x.ldexp(n) }));
  expect(results).toEqual(cases.map((row) => row[2]));
});

test('a kernel has only the functions that it uses, under names that its own cannot clash with', async () => {
  const sine = kernel('__cudart_i2opi_d', ['float64*'], (x) => x.set(0, x.at(0).sin().add(x.at(0).sin())));
  expect(sine.ptx.match(/^\.func.*/gm)).toHaveLength(2);
  using x = DeviceBuffer.from(Float64Array.of(1e22));
  sine.launch({ grid: 1, block: 1 }, x);
  expect((await x.data())[0]).toBeCloseTo(2 * -0.8522008497671888, 14);
});

describeAssembly();

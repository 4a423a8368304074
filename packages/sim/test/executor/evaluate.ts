// Runs a few instructions on many operands at once, one thread to each case.

import fc from 'fast-check';
import { expect } from 'vitest';
import { HEADER, type Rig } from './rig.ts';

/** The width of a type, such as `s32`, `f16x2` or `pred`. */
export function bitsOf(type: string): number {
  return type.endsWith('x2') ? 32 : Number(/\d+/.exec(type) ?? 1);
}

/** The number that these bits are in an integer type. */
export function asType(type: string, bits: bigint): bigint {
  return type.startsWith('s') ? BigInt.asIntN(bitsOf(type), bits) : BigInt.asUintN(bitsOf(type), bits);
}

/** The smaller of two. */
export const smaller = (a: bigint, b: bigint) => (a - b < 0n ? a : b);
/** The larger of two. */
export const larger = (a: bigint, b: bigint) => a + b - smaller(a, b);

/** The value of an integer type that is nearest to `value`. */
export function clamp(type: string, value: bigint): bigint {
  const lowest = type.startsWith('s') ? -(2n ** BigInt(bitsOf(type) - 1)) : 0n;
  return smaller(larger(value, lowest), lowest + 2n ** BigInt(bitsOf(type)) - 1n);
}

const SOURCES = ['a', 'b', 'c', 'e'];

/** The bits that `code` leaves in `d` for each case. `types` are those of `d`, and of `a`, `b`, `c` and `e`. */
export function evaluate(rig: Rig, code: string, types: readonly string[], cases: readonly bigint[][]): bigint[] {
  const [result = '', ...sources] = types;
  const width = (type: string) => `b${Math.max(bitsOf(type), 16)}`;
  const declare = (name: string, type: string) => `.reg .${type === 'pred' ? type : width(type)} ${name};`;
  const loads = sources.map((type, index) => {
    const name = SOURCES[index] as string;
    const load = `ld.global.${width(type)} ${type === 'pred' ? 'bit' : name}, [at+${8 * index}];`;
    return `${declare(name, type)} ${load} ${type === 'pred' ? `setp.ne.b16 ${name}, bit, 0;` : ''}`;
  });
  const store = result === 'pred' ? 'selp.b16 bit, 1, 0, d; st.b16 [at], bit;' : `st.${width(result)} [at], d;`;
  const ptx = `${HEADER}.visible .entry test(.param .u64 cases) {
    .reg .b64 at; .reg .b32 index; .reg .b16 bit; ${declare('d', result)}
    ld.param.u64 at, [cases]; mov.u32 index, %ctaid.x; mad.wide.u32 at, index, 32, at;
    ${loads.join('\n')}
    { ${code}; }
    ${store}
  }`;
  const data = new BigUint64Array(4 * cases.length);
  for (const [index, operands] of cases.entries()) data.set(operands, 4 * index);
  rig.run(rig.kernel(ptx), { grid: cases.length }, data);
  return cases.map((_, index) => BigInt.asUintN(bitsOf(result), data[4 * index] as bigint));
}

/** Cases for these pools of operands: every pair of the first two, with the other operands drawn by a fixed seed. */
export function combine(pools: readonly (readonly bigint[])[]): bigint[][] {
  const [first = [], second, ...others] = pools;
  const pairs = second ? first.flatMap((a) => second.map((b) => [a, b])) : first.map((a) => [a]);
  const drawn = others.map((pool, seed) => fc.sample(fc.constantFrom(...pool), { seed, numRuns: pairs.length }));
  return pairs.map((pair, index) => [...pair, ...drawn.map((column) => column[index] as bigint)]);
}

/** Seeded values of this many bits, with no leaning to small ones. */
export function randomBits(bits: number, count: number): bigint[] {
  return fc.sample(fc.noBias(fc.bigInt(0n, 2n ** BigInt(bits) - 1n)), { seed: bits, numRuns: count });
}

/** The edges of an integer type, and a few values between. `count` stands for a position or a length of bits. */
export function integerPool(type: string): bigint[] {
  if (type === 'count32') return [0n, 1n, 5n, 15n, 16n, 17n, 31n, 32n, 33n, 63n, 64n, 200n];
  const bits = bitsOf(type);
  const top = 2n ** BigInt(bits - 1);
  const edges = [0n, 1n, 2n, 7n, -1n, -7n, top, top - 1n, 2n ** 31n, 2n ** 32n - 1n, 2n ** 32n, 2n ** 53n + 1n];
  return [...new Set([...edges, ...randomBits(bits, 6)].map((value) => BigInt.asUintN(bits, value)))];
}

/** Expects each result to be the wanted one, where there is one, and shows the first few that are not. */
export function expectResults(
  code: string,
  cases: bigint[][],
  results: bigint[],
  wanted: (bigint | undefined)[],
): void {
  const hex = (bits: bigint | undefined) => `0x${bits?.toString(16)}`;
  const wrong = cases.flatMap((operands, index) =>
    wanted[index] === undefined || wanted[index] === results[index]
      ? []
      : [`${code} of ${operands.map(hex).join(', ')} gave ${hex(results[index])}, not ${hex(wanted[index])}`],
  );
  expect(wanted.some((bits) => bits !== undefined)).toBe(true);
  expect(wrong.slice(0, 3)).toEqual([]);
}

/** What an integer instruction should give, before wrapping; `undefined` where the ISA does not say. */
export type IntegerModel = (a: bigint, b: bigint, c: bigint, e: bigint) => bigint | boolean | undefined;

/** Holds integer code to a model in BigInt. */
export function checkIntegers(rig: Rig, code: string, types: readonly string[], model: IntegerModel): void {
  const [result = '', ...sources] = types;
  const cases = combine(sources.map(integerPool));
  const wanted = cases.map((operands) => {
    const [a = 0n, b = 0n, c = 0n, e = 0n] = operands.map((bits, index) => asType(sources[index] as string, bits));
    const value = model(a, b, c, e);
    return value === undefined ? undefined : BigInt.asUintN(bitsOf(result), BigInt(value));
  });
  expectResults(code, cases, evaluate(rig, code, types, cases), wanted);
}

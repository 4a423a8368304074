// Short forward transforms, of values in a thread's registers.

import { addElements, type ComplexValue, conjugateElement, mapParts, subElements } from '@cu/array/internal';
import type { AnyValue } from '@cu/kernel/internal';
import { primeFactors } from './factors.ts';
import { multiply } from './roots.ts';

const add = (a: ComplexValue, b: ComplexValue) => addElements(a, b) as ComplexValue;
const sub = (a: ComplexValue, b: ComplexValue) => subElements(a, b) as ComplexValue;

/** The complex conjugate. */
export const conjugate = (z: ComplexValue) => conjugateElement(z) as ComplexValue;

/** The transform of `x`, by Cooley and Tukey's splitting down to primes. */
export function butterfly(x: readonly ComplexValue[]): ComplexValue[] {
  const { length } = x;
  const [first, second] = x as [ComplexValue, ComplexValue];
  if (length === 1) return [first];
  if (length === 2) return [add(first, second), sub(first, second)];
  const ways = length > 4 && length % 4 === 0 ? 4 : (primeFactors(length)[0] as number);
  if (ways === length) return oddButterfly(x);
  const span = length / ways;
  const parts = Array.from({ length: ways }, (_, way) => butterfly(x.filter((_, j) => j % ways === way)));
  const joined = Array.from({ length: span }, (_, k) =>
    butterfly(parts.map((part, way) => rotate(part[k] as ComplexValue, way * k, length))),
  );
  return x.map((_, k) => joined[k % span]?.[Math.floor(k / span)] as ComplexValue);
}

/** By the definition. Opposite points share a cosine and a sine, and so do opposite frequencies. */
function oddButterfly(x: readonly ComplexValue[]): ComplexValue[] {
  const { length } = x;
  const first = x[0] as ComplexValue;
  const half = x.slice(1, (length + 1) / 2);
  const sums = half.map((z, j) => add(z, x[length - 1 - j] as ComplexValue));
  const differences = half.map((z, j) => sub(z, x[length - 1 - j] as ComplexValue));
  const result = [sums.reduce(add, first)];
  for (let k = 1; k <= half.length; k++) {
    const roots = half.map((_, j) => cosAndSin((j + 1) * k, length));
    const even = sums.reduce((sum, z, j) => addScaled(sum, z, roots[j]?.cos as number), first);
    const odd = differences.reduce<ComplexValue | undefined>(
      (sum, z, j) => addScaled(sum, z, roots[j]?.sin as number),
      undefined,
    ) as ComplexValue;
    result[k] = { re: even.re.add(odd.im), im: even.im.sub(odd.re) };
    result[length - k] = { re: even.re.sub(odd.im), im: even.im.add(odd.re) };
  }
  return result;
}

function addScaled(sum: ComplexValue | undefined, z: ComplexValue, factor: number): ComplexValue {
  if (!sum) return mapParts(z, (part) => part.mul(factor)) as ComplexValue;
  return { re: z.re.mulAdd(factor, sum.re), im: z.im.mulAdd(factor, sum.im) };
}

/** `z` times exp(-2πi k / period). */
function rotate(z: ComplexValue, k: number, period: number): ComplexValue {
  if (k === 0) return z;
  if (4 * k === period) return { re: z.im, im: z.re.neg() };
  const { cos, sin } = cosAndSin(k, period);
  const turn = (a: AnyValue, b: AnyValue, factor: number) => a.mulAdd(cos, b.mul(factor));
  return { re: turn(z.re, z.im, sin), im: turn(z.im, z.re, -sin) };
}

/** Of 2π k / period. Quarter turns are taken off first, since the rounding of a large angle would show in float64. */
function cosAndSin(k: number, period: number): { cos: number; sin: number } {
  const quarters = Math.round((4 * k) / period);
  const angle = ((4 * k - quarters * period) / period) * (Math.PI / 2);
  let [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  for (let turn = 0; turn < quarters % 4; turn++) [cos, sin] = [-sin, cos];
  return { cos, sin };
}

/**
 * A real signal of 2m points is transformed as m complex ones. From that transform at k and m - k, this gives twice the
 * signal's spectrum there. Between conjugates it is also the way back. `root` is exp(-2πi k / 2m).
 */
export function realButterfly(low: ComplexValue, high: ComplexValue, root: ComplexValue): [ComplexValue, ComplexValue] {
  const even = { re: low.re.add(high.re), im: low.im.sub(high.im) };
  const odd = multiply({ re: low.im.add(high.im), im: high.re.sub(low.re) }, root);
  return [add(even, odd), { re: even.re.sub(odd.re), im: odd.im.sub(even.im) }];
}

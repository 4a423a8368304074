// Stockham's FFT, for lengths with small factors. A pass joins short transforms into longer ones, in their final order.

import type { NDArray } from '@cu/array';
import {
  Addressing,
  addElements,
  type Element,
  launchFormula,
  launchGridStride,
  loadElement,
  mulElements,
  needsWide,
  paramGroup,
  partType,
  storeElements,
  Temporaries,
} from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import type { AnyValue } from '@cu/kernel/internal';
import { roots } from './formulas.ts';
import type { Lines } from './stage.ts';

/** The sign of the exponent: -1 for a forward transform. */
export type Sign = 1 | -1;

/** The radices of the passes for a length, or nothing if it has a prime factor above 7. */
export function radicesOf(length: number): number[] | undefined {
  const radices: number[] = [];
  for (const radix of [4, 2, 3, 5, 7]) for (; length % radix === 0; length /= radix) radices.push(radix);
  return length === 1 ? radices : undefined;
}

/** Transforms `input` into `output`, which are apart, contiguous and of the shape `Lines`. The length has radices. */
export function stockham(stream: StreamState, sign: Sign, output: NDArray, input: NDArray): void {
  const [, length] = input.shape as Lines;
  const radices = length === 1 ? [1] : (radicesOf(length) as number[]);
  using temporaries = new Temporaries(stream);
  const table = temporaries.empty([length], input.dtype);
  launchFormula('fft', stream, roots(input.dtype), [table], [], [BigInt(sign * length)]);
  const spare = radices.length > 1 ? temporaries.empty(input.shape, input.dtype) : output;
  let [from, span] = [input, 1];
  for (const [index, radix] of radices.entries()) {
    const to = (radices.length - index) % 2 === 1 ? output : spare;
    pass(stream, { radix, span, table }, to, from);
    [from, span] = [to, span * radix];
  }
}

interface Pass {
  readonly radix: number;
  /** The length of the transforms that it joins. */
  readonly span: number;
  /** The powers of the root of unity for the whole length. */
  readonly table: NDArray;
}

function pass(stream: StreamState, { radix, span, table }: Pass, to: NDArray, from: NDArray): void {
  const { dtype, size } = from;
  const [outer, length, inner] = from.shape as Lines;
  const groups = length / radix / span;
  const strides = [
    [length * inner, span * inner, inner, 1],
    [length * inner, radix * span * inner, inner, 1],
    [0, 0, groups, 0],
  ];
  const addressing = new Addressing([outer, groups, span, inner], strides, needsWide([size], []));
  const [pointer, offset] = [`${partType(dtype)}*` as const, addressing.offsetType];
  launchGridStride(stream, {
    name: 'fft_pass',
    count: size / radix,
    indexType: addressing.indexType,
    groups: {
      arrays: paramGroup([pointer, `const ${pointer}`, `const ${pointer}`], [to, from, table], radix),
      steps: paramGroup([offset, offset, offset], [(length / radix) * inner, span * inner, length / radix]),
      addressing,
    },
    trace({ arrays: [target, source, powers], steps: [loadStep, storeStep, rootStep], addressing: params }, each) {
      const terms = Array.from({ length: radix }, (_, j) => j);
      const turn = (z: Element, step: AnyValue, times: number): Element =>
        times === 0 ? z : mulElements(z, loadElement(powers, dtype, step.mul(times), { cache: 'readOnly' }));
      each((position) => () => {
        const [loadAt, storeAt, twiddle] = addressing.offsets(params, position) as [AnyValue, AnyValue, AnyValue];
        const inputs = terms.map((j) => turn(loadElement(source, dtype, loadStep.mulAdd(j, loadAt)), twiddle, j));
        const sums = terms.map((k) => inputs.map((z, j) => turn(z, rootStep, (j * k) % radix)).reduce(addElements));
        for (const [k, sum] of sums.entries()) storeElements(target, dtype, storeStep.mulAdd(k, storeAt), [sum]);
      });
    },
  });
}

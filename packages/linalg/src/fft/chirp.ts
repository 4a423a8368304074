// The table of Bluestein's algorithm.

import type { DType, NDArray } from '@cu/array';
import { constantElement, convertElement, launchFormula, selectElement } from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import type { AnyValue } from '@cu/kernel/internal';
import { conjugate } from './butterfly.ts';
import { formulas } from './formulas.ts';
import { rootOfUnity } from './roots.ts';

const chirp = formulas('chirp', (dtype: DType) => ({
  inputs: [],
  scalars: ['int64', 'int64', 'float64'],
  outputs: [dtype],
  usesIndex: true,
  evaluate(_, scalars, index) {
    const [steps, wrap, reciprocal] = scalars as [AnyValue, AnyValue, AnyValue];
    const k = wrap.sub(index as AnyValue).min(index as AnyValue);
    const value = conjugate(rootOfUnity(k.mul(k), { steps, reciprocal }));
    return [selectElement(k.add(k).lt(steps), convertElement(value, dtype), constantElement(dtype, 0))];
  },
}));

/** Fills `table` with exp(πi k² / points), where k is the distance to its nearer end, and with 0 from k = points on. */
export function fillChirp(stream: StreamState, table: NDArray, points: number): void {
  const scalars = [BigInt(2 * points), BigInt(table.size), 0.5 / points];
  launchFormula('fft', stream, chirp(table.dtype), [table], [], scalars);
}

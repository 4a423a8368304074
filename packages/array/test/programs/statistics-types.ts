// Compiled and never run: `expectTypeOf` fails only in the compiler.

import * as cu from '@cu/array';
import { expectTypeOf } from 'vitest';

declare const [bytes, floats]: [cu.NDArray<'uint8'>, cu.NDArray<'float32'>];
const rng = cu.random(1);

export function keepsFloats<F extends cu.FloatType>(x: cu.NDArray<F>): cu.NDArray<F>[] {
  return [
    x.median({ axis: 0 }),
    x.quantile([0.1, 0.9]),
    x.interp([0, 1], x),
    x.histogram({ weights: x }).counts,
    x.uniqueSync().values,
    x.putAlongAxis(bytes, x, { combine: 'add' }),
    rng.choice(x, 3, { weights: x }),
    rng.permutation(x),
    cu.sobol([4, 2], x.dtype),
  ];
}

expectTypeOf(bytes.median().dtype).toEqualTypeOf<'float64'>();
expectTypeOf(bytes.bincount(3).dtype).toEqualTypeOf<'int64'>();
expectTypeOf(bytes.bincount(3, { weights: floats }).dtype).toEqualTypeOf<'float64'>();
expectTypeOf(floats.histogram({ bins: 3 }).counts.dtype).toEqualTypeOf<'int64'>();
expectTypeOf(floats.histogram({ weights: bytes }).counts.dtype).toEqualTypeOf<'uint64'>();
expectTypeOf(floats.histogram({ density: true }).counts.dtype).toEqualTypeOf<'float64'>();
expectTypeOf(floats.searchSorted([1, 2], { dtype: 'int32' }).dtype).toEqualTypeOf<'int32'>();
expectTypeOf((await floats.unique({ counts: true })).counts.dtype).toEqualTypeOf<'int64'>();
expectTypeOf(floats.uniqueSync({ index: true, dtype: 'int32' }).index.dtype).toEqualTypeOf<'int32'>();
expectTypeOf(rng.choice(5, 2).dtype).toEqualTypeOf<'int64'>();
expectTypeOf(rng.categorical(floats, { dtype: 'int32' }).dtype).toEqualTypeOf<'int32'>();

// @ts-expect-error: it was not asked for
floats.uniqueSync({ counts: true }).inverse;
// @ts-expect-error: no such way to combine
floats.put([0], 1, { combine: 'mul' });

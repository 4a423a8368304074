// Compiled and never run: `expectTypeOf` fails only in the compiler.

import * as cu from '@cu/array';
import { expectTypeOf } from 'vitest';

export function keepsFloats<F extends cu.FloatType>(x: cu.NDArray<F>, list: cu.NDArray<F>[]): cu.NDArray<F>[] {
  return [
    ...[
      cu.concatenate([x, x]),
      cu.concatenate([x, x, x], { axis: 1 }),
      cu.concatenate(list),
      cu.concatenate([...list, x]),
    ],
    ...[cu.stack([x, x]), cu.stack(list), ...cu.meshgrid([x, x]), ...cu.broadcastArrays([x, x])],
    ...[x.asinh(), x.positive(), x.logAddExp(x), x.copySign(-1), x.nextAfter(x)],
    ...[x.roll(1), x.tril(), x.tile(2), x.repeat(2), x.pad(1), x.moveAxis(0, 1), ...x.split(2), ...x.unstack()],
    ...[x.diff(), x.diff({ prepend: 0, append: x }), x.vecdot(x), x.convolve(x), x.convolve2d(x, { mode: 'same' })],
    ...[x.cumulativeSum({ includeInitial: true }), x.nanSum(), x.nanMean({ axis: 0 }), x.nanStd({ ddof: 1 })],
    ...[x.nanMax(), x.nanCumprod()],
  ];
}

declare const [bytes, half, brain, single]: [
  cu.NDArray<'uint8'>,
  cu.NDArray<'float16'>,
  cu.NDArray<'bfloat16'>,
  cu.NDArray<'float32'>,
];

expectTypeOf(cu.concatenate([half, single]).dtype).toEqualTypeOf<'float32'>();
expectTypeOf(cu.stack([half, brain, half]).dtype).toEqualTypeOf<'float16' | 'bfloat16' | 'float32'>();
expectTypeOf(cu.meshgrid([bytes, half])).toEqualTypeOf<[cu.NDArray<'uint8'>, cu.NDArray<'float16'>]>();
expectTypeOf(bytes.convolve(single).dtype).toEqualTypeOf<'float32'>();
expectTypeOf(bytes.diff({ prepend: 0.5 }).dtype).toEqualTypeOf<'float64'>();
expectTypeOf(half.nanSum({ dtype: 'float64' }).dtype).toEqualTypeOf<'float64'>();
expectTypeOf(half.nanArgmax({ dtype: 'int32' }).dtype).toEqualTypeOf<'int32'>();
expectTypeOf(cu.iinfo('int64').max).toEqualTypeOf<bigint>();
expectTypeOf(cu.iinfo(bytes).max).toEqualTypeOf<number>();

const row = Float32Array.of(1);
expectTypeOf(cu.array([row, row]).dtype).toEqualTypeOf<'float32'>();
expectTypeOf(cu.array([[row], [row]]).dtype).toEqualTypeOf<'float32'>();
expectTypeOf(cu.array([row, [1]]).dtype).toEqualTypeOf<'float64'>();
expectTypeOf(cu.array([]).dtype).toEqualTypeOf<'float64'>();
expectTypeOf(cu.array([[], []]).dtype).toEqualTypeOf<'float64'>();

// @ts-expect-error: there is no such mode
single.pad(1, { mode: 'mean' });
// @ts-expect-error: counts are integers
single.repeat(single, { total: 1 });

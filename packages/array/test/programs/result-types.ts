// Compiled and never run: `expectTypeOf` fails only in the compiler.

import * as cu from '@cu/array';
import { select } from '@cu/kernel';
import { expectTypeOf } from 'vitest';

declare const [signed, bytes, floats]: [cu.NDArray<'int8'>, cu.NDArray<'uint8'>, cu.NDArray<'float32'>];

expectTypeOf(cu.stack([signed, bytes]).dtype).toEqualTypeOf<'int16'>();
expectTypeOf(cu.concatenate([signed, signed, signed]).dtype).toEqualTypeOf<'int8'>();

expectTypeOf([bytes.sum(), bytes.mean(), bytes.any(), bytes.sum({ dtype: 'float32' })] as const).toEqualTypeOf<
  readonly [cu.NDArray<'uint64'>, cu.NDArray<'float64'>, cu.NDArray<'bool'>, cu.NDArray<'float32'>]
>();

expectTypeOf(bytes.cumsum().dtype).toEqualTypeOf<'uint64'>();
expectTypeOf(bytes.cumprod({ dtype: 'float32' }).dtype).toEqualTypeOf<'float32'>();
const segments = cu.scan({
  inputs: ['bool', 'float64'],
  dtype: { start: 'int64', sum: 'float64' },
  identity: { start: -1, sum: 0 },
  index: true,
  map: (isStart, sum, index) => ({ start: select(isStart, index, -1), sum }),
  combine: (a, b) => ({ start: a.start.max(b.start), sum: select(b.start.ge(0), b.sum, a.sum.add(b.sum)) }),
});
expectTypeOf(segments(floats.gt(0), floats, { axis: -1 }).sum.dtype).toEqualTypeOf<'float64'>();

expectTypeOf(floats.sort()).toEqualTypeOf<cu.NDArray<'float32'>>();
expectTypeOf(floats.argsort()).toEqualTypeOf<cu.NDArray<'int64'>>();
expectTypeOf(floats.topk(0, { dtype: 'int32' }).indices).toEqualTypeOf<cu.NDArray<'int32'>>();

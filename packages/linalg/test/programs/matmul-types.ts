// Compiled and never run: `expectTypeOf` fails only in the compiler.

import type { NDArray } from '@cu/array';
import { matmul } from '@cu/linalg';
import { expectTypeOf } from 'vitest';

declare const [half, whole]: [NDArray<'float16'>, NDArray<'int16'>];

expectTypeOf(matmul(half, half)).toEqualTypeOf<NDArray<'float16'>>();
expectTypeOf(matmul(half, whole)).toEqualTypeOf<NDArray<'float32'>>();
expectTypeOf(matmul(half, half, { dtype: 'float64' })).toEqualTypeOf<NDArray<'float64'>>();
expectTypeOf(matmul(whole, whole, { out: half })).toEqualTypeOf<NDArray<'float16'>>();

// Compiled and never run: `expectTypeOf` fails only in the compiler.

import type { FloatType, NDArray } from '@cu/array';
import * as linalg from '@cu/linalg';
import { matmul } from '@cu/linalg';
import { expectTypeOf } from 'vitest';

declare const [half, whole]: [NDArray<'float16'>, NDArray<'int16'>];

expectTypeOf(matmul(half, half)).toEqualTypeOf<NDArray<'float16'>>();
expectTypeOf(matmul(half, whole)).toEqualTypeOf<NDArray<'float32'>>();
expectTypeOf(matmul(half, half, { dtype: 'float64' })).toEqualTypeOf<NDArray<'float64'>>();
expectTypeOf(matmul(whole, whole, { out: half })).toEqualTypeOf<NDArray<'float16'>>();

export function keepsFloats<F extends FloatType>(a: NDArray<F>): NDArray<F>[] {
  return [
    matmul(matmul(a, a), a).add(1),
    linalg.solve(linalg.cholesky(a), linalg.inv(a)),
    linalg.lstsq(a, a).residuals,
    linalg.slogdet(a).logAbsDet,
    linalg.qr(a).q,
    linalg.eigh(a).eigenvalues,
    linalg.svd(a).vh,
    linalg.einsum('ij,jk', a, a),
    linalg.tensordot(a, a),
    linalg.trace(linalg.matrixPower(a, 2)),
    linalg.matrixNorm(linalg.fftshift(a)),
    linalg.fftfreq(4, { dtype: a.dtype }),
  ];
}

declare const [single, complex]: [NDArray<'float32'>, NDArray<'complex64'>];

expectTypeOf(linalg.inv(whole)).toEqualTypeOf<NDArray<'float64'>>();
expectTypeOf(linalg.solve(single, complex)).toEqualTypeOf<NDArray<'complex64'>>();
expectTypeOf(linalg.solve(single, whole)).toEqualTypeOf<NDArray<'float64'>>();
expectTypeOf(linalg.lstsq(complex, single).singularValues).toEqualTypeOf<NDArray<'float32'>>();
expectTypeOf(linalg.eigh(complex).eigenvalues).toEqualTypeOf<NDArray<'float32'>>();
expectTypeOf(linalg.qr(single, { mode: 'r' })).not.toHaveProperty('q');
expectTypeOf(linalg.outer(half, whole)).toEqualTypeOf<NDArray<'float32'>>();
expectTypeOf(linalg.einsum('i,i', whole, whole, {})).toEqualTypeOf<NDArray<'int16'>>();
expectTypeOf(linalg.einsum('i,i', whole, single)).toEqualTypeOf<NDArray>();
expectTypeOf(linalg.hfft(complex)).toEqualTypeOf<NDArray<'float32'>>();
expectTypeOf(linalg.fftfreq(4)).toEqualTypeOf<NDArray<'float64'>>();

// Operands that may be arrays or values on the host.

import { cudaError, type DType, dtypeOf, dtypes } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { Item } from '../../core/dtype.ts';
import { flatten, type NestedInput } from '../../core/host-items.ts';
import { showShape } from '../../core/layout.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { promote } from '../../core/promotion.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';

/** An array, or values on the host: one, nested lists, or a typed array. */
export type Values<D extends DType = DType> = NDArray<D> | NestedInput<Item<D>>;

const hostTypes: Record<string, DType> = { boolean: 'bool', bigint: 'int64', object: 'complex128' };

/** An array as it is, or an upload. Numbers become float64, and bigints int64, or uint64 if they need that. */
export function arrayOf(call: string, temporaries: Temporaries, given: unknown): NDArray {
  if (isNDArray(given)) return given;
  const host = flatten(call, given);
  return temporaries.upload(call, host, dtypeOf(given) ?? dtypeOfItems(host.items));
}

function dtypeOfItems(items: ArrayLike<unknown>): DType {
  const all = Array.from(items);
  if (all.length > 0 && all.every((item) => typeof item === 'bigint') && all.some((item) => item >= 2n ** 63n))
    return 'uint64';
  return promote(...new Set(all.map((item) => hostTypes[typeof item] ?? 'float64')));
}

/** `x` itself if it is contiguous and has this dtype, and else a copy that is and has. */
export function dense(temporaries: Temporaries, x: NDArray, dtype = x.dtype): NDArray {
  return x.isContiguous && x.dtype === dtype ? x : temporaries.copy(x, dtype);
}

/** The options that keep each part of a composed call on the stream that it was given. */
export function onStreamOf(options: StreamOptions | undefined): StreamOptions {
  return options?.stream === undefined ? {} : { stream: options.stream };
}

/** Throws if any is complex. */
export function checkReal(call: string, ...arrays: readonly NDArray[]): void {
  const complex = arrays.find(({ dtype }) => dtypes[dtype].kind === 'complex');
  if (!complex) return;
  throw cudaError('CU_WRONG_DTYPE', `${call} is not defined for ${complex.dtype}.`, 'Take real() or abs() first.');
}

/** Throws unless `x`, which messages call `what`, has one axis, and that has `length` if one is given. */
export function checkVector(call: string, what: string, x: NDArray, length = x.size): void {
  if (x.ndim === 1 && x.size === length) return;
  const need = x.ndim === 1 ? `the shape [${length}]` : 'one axis';
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} needs ${need} for ${what}, and was given the shape ${showShape(x.shape)}.`,
  );
}

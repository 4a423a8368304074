// Operands that may be arrays or values on the host.

import { type DType, dtypeOf, rangeOf } from '@cu/base';
import type { Item } from '../../core/dtype.ts';
import { dtypeOfItems, flatten, type NestedInput } from '../../core/host-items.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';

/** An array, or values on the host: one, nested lists, or a typed array. */
export type Values<D extends DType = DType> = NDArray<D> | NestedInput<Item<D>>;

/**
 * An array as it is, or an upload. Numbers become float64, and bigints int64, or uint64 if they need that.
 * Whole numbers that will be compared with 64-bit integers, `peer`, stay integers, since float64 would round both.
 */
export function arrayOf(call: string, temporaries: Temporaries, given: unknown, peer?: NDArray): NDArray {
  if (isNDArray(given)) return given;
  const host = flatten(call, given);
  return temporaries.upload(call, host, dtypeOf(given) ?? integerTypeOf(host.items, peer) ?? holdingType(host.items));
}

/** If `peer` has 64-bit integers, such a dtype that holds all the items, and its own if that does. */
function integerTypeOf(items: ArrayLike<unknown>, peer: NDArray | undefined): DType | undefined {
  if (peer?.dtype !== 'int64' && peer?.dtype !== 'uint64') return undefined;
  const all = Array.from(items) as number[];
  if (!all.every((item) => typeof item === 'bigint' || Number.isInteger(item))) return undefined;
  return ([peer.dtype, 'int64', 'uint64'] as const).find((dtype) => {
    const [least, end] = rangeOf(dtype);
    return all.every((item) => item >= least && item < end);
  });
}

/** As `dtypeOfItems`, but `uint64` for bigints that `int64` cannot hold. */
function holdingType(items: ArrayLike<unknown>): DType {
  const dtype = dtypeOfItems(items);
  return dtype === 'int64' && Array.prototype.some.call(items, (item) => item >= 2n ** 63n) ? 'uint64' : dtype;
}

/** `x` itself if it is contiguous and has this dtype, and else a copy that is and has. */
export function dense(temporaries: Temporaries, x: NDArray, dtype = x.dtype): NDArray {
  return x.isContiguous && x.dtype === dtype ? x : temporaries.copy(x, dtype);
}

import { checkOptions, type DType } from '@cu/base';
import type { StreamOptions, WaitOptions } from '@cu/context';
import type { IndexMode } from '../../codegen/index-modes.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import type { IndexDType, Item } from '../../core/dtype.ts';
import type { NestedInput } from '../../core/host-items.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { replayedWithTemporaries } from '../../lazy/replay.ts';
import type { Indices } from './indices.ts';
import { put, putAlongAxis } from './put.ts';
import type { Combine } from './scatter.ts';
import { nonzero, select, withCount, withCountSync } from './selection.ts';
import { take, takeAlongAxis } from './take.ts';

/** What becomes of an index that is out of range. */
export interface IndexOptions extends StreamOptions {
  /** By default `'raise'`: an error at once for indices from the host, and at the next read for those on the device. */
  readonly mode?: IndexMode;
}

/** Which axis indices count along. */
export interface TakeOptions extends IndexOptions {
  readonly axis?: number;
}

/** Which axis indices count along, and what to do with the values. */
export interface PutOptions extends TakeOptions {
  /** Combines each element with all of its values, instead of storing the last. Every run gives the same bits. */
  readonly combine?: Combine;
}

/** The options of `nonzero`. */
export interface NonzeroOptions<P extends IndexDType = IndexDType> extends StreamOptions {
  /** `'int32'` gives indices that are read as plain numbers. */
  readonly dtype?: P;
}

/** The methods of an array that pick elements by index or by mask. Their results are copies. */
export interface Indexing<D extends DType> {
  /**
   * The slices at these indices along `axis`, or without one the elements, counted in C order.
   *
   * Indices are an array of any integer dtype, or whole numbers on the host: one, nested lists, or a typed array. Those
   * from the host are uploaded by each call, so put indices that you reuse in an array.
   *
   * | `mode` | a negative index | an index out of range |
   * |---|---|---|
   * | `'raise'`, the default | Counts from the end. | `CU_INDEX_OUT_OF_RANGE` |
   * | `'wrap'` | Counts from the end. | Wraps around. |
   * | `'clip'` | Is 0. | Is the nearer end. |
   *
   * A bad index from the host makes the call throw, before it does anything. An index on the device is checked by the
   * kernel, and the call does not wait for that. The error then belongs to the result, and to all that is computed from
   * it. Every read of those throws it (`data`, `toArray`, `item`, or whatever uses them), and no other read does. For
   * `put`, the error belongs to the target array, until that is overwritten.
   *
   * - The error follows operations, copies, each launch of a graph, and `share()`. It follows a kernel of yours to each
   *   argument that the kernel may store to, and stays there until an operation, a fill or a copy overwrites it.
   * - It does not follow `.pointer`, nor go to other ranks or processes, and it cannot stop a read of a pinned or
   *   managed buffer's `.array`. Those see zeros from `take`, and nothing stored by `put`.
   * - An error that no read throws becomes a warning with the same code, at the latest when the thread ends. A scope
   *   never computes a result that nothing uses, and so finds no error in it.
   */
  take(indices: Indices, options?: TakeOptions): NDArray<D>;
  /** For each line along `axis`, by default the last, its elements at that line of indices, as `argsort` gives them. */
  takeAlongAxis(indices: Indices, options?: TakeOptions): NDArray<D>;
  /**
   * Stores values where `take` would read. Of equal indices the last counts.
   *
   * `values` is an array, an item, or lists of items. They are converted to the dtype of `x`, and broadcast to the
   * shape that the read would give. Only `put` with neither `axis` nor `combine` takes values of any shape: in C order,
   * and repeated if there are fewer than indices.
   *
   * Indices and values may share memory with `x`: they are read as they were before the call. To store by a mask, use
   * `x.assign(values, { where })`.
   */
  put(indices: Indices, values: NDArray | NestedInput<Item>, options?: PutOptions): this;
  /** Stores values where `takeAlongAxis` would read. They broadcast to its shape. Of equal indices the last counts. */
  putAlongAxis(indices: Indices, values: NDArray | NestedInput<Item>, options?: PutOptions): this;
  /**
   * NumPy's `x[mask]`. The mask has the shape of the first axes, or of all. It waits, to learn the result's length.
   *
   * The result has one axis in place of the mask's, so a mask of shape `[rows]` picks whole rows. It cannot be captured
   * in a graph. The operands are taken as they are at the call, and may be changed or disposed before the promise
   * resolves. For that it keeps a temporary as large as the array while it waits, which `selectSync` does not.
   */
  select(mask: NDArray<'bool'>, options?: StreamOptions & WaitOptions): Promise<NDArray<D>>;
  /** As `select`, but blocks. */
  selectSync(mask: NDArray<'bool'>, options?: StreamOptions): NDArray<D>;
  /**
   * The indices of the elements that are not zero, in C order, as one array for each axis.
   *
   * NaN counts as not zero. It waits to learn the result's length, so it cannot be captured in a graph. The array may
   * be changed or disposed before the promise resolves.
   */
  nonzero<P extends IndexDType = 'int64'>(options?: NonzeroOptions<P> & WaitOptions): Promise<NDArray<P>[]>;
  /** As `nonzero`, but blocks. */
  nonzeroSync<P extends IndexDType = 'int64'>(options?: NonzeroOptions<P>): NDArray<P>[];
}

/** The implementation of `Indexing`. */
export const indexing = {
  take(this: NDArray, indices: unknown, options?: TakeOptions): NDArray {
    const call = 'array.take';
    checkOptions(call, options, ['axis', 'mode', 'stream']);
    return take(call, chooseStream(call, [this, indices], options), this, indices, options?.axis, options?.mode);
  },

  takeAlongAxis(this: NDArray, indices: unknown, options?: TakeOptions): NDArray {
    const call = 'array.takeAlongAxis';
    checkOptions(call, options, ['axis', 'mode', 'stream']);
    const { axis = -1, mode } = options ?? {};
    return takeAlongAxis(chooseStream(call, [this, indices], options), this, indices, axis, mode);
  },

  put(this: NDArray, indices: unknown, values: unknown, options?: PutOptions): NDArray {
    const call = 'array.put';
    checkOptions(call, options, ['axis', 'mode', 'combine', 'stream']);
    return replayedWithTemporaries(call, [this, indices, values], options, (temporaries) => {
      put(temporaries, this, indices, values, options);
      return this;
    });
  },

  putAlongAxis(this: NDArray, indices: unknown, values: unknown, options?: PutOptions): NDArray {
    const call = 'array.putAlongAxis';
    checkOptions(call, options, ['axis', 'mode', 'combine', 'stream']);
    return replayedWithTemporaries(call, [this, indices, values], options, (temporaries) => {
      putAlongAxis(temporaries, this, indices, values, options);
      return this;
    });
  },

  async select(this: NDArray, mask: unknown, options?: StreamOptions & WaitOptions): Promise<NDArray> {
    const call = 'array.select';
    checkOptions(call, options, ['stream', 'signal']);
    return withCount(call, [this, mask], options, (temporaries) => select(call, temporaries, this, mask, true));
  },

  selectSync(this: NDArray, mask: unknown, options?: StreamOptions): NDArray {
    const call = 'array.selectSync';
    checkOptions(call, options, ['stream']);
    return withCountSync(call, [this, mask], options, (temporaries) => select(call, temporaries, this, mask, false));
  },

  async nonzero(this: NDArray, options?: NonzeroOptions<IndexDType> & WaitOptions): Promise<NDArray[]> {
    const call = 'array.nonzero';
    checkOptions(call, options, ['dtype', 'stream', 'signal']);
    return withCount(call, [this], options, (temporaries) => nonzero(call, temporaries, this, options?.dtype));
  },

  nonzeroSync(this: NDArray, options?: NonzeroOptions<IndexDType>): NDArray[] {
    const call = 'array.nonzeroSync';
    checkOptions(call, options, ['dtype', 'stream']);
    return withCountSync(call, [this], options, (temporaries) => nonzero(call, temporaries, this, options?.dtype));
  },
};

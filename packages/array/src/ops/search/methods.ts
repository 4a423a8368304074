import { checkOptions, type DType, invalid } from '@cu/base';
import type { StreamOptions, WaitOptions } from '@cu/context';
import type { FloatType } from '@cu/kernel';
import { checkVector, flagOf } from '../../core/checks.ts';
import { type IndexDType, indexDTypeOf } from '../../core/dtype.ts';
import type { NestedInput } from '../../core/host-items.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { meanType, promote } from '../../core/promotion.ts';
import { replayedWithTemporaries } from '../../lazy/replay.ts';
import type { Indices } from '../indexing/indices.ts';
import { withCount, withCountSync } from '../indexing/selection.ts';
import { take } from '../indexing/take.ts';
import { interp, isIn, type Side, searchSorted } from './look-up.ts';
import { arrayOf, type Values } from './operands.ts';
import { unique } from './unique.ts';

/** The options of `searchSorted`. */
export interface SearchOptions<I extends IndexDType = IndexDType> extends StreamOptions {
  /** Whether a value goes before the elements that equal it, as by default, or after them. */
  readonly side?: Side;
  /** The indices that sort the array, if it is not sorted. */
  readonly sorter?: Indices;
  /** The type of the result, by default `int64`. */
  readonly dtype?: I;
}

/** The options of `isIn`. */
export interface IsInOptions extends StreamOptions {
  /** Whether to ask if each element is not among the values. */
  readonly invert?: boolean;
}

/** What `interp` gives outside its points. */
export interface InterpOptions extends StreamOptions {
  /** Below the first, by default `fp[0]`. */
  readonly left?: number;
  /** Above the last, by default the last of `fp`. */
  readonly right?: number;
}

/** What `unique` gives besides the values. */
export interface UniqueOptions extends StreamOptions {
  /** How often each value occurs. */
  readonly counts?: boolean;
  /** For each element, the index of its value. It has the array's shape. */
  readonly inverse?: boolean;
  /** Where each value first occurs, counted in C order. */
  readonly index?: boolean;
  /** Whether all NaNs are one value, as by default. */
  readonly equalNaN?: boolean;
  /** The type of those three, by default `int64`. */
  readonly dtype?: IndexDType;
}

type Extra = 'counts' | 'inverse' | 'index';
type IndicesFor<O> = NDArray<O extends { readonly dtype?: infer I extends IndexDType } ? I : 'int64'>;

/** The distinct values of an array, and what the options `O` ask for. */
export type Unique<D extends DType, O = unknown> = { values: NDArray<D> } & {
  -readonly [K in keyof O & Extra]: O[K] extends true ? IndicesFor<O> : IndicesFor<O> | undefined;
};

type Points<F extends DType> = NDArray<NoInfer<F>> | NestedInput<number>;

/** The methods that find values among others. They compare as `sort` does, in the dtype that holds both. */
export interface Searching<D extends DType> {
  /**
   * Where each of `values` would go in this sorted array of one axis, to keep it sorted.
   *
   * It compares in the dtype that holds both arrays, and numbers from the host count as `float64`. But it compares
   * integers exactly, whatever their types, and so does `isIn`. That the array is sorted is not checked, as in NumPy.
   */
  searchSorted<I extends IndexDType = 'int64'>(values: Values, options?: SearchOptions<I>): NDArray<I>;
  /** Whether each element equals one of `values`, which may have any shape. A NaN equals nothing. */
  isIn(values: Values, options?: IsInOptions): NDArray<'bool'>;
  /**
   * At each element, the piecewise linear function through the points (`xp`, `fp`). `xp` must ascend.
   *
   * That `xp` ascends is not checked. It takes real numbers, and has no `period`. It computes in `float64`. Its result
   * has the dtype that holds its array operands, with integers counted as `float64`.
   */
  interp<F extends FloatType>(this: NDArray<F>, xp: Points<F>, fp: Points<F>, options?: InterpOptions): NDArray<F>;
  interp(xp: Values, fp: Values, options?: InterpOptions): NDArray<FloatType>;
  /**
   * The distinct elements in ascending order, as `{ values }`. It waits, to learn how many they are.
   *
   * It sorts a copy, and cannot be captured in a graph. The array may be changed or disposed before the promise
   * resolves. There is no `axis`: whole rows cannot be compared. For the array API standard's functions, pass
   * `equalNaN: false`.
   */
  unique<const O extends UniqueOptions & WaitOptions = object>(options?: O): Promise<Unique<D, O>>;
  /** As `unique`, but blocks. */
  uniqueSync<const O extends UniqueOptions = object>(options?: O): Unique<D, O>;
}

const uniqueKeys = ['counts', 'inverse', 'index', 'equalNaN', 'dtype', 'stream'];

/** The implementation of `Searching`. */
export const searching = {
  searchSorted(this: NDArray, values: unknown, options?: SearchOptions): NDArray {
    const call = 'array.searchSorted';
    checkOptions(call, options, ['side', 'sorter', 'dtype', 'stream']);
    const { side = 'left', sorter } = options ?? {};
    return replayedWithTemporaries(call, [this, values], options, (temporaries) => {
      if (side !== 'left' && side !== 'right') throw invalid(call, `'left' or 'right' for "side"`, side);
      checkVector(call, 'the sorted array', this);
      const dtype = indexDTypeOf(call, this.size + 1, options?.dtype);
      const sorted = sorter === undefined ? this : temporaries.add(take(call, temporaries.stream, this, sorter));
      checkVector(call, '"sorter"', sorted, this.size);
      return searchSorted(temporaries, sorted, arrayOf(call, temporaries, values, this), side, dtype);
    });
  },

  isIn(this: NDArray, values: unknown, options?: IsInOptions): NDArray {
    const call = 'array.isIn';
    checkOptions(call, options, ['invert', 'stream']);
    const invert = flagOf(call, 'invert', options?.invert);
    return replayedWithTemporaries(call, [this, values], options, (temporaries) =>
      isIn(temporaries, this, arrayOf(call, temporaries, values, this), invert),
    );
  },

  interp(this: NDArray, xp: unknown, fp: unknown, options?: InterpOptions): NDArray {
    const call = 'array.interp';
    checkOptions(call, options, ['left', 'right', 'stream']);
    return replayedWithTemporaries(call, [this, xp, fp], options, (temporaries) => {
      const dtype = promote(...[this, xp, fp].filter(isNDArray).map((x) => meanType(x.dtype)));
      const [across, up] = [arrayOf(call, temporaries, xp), arrayOf(call, temporaries, fp)];
      return interp(temporaries, this, across, up, dtype, options ?? {});
    });
  },

  async unique(this: NDArray, options?: UniqueOptions & WaitOptions): Promise<object> {
    const call = 'array.unique';
    checkOptions(call, options, [...uniqueKeys, 'signal']);
    return withCount(call, [this], options, (temporaries) => unique(call, temporaries, this, options));
  },

  uniqueSync(this: NDArray, options?: UniqueOptions): object {
    const call = 'array.uniqueSync';
    checkOptions(call, options, uniqueKeys);
    return withCountSync(call, [this], options, (temporaries) => unique(call, temporaries, this, options));
  },
};

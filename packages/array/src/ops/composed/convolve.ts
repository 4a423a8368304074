import { cudaError, type DType, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { checkArray, checkNotEmpty } from '../../core/checks.ts';
import { type Shape, shapeOf, showShape, sizeOf } from '../../core/layout.ts';
import { allocate, type NDArray } from '../../core/ndarray.ts';
import { promote } from '../../core/promotion.ts';
import { computeAll } from '../../lazy/perform.ts';
import { checkAxisCount, compose } from './compose.ts';
import { launchConvolution } from './convolve-kernel.ts';
import type { OfTwo } from './totals.ts';

/**
 * How much of a convolution is wanted.
 *
 * The axes before the convolved ones are a batch, which shares the filter.
 *
 * | `mode` | keeps | length, for an axis of n and a filter of k |
 * |---|---|---|
 * | `'full'`, the default | Wherever the two overlap | n + k - 1 |
 * | `'same'` | The middle of that | n; for `convolve`, the greater of n and k |
 * | `'valid'` | Where one covers the other | The difference of n and k, plus 1 |
 *
 * The dtype is that of `x.mul(filter)`. Integers wrap, and halves are summed in `float32` and rounded once. A call
 * gives the same bits on every run.
 *
 * Each result is a direct sum, so the work is the size of the result times that of the filter. For a filter of
 * thousands of elements, multiply Fourier transforms instead.
 *
 * For a correlation, pass `filter.flip().conj()`.
 */
export interface ConvolveOptions extends StreamOptions {
  /** Which part of the convolution is kept, by default `'full'`. */
  readonly mode?: 'full' | 'same' | 'valid';
}

/** Convolutions by direct sums, in the dtype that the two arrays promote to. The axes before those convolved are a batch. */
export interface Convolutions<D extends DType> {
  /** NumPy's `convolve` of the last axis with a filter of one axis. `'same'` has the length of the longer. */
  readonly convolve: OfTwo<D, ConvolveOptions>;
  /** SciPy's `convolve2d` of the last two axes with a filter of two, with zeros outside. `'same'` has the shape of this. */
  readonly convolve2d: OfTwo<D, ConvolveOptions>;
}

type Mode = NonNullable<ConvolveOptions['mode']>;

/** The part of the full convolution that a mode keeps, along an axis. */
function partOf(mode: Mode, length: number, taps: number): { start: number; length: number } {
  if (mode === 'full') return { start: 0, length: length + taps - 1 };
  if (mode === 'same') return { start: Math.floor((taps - 1) / 2), length };
  return { start: Math.min(length, taps) - 1, length: Math.abs(length - taps) + 1 };
}

function checkShapes(call: string, x: NDArray, filter: NDArray, rank: number, mode: Mode): void {
  checkAxisCount(call, x, rank);
  if (filter.ndim !== rank) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} needs a filter of ${rank === 1 ? '1 axis' : '2 axes'}, and was given the shape ${showShape(filter.shape)}.`,
      'convolve() takes a filter of one axis, and convolve2d() of two.',
    );
  }
  for (const each of [x, filter]) checkNotEmpty(call, each.shape, [...each.shape.keys()].slice(-rank));
  const excesses = x.shape.slice(-rank).map((length, axis) => length - (filter.shape[axis] as number));
  if (mode !== 'valid' || Math.min(...excesses) >= 0 || Math.max(...excesses) <= 0) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} has no 'valid' part for the shapes ${showShape(x.shape)} and ${showShape(filter.shape)}.`,
    'One must be at least as long as the other along both axes.',
  );
}

/** A shape with the two axes that the kernel convolves. */
const asMatrix = (shape: Shape): Shape => [1, ...shape].slice(-2);

function convolve(call: string, rank: 1 | 2, given: NDArray, taps: NDArray, options?: ConvolveOptions): NDArray {
  checkArray(call, taps);
  return compose(call, [given, taps], options, ['mode'], (stream) => {
    const { mode = 'full' } = options ?? {};
    if (!['full', 'same', 'valid'].includes(mode)) throw invalid(call, `'full', 'same' or 'valid' for "mode"`, mode);
    checkShapes(call, given, taps, rank, mode);
    const [batch, lengths] = [given.shape.slice(0, -rank), given.shape.slice(-rank)];
    const parts = lengths.map((length, axis) => {
      const count = taps.shape[axis] as number;
      return rank === 1 && count > length ? partOf(mode, count, length) : partOf(mode, length, count);
    });
    const kept = parts.map(({ length }) => length);
    const result = allocate(stream, shapeOf(call, [...batch, ...kept]), promote(given.dtype, taps.dtype));
    if (result.size === 0) return result;

    // The work grows with the filter's size, and two vectors may change places.
    const [x, filter] = given.ndim === 1 && taps.size > given.size ? [taps, given] : [given, taps];
    const images = x.reshape([sizeOf(batch), ...asMatrix(x.shape.slice(-rank))]);
    const weights = filter.flip().reshape(asMatrix(filter.shape));
    computeAll([images, weights]);
    launchConvolution(stream, {
      images,
      weights,
      result: result.reshape([sizeOf(batch), ...asMatrix(kept)]),
      starts: [0, ...parts.map(({ start }) => start)].slice(-2),
      rank,
    });
    return result;
  });
}

/** The implementation of `Convolutions`. */
export const convolutions = {
  convolve(this: NDArray, filter: NDArray, options?: ConvolveOptions): NDArray {
    return convolve('array.convolve', 1, this, filter, options);
  },

  convolve2d(this: NDArray, filter: NDArray, options?: ConvolveOptions): NDArray {
    return convolve('array.convolve2d', 2, this, filter, options);
  },
};

// What `choice` and `permutation` pick from: the numbers below a length, or the slices of an array.

import { cudaError, invalid } from '@cu/base';
import { checkReal, checkVector, flagOf } from '../../core/checks.ts';
import type { CreateOptions } from '../../core/choose-stream.ts';
import { type IndexDType, indexDTypeOf } from '../../core/dtype.ts';
import { axisOf, type Shape, shapeOf } from '../../core/layout.ts';
import { isNDArray, type NDArray, produce } from '../../core/ndarray.ts';
import { take } from '../indexing/take.ts';
import { arrayOf, type Values } from '../search/operands.ts';
import { choose } from './choice.ts';
import type { Drawing } from './drawing.ts';

/** What is permuted. */
export interface PermutationOptions<I extends IndexDType = IndexDType> extends CreateOptions {
  /** For an array: the axis of its slices, by default the first. */
  readonly axis?: number;
  /** For a length: the type of the numbers, by default `int64`. */
  readonly dtype?: I;
}

/** What is chosen, and how. */
export interface ChoiceOptions<I extends IndexDType = IndexDType> extends PermutationOptions<I> {
  /** Whether one can be chosen again, as by default. */
  readonly replace?: boolean;
  /**
   * How likely each is, in proportion to the others. By default all are equal.
   *
   * Weights must be finite and not negative, and enough of them above 0. The device checks that, so each read of the
   * result throws the error.
   */
  readonly weights?: Values;
}

/** Picks as many as fill `shape`, by default as many as there are. */
export function pickFrom(drawing: Drawing, from: unknown, shape: Shape | undefined, options: ChoiceOptions): NDArray {
  const { call, temporaries } = drawing;
  if (!isNDArray(from)) {
    if (Number.isSafeInteger(from) && (from as number) >= 0)
      return pickIndices(drawing, from as number, shape, options);
    throw invalid(call, 'a length or an NDArray', from, 'Make an array of a list with cu.array(values).');
  }
  const axis = axisOf(call, options.axis ?? 0, from.ndim);
  using indices = pickIndices(drawing, from.shape[axis] as number, shape, options);
  return take(call, temporaries.stream, from, indices, axis, 'clip');
}

function pickIndices(drawing: Drawing, length: number, shape: Shape | undefined, options: ChoiceOptions): NDArray {
  const { call, temporaries } = drawing;
  const replace = flagOf(call, 'replace', options.replace, true);
  const dtype = indexDTypeOf(call, length, options.dtype);
  const weights = options.weights === undefined ? undefined : arrayOf(call, temporaries, options.weights);
  if (weights) {
    checkReal(call, weights);
    checkVector(call, '"weights"', weights, length);
  }
  return produce(temporaries.stream, shape ?? shapeOf(call, length), dtype, (result) => {
    if (result.size === 0) return;
    if (length === 0 || (!replace && result.size > length)) {
      const remedy = length === 0 ? [] : ['Choose fewer, or leave out "replace: false".'];
      throw cudaError('CU_INVALID_ARGUMENT', `${call} cannot choose ${result.size} of ${length}.`, ...remedy);
    }
    choose(drawing, result, length, replace, weights);
  });
}

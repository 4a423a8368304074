// From what a user asks for to what is computed, by NumPy's rules.

import type { DType, NDArray } from '@cu/array';
import { listedAxes, type Shape, shapeOf, showShape, sizeOf } from '@cu/array/internal';
import { cudaError, dtypes, invalid } from '@cu/base';
import { type ComplexDType, halved, type Kind } from './stage.ts';

/** Which direction of a transform is divided by its count of points. With `ortho`, both are, by the square root. */
export type Norm = 'backward' | 'ortho' | 'forward';

/** The options that say which transform is meant. */
export interface ProblemOptions {
  /** The axis to transform, or a list of them. A real transform halves the last of the list. By default, the last axis. */
  readonly axis?: number | readonly number[];
  /**
   * The length of the signal along each, to which the input is cut or padded with zeros. In a list, -1 is the input's length.
   * A list without `axis` is for the last axes.
   */
  readonly n?: number | readonly number[];
  /** By default `backward`: only the inverse is scaled. */
  readonly norm?: Norm;
}

/** A transform, checked. */
export interface Problem {
  readonly kind: Kind;
  readonly dtype: ComplexDType;
  /** Ascending, except that the one which a real transform halves is last. */
  readonly axes: readonly number[];
  /** The shapes of the signal and of its spectrum, once the input has been cut or padded. */
  readonly signal: Shape;
  readonly spectrum: Shape;
  readonly scale: number;
}

const singles = ['float16', 'bfloat16', 'float32', 'complex64'] as const satisfies DType[];

/** The dtypes that are transformed in single precision. */
export type Single = (typeof singles)[number];

const norms: readonly Norm[] = ['backward', 'ortho', 'forward'];

/** Checks a call. */
export function problemOf(kind: Kind, x: NDArray, { axis, n, norm = 'backward' }: ProblemOptions = {}): Problem {
  if (!norms.includes(norm)) throw invalid(kind, `'backward', 'ortho' or 'forward' for "norm"`, norm);
  if (kind === 'rfft' && dtypes[x.dtype].kind === 'complex') {
    throw cudaError('CU_WRONG_DTYPE', `rfft needs a real array, and was given ${x.dtype}.`, 'Use fft, or x.real().');
  }
  const isReal = kind === 'rfft' || kind === 'irfft';
  const given = n === undefined ? undefined : listOf(n);
  const listed = axis === undefined ? (given ?? [0]).map((_, index, all) => index - all.length) : listOf(axis);
  const axes = listedAxes(kind, listed, x.ndim);
  const ascending = axes.toSorted((a, b) => a - b);
  if (isReal && listed.length === 0) throw invalid(kind, 'at least one axis', axis ?? n);
  if (given && given.length !== listed.length) {
    throw invalid(kind, `a length in "n" for each of the axes ${showShape(listed)}`, n);
  }

  const realAxis = isReal ? axes.at(-1) : undefined;
  const signal = [...x.shape];
  for (const [index, each] of axes.entries()) {
    const own = x.shape[each] as number;
    let length = kind === 'irfft' && each === realAxis ? 2 * (own - 1) : own;
    if (given) length = Array.isArray(n) && given[index] === -1 ? own : (given[index] as number);
    if (!Number.isInteger(length) || length < 1) {
      if (given) throw invalid(kind, 'whole numbers from 1 up for "n"', n);
      throw cudaError(
        'CU_INVALID_ARGUMENT',
        `${kind} has no points to transform along axis ${each} of the shape ${showShape(x.shape)}.`,
        'Give the length of the signal, as { n }.',
      );
    }
    signal[each] = length;
  }

  const points = sizeOf(axes.map((each) => signal[each] as number));
  const dividing = kind === 'fft' || kind === 'rfft' ? 'forward' : 'backward';
  return {
    kind,
    dtype: singles.includes(x.dtype as Single) ? 'complex64' : 'complex128',
    axes: realAxis === undefined ? ascending : [...ascending.filter((each) => each !== realAxis), realAxis],
    signal: shapeOf(kind, signal),
    spectrum: signal.map((length, each) => (each === realAxis ? halved(length) : length)),
    scale: 1 / (norm === 'ortho' ? Math.sqrt(points) : norm === dividing ? points : 1),
  };
}

function listOf(value: number | readonly number[]): number[] {
  return Array.isArray(value) ? Array.from(value) : [value as number];
}

import type { NDArray } from '@cu/array';
import { axesOf, flagOf, pick, sizeOf } from '@cu/array/internal';
import { invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { compose } from '../compose.ts';
import { checkMatrices } from '../matrices.ts';
import type { RealValued } from '../signatures.ts';
import { singularValuesOf } from '../solvers/factorizations.ts';

/** The options of `vectorNorm`. */
export interface VectorNormOptions extends StreamOptions {
  /** The axes whose elements make one vector. By default it is all. */
  readonly axis?: number | readonly number[];
  /** Whether those axes stay, with length 1. */
  readonly keepDims?: boolean;
  /** Any number, by default 2. */
  readonly ord?: number;
}

/** The options of `matrixNorm`. */
export interface MatrixNormOptions extends StreamOptions {
  /** Whether the last two axes stay, with length 1. */
  readonly keepDims?: boolean;
  /** `'fro'`, which is the default, `'nuc'`, or 1, 2 or `Infinity` with either sign. */
  readonly ord?: number | 'fro' | 'nuc';
}

/** The norms that come from singular values, each as a norm of the vector of those. */
const ofSingularValues = new Map<unknown, number>([
  ['nuc', 1],
  [2, Number.POSITIVE_INFINITY],
  [-2, Number.NEGATIVE_INFINITY],
]);
const ofElements: readonly unknown[] = ['fro', 1, -1, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];

/** The norm of the elements along some axes, taken as one vector however many axes they are. @function */
export const vectorNorm = ((x: NDArray, options?: VectorNormOptions) => {
  const call = 'vectorNorm';
  return compose(call, [x], [], options, ['axis', 'keepDims', 'ord'], () => {
    const { axis, ord = 2 } = options ?? {};
    if (typeof ord !== 'number' || Number.isNaN(ord)) throw invalid(call, 'a number for "ord"', ord);
    const keepDims = flagOf(call, 'keepDims', options?.keepDims);
    const axes = axesOf(call, axis, x.ndim);
    if (ord === 2 && axes.length > 0) return x.norm({ axis: axes, keepDims });
    const others = [...x.shape.keys()].filter((each) => !axes.includes(each));
    const vectors = x.transpose([...others, ...axes]).reshape([...pick(x.shape, others), sizeOf(pick(x.shape, axes))]);
    const norms = vectors.norm({ axis: -1, ord });
    return keepDims ? norms.expandDims(axes) : norms;
  });
}) as RealValued<VectorNormOptions>;

/** The norm of each matrix. @function */
export const matrixNorm = ((a: NDArray, options?: MatrixNormOptions) => {
  const call = 'matrixNorm';
  return compose(call, [a], [], options, ['keepDims', 'ord'], () => {
    checkMatrices(call, a);
    const { ord = 'fro' } = options ?? {};
    const keepDims = flagOf(call, 'keepDims', options?.keepDims);
    if (ord !== 'nuc' && ofElements.includes(ord)) return a.norm({ axis: [-2, -1], keepDims, ord });
    const ofValues = ofSingularValues.get(ord);
    if (ofValues === undefined)
      throw invalid(call, `'fro', 'nuc', or 1, 2 or Infinity with either sign, for "ord"`, ord);
    const norms = singularValuesOf(call, a).norm({ axis: -1, ord: ofValues });
    return keepDims ? norms.expandDims([-2, -1]) : norms;
  });
}) as RealValued<MatrixNormOptions>;

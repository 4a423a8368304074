// The checks of a call of `attention`, its sizes, and what a plan for it is.

import type { DType, NDArray, Shape } from '@cu/array';
import {
  broadcastShapes,
  canBroadcast,
  promote,
  shapeOf,
  showShape,
  sizeOf,
  type Temporaries,
} from '@cu/array/internal';
import { cudaError, dtypes } from '@cu/base';
import { maxTiledLength } from '@cu/kernel/internal';
import type { Target } from '../target.ts';
import { maxWidth } from './tiling.ts';

/** The arrays of a call. */
export interface Operands {
  readonly q: NDArray;
  readonly k: NDArray;
  readonly v: NDArray;
  readonly mask: NDArray | undefined;
  readonly lengths: NDArray | undefined;
}

/** A call, checked. */
export interface Problem {
  readonly dtype: DType;
  /** Of the result. */
  readonly shape: Shape;
  /** The axes before the heads. */
  readonly batch: Shape;
  readonly heads: number;
  readonly keyHeads: number;
  readonly queries: number;
  readonly keys: number;
  readonly keyWidth: number;
  readonly valueWidth: number;
}

/** What a plan depends on, besides the layouts of the arrays. */
export interface Settings {
  readonly isCausal: boolean;
  /** Whether the scale is positive, and stays a normal float32 when it is taken to base 2. */
  readonly isScaleOrdinary: boolean;
  readonly hasKeyLength: boolean;
  readonly target: Target;
}

/** Enqueues attention to the first `keyCount` keys, or to as many as `lengths` says. */
export type Plan = (
  temporaries: Temporaries,
  operands: Operands,
  result: NDArray,
  scale: number,
  keyCount: number,
) => void;

export const call = 'attention';

export function problemOf({ q, k, v, mask, lengths }: Operands): Problem {
  const refuse = (reason: string) =>
    cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot use queries of the shape ${showShape(q.shape)}, keys of ${showShape(k.shape)} and values of ${showShape(v.shape)}.`,
      reason,
    );
  if ([q, k, v].some(({ ndim }) => ndim < 2))
    throw refuse('Each needs the axes [..., heads, length, width], or the last two.');
  type Tail = [heads: number, length: number, width: number];
  const [[heads, queries, queryWidth], [keyHeads, keys, keyWidth], [valueHeads, values, valueWidth]] = [q, k, v].map(
    ({ shape }) => [1, ...shape].slice(-3),
  ) as [Tail, Tail, Tail];
  if (queryWidth !== keyWidth) throw refuse('A query and a key need the same width, which is the last axis.');
  if (keys !== values || keyHeads !== valueHeads) throw refuse('Keys and values need the same heads and length.');
  if (heads > 0 && heads % keyHeads !== 0) {
    throw refuse(
      `The axes are [..., heads, length, width], and ${heads} heads of queries cannot share ${keyHeads} of keys evenly.`,
    );
  }
  const batch = broadcastShapes(
    `${call}, for the axes before its heads,`,
    [q, k, v].map(({ shape }) => shape.slice(0, -3)),
  );
  const rank = Math.max(q.ndim, k.ndim, v.ndim);
  const shape = shapeOf(call, [...batch, heads, queries, valueWidth].slice(-rank));
  if (Math.max(keyWidth, valueWidth) > maxWidth) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} takes heads up to ${maxWidth} wide, and was given ${Math.max(keyWidth, valueWidth)}.`,
      'For wider ones, use matmul and softmax.',
    );
  }
  if (Math.max(keys, sizeOf(shape.slice(0, -1))) > maxTiledLength) {
    throw cudaError('CU_INVALID_ARGUMENT', `${call} takes at most ${maxTiledLength} keys, and as many queries in all.`);
  }

  const dtype = [k, v].reduce((sofar, x) => promote(sofar, x.dtype), q.dtype);
  for (const x of [q, k, v]) checkKind(x, 'queries, keys and values of floats', ['float']);
  if (mask) {
    checkKind(mask, 'a mask of bool, or of floats to add to the scores', ['bool', 'float']);
    checkBroadcast(mask, 'a mask', shape.with(-1, keys), 'the scores');
  }
  if (lengths) {
    checkKind(lengths, 'integers for "keyLength"', ['int', 'uint']);
    checkBroadcast(lengths, 'a "keyLength"', batch, 'the axes before the heads');
  }
  return { dtype, shape, batch, heads, keyHeads, queries, keys, keyWidth, valueWidth };
}

function checkKind({ dtype }: NDArray, wanted: string, kinds: readonly string[]): void {
  if (kinds.includes(dtypes[dtype].kind)) return;
  throw cudaError('CU_WRONG_DTYPE', `${call} needs ${wanted}, and was given ${dtype}.`, 'Convert it with astype().');
}

function checkBroadcast(x: NDArray, what: string, shape: Shape, whose: string): void {
  if (x.size === 1 || canBroadcast(x.shape, shape)) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} cannot broadcast ${what} of the shape ${showShape(x.shape)} to ${showShape(shape)}, that of ${whose}.`,
  );
}

// Elements by index.

import { BoundedCache, cudaError } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import type { IndexMode } from '../../codegen/index-modes.ts';
import { axisOf, broadcastStrides, Form, mixHash, type Shape, shapeOf, showShape } from '../../core/layout.ts';
import { allocate, type NDArray, viewIn } from '../../core/ndarray.ts';
import { perform } from '../../lazy/perform.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { IndexList } from './indices.ts';

/** How each element of a result finds its index, and its place in the source. */
interface Route {
  readonly shape: Shape;
  readonly indexStrides: readonly number[];
  readonly sourceStrides: readonly number[];
  /** The axes of the source that an index counts through, in C order. */
  readonly indexed: readonly [start: number, end: number];
}

/** The operands of a gather, and what they were made from. */
interface Operands {
  readonly from: { readonly x: Form; readonly indices: Form; readonly variant: number };
  readonly source: Form;
  readonly spread: Form;
}

/** By a hash of what they were made from. Making them takes longer than a small gather's launch. */
const operands = new BoundedCache<number, Operands>(256);

/** NumPy's `take`. */
export function take(stream: StreamState, x: NDArray, given: unknown, axis?: number, mode?: IndexMode): NDArray {
  const call = 'array.take';
  // NumPy lets an array of no axes count as having one.
  const start = axis === undefined ? 0 : axisOf(call, axis, x.ndim || 1);
  const isFlat = axis === undefined || x.ndim === 0;
  const end = isFlat ? x.ndim : start + 1;
  using temporaries = new Temporaries(stream);
  const indices = new IndexList(call, temporaries, given, isFlat ? x.size : (x.shape[start] as number), mode);
  return gather(stream, x, indices, isFlat ? -1 : 2 * start, () => {
    const { shape: indexShape, strides: indexStrides } = indices.array;
    const replaced = (all: Shape, middle: Shape): number[] => all.toSpliced(start, end - start, ...middle);
    const still = (axes: Shape): number[] => axes.map(() => 0);
    return {
      shape: shapeOf(call, replaced(x.shape, indexShape)),
      indexStrides: replaced(still(x.shape), indexStrides),
      sourceStrides: replaced(x.strides, still(indexShape)),
      indexed: [start, end],
    };
  });
}

/** NumPy's `take_along_axis`. */
export function takeAlongAxis(
  stream: StreamState,
  x: NDArray,
  given: unknown,
  wanted: number,
  mode?: IndexMode,
): NDArray {
  const call = 'array.takeAlongAxis';
  const axis = axisOf(call, wanted, x.ndim);
  using temporaries = new Temporaries(stream);
  const indices = new IndexList(call, temporaries, given, x.shape[axis] as number, mode);
  return gather(stream, x, indices, 2 * axis + 1, () => routeAlong(call, x, indices.array, axis));
}

function routeAlong(call: string, x: NDArray, indices: NDArray, axis: number): Route {
  const fits = (length: number, each: number): boolean =>
    each === axis || length === 1 || [1, length].includes(x.shape[each] as number);
  if (indices.ndim !== x.ndim || !indices.shape.every(fits)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot use indices of shape ${showShape(indices.shape)} along axis ${axis} of the shape ${showShape(x.shape)}.`,
      'They need as many axes as the array, and the others must broadcast with it.',
    );
  }
  const lengths = indices.shape.map((length, each) =>
    each === axis || length !== 1 ? length : (x.shape[each] as number),
  );
  const shape = shapeOf(call, lengths);
  return {
    shape,
    indexStrides: broadcastStrides(indices, shape),
    sourceStrides: broadcastStrides(x, shape).with(axis, 0),
    indexed: [axis, axis + 1],
  };
}

/** `variant` tells apart the routes that the same two layouts can have. */
function gather(stream: StreamState, x: NDArray, indices: IndexList, variant: number, routeOf: () => Route): NDArray {
  const from = { x: x.form, indices: indices.array.form, variant };
  const hash = mixHash(mixHash(from.x.hash, from.indices.hash), variant);
  let forms = operands.get(hash);
  if (
    forms?.from.variant !== variant ||
    !forms.from.x.isSameView(from.x) ||
    !forms.from.indices.isSameView(from.indices)
  )
    forms = operands.set(hash, operandsOf(from, routeOf()));
  const { shape, size } = forms.spread;
  if (size === 0) return allocate(stream, shape, x.dtype);
  const op = indices.gatherOf(x.dtype);
  using source = viewIn(x, forms.source);
  using spread = viewIn(indices.array, forms.spread);
  return perform(stream, { op, shape, axes: 0, operands: [source, spread], scalars: [] }, shape)[0] as NDArray;
}

function operandsOf(from: Operands['from'], { shape, indexStrides, sourceStrides, indexed }: Route): Operands {
  const { x, indices } = from;
  const source = {
    shape: [...shape, ...x.shape.slice(...indexed)],
    strides: [...sourceStrides, ...x.strides.slice(...indexed)],
    offset: x.offset,
  };
  const spread = { shape, strides: indexStrides, offset: indices.offset };
  return { from, source: new Form(source, x.dtype), spread: new Form(spread, indices.dtype) };
}

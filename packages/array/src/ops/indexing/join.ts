// One array of several.

import { checkOptions, cudaError, type DType, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import { conversion } from '../../codegen/formula.ts';
import { checkNoExtra } from '../../core/arguments.ts';
import { checkArray } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { axisOf, type Layout, type Shape, sameShape, shapeOf, showShape } from '../../core/layout.ts';
import { type NDArray, produce, viewOf } from '../../core/ndarray.ts';
import { type Promoted, promote } from '../../core/promotion.ts';
import { launchFormula } from '../../schedule/map.ts';
import { joinMany } from './join-many.ts';

/** Where arrays are joined. */
export interface JoinOptions extends StreamOptions {
  /** By default the first. */
  readonly axis?: number;
}

type Pair<A extends DType, B extends DType> = readonly [NDArray<A>, NDArray<B>];
type Joined<A extends NDArray> = NDArray<Promoted<A['dtype'], A['dtype']>>;

/** The arrays one after another along an axis, in the dtype that holds them all. Their other axes must be equal. */
export function concatenate<A extends DType, B extends DType>(
  arrays: Pair<A, B>,
  options?: JoinOptions,
): NDArray<Promoted<A, B>>;
export function concatenate<A extends NDArray>(arrays: readonly A[], options?: JoinOptions): Joined<A>;
export function concatenate(arrays: readonly NDArray[], options?: JoinOptions, ...extra: []): NDArray {
  const call = 'cu.concatenate';
  checkNoExtra(call, extra);
  const { stream, first, wanted } = begin(call, arrays, options);
  const axis = axisOf(call, wanted, first.ndim);
  checkShapes(call, arrays, `Only axis ${axis} may differ.`, (shape) =>
    shape.map((length, each) => (each === axis ? 0 : length)),
  );
  const length = arrays.reduce((sum, { shape }) => sum + (shape[axis] as number), 0);
  let start = 0;
  return join(call, stream, arrays, first.shape.with(axis, length), ({ strides }, { shape }) => {
    const offset = start * (strides[axis] as number);
    start += shape[axis] as number;
    return { shape, strides, offset };
  });
}

/** Arrays of one shape along a new axis, in the dtype that holds them all. */
export function stack<A extends DType, B extends DType>(
  arrays: Pair<A, B>,
  options?: JoinOptions,
): NDArray<Promoted<A, B>>;
export function stack<A extends NDArray>(arrays: readonly A[], options?: JoinOptions): Joined<A>;
export function stack(arrays: readonly NDArray[], options?: JoinOptions, ...extra: []): NDArray {
  const call = 'cu.stack';
  checkNoExtra(call, extra);
  const { stream, first, wanted } = begin(call, arrays, options);
  const axis = axisOf(call, wanted, first.ndim + 1);
  checkShapes(call, arrays, 'They must be equal.', (shape) => shape);
  return join(call, stream, arrays, first.shape.toSpliced(axis, 0, arrays.length), ({ strides }, { shape }, index) => ({
    shape,
    strides: strides.toSpliced(axis, 1),
    offset: index * (strides[axis] as number),
  }));
}

function begin(call: string, arrays: readonly NDArray[], options?: JoinOptions) {
  if (!Array.isArray(arrays) || arrays.length === 0) throw invalid(call, 'a list of one or more arrays', arrays);
  for (const x of arrays) checkArray(call, x);
  checkOptions(call, options, ['axis', 'stream']);
  const { axis: wanted = 0 } = options ?? {};
  return { stream: chooseStream(call, arrays, options), first: arrays[0] as NDArray, wanted };
}

/** Throws unless what `comparable` keeps of each shape is the same. */
function checkShapes(
  call: string,
  arrays: readonly NDArray[],
  rule: string,
  comparable: (shape: Shape) => Shape,
): void {
  const shapes = arrays.map(({ shape }) => shape);
  const first = shapes[0] as Shape;
  const odd = shapes.findIndex((shape) => !sameShape(comparable(shape), comparable(first)));
  if (odd < 0) return;
  const problem = `${call} cannot join the shapes ${showShape(first)} and ${showShape(shapes[odd] as Shape)} (arrays 0 and ${odd}).`;
  throw cudaError('CU_SHAPE_MISMATCH', problem, rule);
}

function join(
  call: string,
  stream: StreamState,
  arrays: readonly NDArray[],
  shape: Shape,
  slotOf: (result: Layout, x: NDArray, index: number) => Layout,
): NDArray {
  const dtype = promote(...new Set(arrays.map((x) => x.dtype)));
  return produce(stream, shapeOf(call, shape), dtype, (result) => {
    if (arrays.length > 8) return joinMany(call, stream, result, arrays, slotOf);
    for (const [index, x] of arrays.entries()) {
      using slot = viewOf(result, slotOf(result, x, index));
      launchFormula(call, stream, conversion([x.dtype], [dtype]), [slot], [x]);
    }
  });
}

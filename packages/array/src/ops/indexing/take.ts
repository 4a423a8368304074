// Elements by index.

import { cudaError } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { select } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing, needsWide } from '../../codegen/addressing.ts';
import { axisOf, broadcastStrides, collapse, type Shape, shapeOf, showShape, sizeOf } from '../../core/layout.ts';
import { type NDArray, produce } from '../../core/ndarray.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { type Cells, cellsOf, loadCell, storeCell } from './cells.ts';
import { IndexList, type IndexMode } from './indices.ts';

/** How each cell of a result finds its index, and its place in the source. */
interface Route {
  readonly shape: Shape;
  readonly indexStrides: readonly number[];
  readonly sourceStrides: readonly number[];
  /** The axes of the source that an index counts through, in C order. */
  readonly indexed: Cells;
}

/** NumPy's `take`. */
export function take(stream: StreamState, x: NDArray, given: unknown, axis?: number, mode?: IndexMode): NDArray {
  const call = 'array.take';
  // NumPy lets an array of no axes count as having one.
  const start = axis === undefined ? 0 : axisOf(call, axis, x.ndim || 1);
  const end = axis === undefined || x.ndim === 0 ? x.ndim : start + 1;
  using temporaries = new Temporaries(stream);
  const indices = new IndexList(call, temporaries, given, sizeOf(x.shape.slice(start, end)), mode);
  const { shape: indexShape, strides: indexStrides } = indices.array;
  const replaced = (all: Shape, middle: Shape): number[] => all.toSpliced(start, end - start, ...middle);

  return produce(stream, shapeOf(call, replaced(x.shape, indexShape)), x.dtype, (result) => {
    if (result.size === 0) return;
    const { shape, strides, bytes } = cellsOf(x, end);
    const still = (axes: Shape): number[] => axes.map(() => 0);
    gather(stream, result, x, indices, {
      shape: replaced(shape, indexShape),
      indexStrides: replaced(still(shape), indexStrides),
      sourceStrides: replaced(strides, still(indexShape)),
      indexed: { shape: shape.slice(start, end), strides: strides.slice(start, end), bytes },
    });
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
  const indexShape = indices.array.shape;
  const fits = (length: number, each: number): boolean =>
    each === axis || length === 1 || [1, length].includes(x.shape[each] as number);
  if (indexShape.length !== x.ndim || !indexShape.every(fits)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot use indices of shape ${showShape(indexShape)} along axis ${axis} of the shape ${showShape(x.shape)}.`,
      'They need as many axes as the array, and the others must broadcast with it.',
    );
  }
  const lengths = indexShape.map((length, each) =>
    each === axis || length !== 1 ? length : (x.shape[each] as number),
  );
  const shape = shapeOf(call, lengths);

  return produce(stream, shape, x.dtype, (result) => {
    if (result.size === 0) return;
    gather(stream, result, x, indices, {
      shape,
      indexStrides: broadcastStrides(indices.array, shape),
      sourceStrides: broadcastStrides(x, shape).with(axis, 0),
      indexed: { ...cellsOf(x, x.ndim), shape: [x.shape[axis] as number], strides: [x.strides[axis] as number] },
    });
  });
}

function gather(stream: StreamState, result: NDArray, x: NDArray, indices: IndexList, route: Route): void {
  const { bytes } = route.indexed;
  const outer = collapse(route.shape, [route.indexStrides, route.sourceStrides]);
  const isWide = needsWide(outer.shape, outer.strides) || needsWide(x.shape, [x.strides]);
  const addressing = new Addressing(outer.shape, outer.strides, isWide);
  const indexed = Addressing.of(route.indexed, isWide);
  launchGridStride(stream, {
    name: 'take',
    count: sizeOf(route.shape),
    indexType: addressing.indexType,
    groups: { arrays: paramGroup(['uint8*', 'const uint8*'], [result, x], bytes), indices, addressing, indexed },
    trace(params, each) {
      const [target, source] = params.arrays;
      indices.read(params.indices, (indexAt) =>
        each((position) => {
          const [indexOffset, start] = addressing.offsets(params.addressing, position) as [AnyValue, AnyValue];
          const { index, isValid } = indexAt(indexOffset);
          const cell = loadCell(source, bytes, start.add(indexed.offsets(params.indexed, index)[0] as AnyValue));
          const zeroedIfInvalid = (value: AnyValue): AnyValue => select(isValid, value, 0);
          return () => storeCell(target, bytes, position, cell.map(zeroedIfInvalid));
        }),
      );
    },
  });
}

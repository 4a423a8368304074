// A direct convolution. A block computes a tile of the result. For each chunk of the filter, it brings that chunk and the
// tile's inputs into shared memory. A thread slides the chunk over four neighbouring results in each of its rows.

import { type DType, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import {
  barrier,
  blockIdx,
  type ConstPointer,
  constant,
  type ParamType,
  type Pointer,
  range,
  shared,
  threadIdx,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { needsWide } from '../../codegen/addressing.ts';
import { addElements, mulAddElements } from '../../codegen/arithmetic.ts';
import {
  constantElement,
  convertElement,
  type Element,
  elementVariable,
  loadElement,
  loadElements,
  selectElement,
  setElement,
  storeElements,
} from '../../codegen/element.ts';
import { partCount, partType } from '../../core/dtype.ts';
import { type Layout, permuted } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { isWhole, workingType } from '../../core/promotion.ts';
import { overwritingProgram } from '../../schedule/program.ts';

/** One convolution. No array is empty. */
export interface Convolution {
  /** Of shape [batch, rows, columns]. */
  readonly images: NDArray;
  /** The filter as a matrix, flipped along both axes. */
  readonly weights: NDArray;
  /** New, and of three axes too. */
  readonly result: NDArray;
  /** The row and the column of the full convolution at which the result starts. */
  readonly starts: readonly number[];
  /** With 1, images and weights have one row, and what lies outside an image is left out and not taken as 0. */
  readonly rank: 1 | 2;
}

/** A number for each of the two axes. */
interface Extent<T = number> {
  readonly rows: T;
  readonly columns: T;
}

/** All that the code depends on. */
interface Variant {
  readonly types: readonly [image: DType, weight: DType, result: DType, work: DType];
  readonly indexType: 'int32' | 'int64';
  readonly skipsOutside: boolean;
  readonly threads: Extent;
  readonly tile: Extent;
  /** How much of the filter is taken at a time. It has at most one weight for each thread. */
  readonly chunk: Extent;
}

/** A strided matrix in a kernel. */
interface Matrix {
  readonly pointer: ConstPointer;
  readonly dtype: DType;
  readonly size: Extent<AnyValue>;
  readonly strides: Extent<AnyValue>;
}

const blockThreads = 256;
/** The results that a thread has in a row, and the weights that it takes in a step. */
const run = 4;

const times = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, index) => make(index));
const extentOf = <T>([rows, columns]: readonly T[]): Extent<T> => ({ rows: rows as T, columns: columns as T });

function tilingOf(isLine: boolean, work: DType): Pick<Variant, 'threads' | 'tile' | 'chunk'> {
  if (isLine) {
    return { threads: extentOf([1, blockThreads]), tile: extentOf([1, blockThreads * run]), chunk: extentOf([1, 256]) };
  }
  // Two rows of the widest elements for each thread would not fit shared memory.
  const rows = dtypes[work].bytes > 8 ? 16 : 32;
  return { threads: extentOf([16, 16]), tile: extentOf([rows, 16 * run]), chunk: extentOf([8, 16]) };
}

/** Enqueues a convolution. */
export function launchConvolution(stream: StreamState, { images, weights, result, starts, rank }: Convolution): void {
  const { dtype } = result;
  const work = isWhole(dtype) && dtypes[dtype].bytes < 4 ? 'int32' : workingType(dtype);
  const isLine = result.shape[1] === 1 && weights.shape[0] === 1 && (result.shape[2] as number) > blockThreads;
  // A batch of short vectors would leave most of a line's threads idle, so it becomes the rows of one image.
  const arranged = (x: Layout): Layout => (rank === 1 && !isLine ? permuted(x, [1, 0, 2]) : x);
  const [from, to] = [arranged(images), arranged(result)];
  const isWide = [from, weights, to].some(({ shape, strides }) => needsWide(shape, [strides]));
  const variant: Variant = {
    types: [images.dtype, weights.dtype, dtype, work],
    indexType: isWide ? 'int64' : 'int32',
    skipsOutside: rank === 1 && !isWhole(dtype),
    ...tilingOf(isLine, work),
  };
  const [batch, rows, columns] = to.shape as [number, number, number];
  const tiles = [Math.ceil(rows / variant.tile.rows), Math.ceil(columns / variant.tile.columns)] as const;
  const origin = starts.map((start, axis) => start - (weights.shape[axis] as number) + 1);
  const numbers = [from.shape.slice(1), from.strides, weights.shape, weights.strides, [rows, columns], origin, tiles];
  overwritingProgram(`convolve ${JSON.stringify(variant)}`, () => trace(variant)).launch(
    stream,
    { grid: batch * tiles[0] * tiles[1], block: blockThreads },
    result,
    images,
    weights,
    ...numbers.flat(),
  );
}

function trace(variant: Variant) {
  const { types, indexType, tile } = variant;
  const [imageType, weightType, resultType] = types;
  const params: ParamType[] = [
    `${partType(resultType)}*`,
    `const ${partType(imageType)}*`,
    `const ${partType(weightType)}*`,
    ...times(15, () => indexType),
  ];
  const body = (result: Pointer, images: ConstPointer, filter: ConstPointer, ...numbers: AnyValue[]): void => {
    const next = (): Extent<AnyValue> => extentOf(numbers.splice(0, 2));
    const [imageSize, batchStride, imageStrides] = [next(), numbers.shift() as AnyValue, next()];
    const weights = { pointer: filter, dtype: weightType, size: next(), strides: next() };
    const [resultSize, origin, tiles] = [next(), next(), next()];

    const block: AnyValue = blockIdx.x.to(indexType);
    const band = block.div(tiles.columns);
    const item = band.div(tiles.rows);
    const top = band.sub(item.mul(tiles.rows)).mul(tile.rows);
    const left = block.sub(band.mul(tiles.columns)).mul(tile.columns);
    const pointer = images.offset(item.mul(batchStride).to('int64').mul(partCount(imageType)));
    const image = { pointer, dtype: imageType, size: imageSize, strides: imageStrides };
    const own = placeOfThread(variant);
    const sums = sumTile(variant, own, image, weights, extentOf([top.add(origin.rows), left.add(origin.columns)]));

    const column = left.add(own.columns.mul(run));
    for (const [step, line] of sums.entries()) {
      const row = top.add(own.rows).add(step * variant.threads.rows);
      const offset = item.mul(resultSize.rows).add(row).mul(resultSize.columns).add(column);
      when(row.lt(resultSize.rows), () => storeRun(result, resultType, offset, resultSize.columns.sub(column), line));
    }
  };
  // Left to itself, ptxas spills the registers of wide elements to fit a third block.
  const blocksPerMultiprocessor = dtypes[types[3]].bytes > 4 ? 2 : 4;
  return libraryKernel('convolve', params, body as never, { block: blockThreads, blocksPerMultiprocessor });
}

function placeOfThread({ threads, indexType }: Variant): Extent<AnyValue> {
  return extentOf([threadIdx.x.div(threads.columns).to(indexType), threadIdx.x.rem(threads.columns).to(indexType)]);
}

/** This thread's sums, by row. `corner` is the place in the image that the first weight meets for the tile's first result. */
function sumTile(variant: Variant, own: Extent<AnyValue>, image: Matrix, weights: Matrix, corner: Extent<AnyValue>) {
  const { threads, tile, chunk, indexType } = variant;
  const work = variant.types[3];
  const held = extentOf([tile.rows + chunk.rows - 1, tile.columns + chunk.columns]);
  const sharedOf = ({ rows, columns }: Extent) => shared(partType(work), rows * columns * partCount(work)) as Pointer;
  const [inputs, taps] = [sharedOf(held), sharedOf(chunk)];
  const newSums = (): Element[][] =>
    times(tile.rows / threads.rows, () => times(run, () => elementVariable(constantElement(work, 0))));
  const zero: AnyValue = constant(indexType, 0);

  /** Copies into shared memory the part of a matrix that starts at `first`. Only `needed` of `room` is read later. */
  const bring = (target: Pointer, room: Extent, source: Matrix, first: Extent<AnyValue>, needed: Extent<AnyValue>) => {
    // All loads come before the stores, so that they are in flight together.
    const stores = times(Math.ceil(room.rows / threads.rows), (down) =>
      times(room.columns / threads.columns, (across) => {
        const [row, column] = [own.rows.add(down * threads.rows), own.columns.add(across * threads.columns)];
        const at = [first.rows.add(row.min(needed.rows.sub(1))), first.columns.add(column.min(needed.columns.sub(1)))];
        const element = loadOrZero(source, extentOf(at), work);
        return () =>
          when(row.lt(room.rows), () => storeElements(target, work, row.mul(room.columns).add(column), [element]));
      }),
    );
    for (const store of stores.flat()) store();
  };

  /** Adds the products of a chunk. With `firstColumn`, that of this thread's first input, it skips those outside the image. */
  const slide = (sums: Element[][], count: Extent<AnyValue>, firstColumn?: AnyValue): void =>
    range(zero, count.rows, (row: AnyValue) =>
      range(zero, count.columns, run, (column: AnyValue) => {
        const factors = loadElements(taps, work, row.mul(chunk.columns).add(column), run);
        const start = own.rows.add(row).mul(held.columns).add(own.columns.mul(run)).add(column);
        const windows = sums.map((_, step) =>
          loadElements(inputs, work, start.add(step * threads.rows * held.columns), 2 * run),
        );
        const areInside =
          firstColumn && times(2 * run - 1, (at) => isWithin(firstColumn.add(column).add(at), image.size.columns));
        for (const [tap, factor] of factors.entries()) {
          when(column.add(tap).lt(count.columns), () => {
            for (const [step, line] of sums.entries()) {
              for (const [at, sum] of line.entries()) {
                const added = mulAddElements(windows[step]?.[at + tap] as Element, factor, sum);
                setElement(sum, areInside ? selectElement(areInside[at + tap] as AnyValue, added, sum) : added);
              }
            }
          });
        }
      }),
    );

  const totals = newSums();
  range(zero, weights.size.rows, chunk.rows, (down: AnyValue) =>
    range(zero, weights.size.columns, chunk.columns, (across: AnyValue) => {
      const count = extentOf([
        weights.size.rows.sub(down).min(chunk.rows),
        weights.size.columns.sub(across).min(chunk.columns),
      ]);
      const first = extentOf([corner.rows.add(down), corner.columns.add(across)]);
      const needed = extentOf([count.rows.add(tile.rows - 1), count.columns.add(tile.columns - 1)]);
      bring(inputs, held, image, first, needed);
      bring(taps, chunk, weights, extentOf([down, across]), count);
      barrier();
      // Each chunk has sums of its own, which keeps the rounding error of a long filter small.
      const sums = newSums();
      if (variant.skipsOutside) {
        const isInterior = first.columns.ge(0).and(needed.columns.le(image.size.columns.sub(first.columns)));
        when(
          isInterior,
          () => slide(sums, count),
          () => slide(sums, count, first.columns.add(own.columns.mul(run))),
        );
      } else slide(sums, count);
      const addends = sums.flat();
      for (const [at, total] of totals.flat().entries()) setElement(total, addElements(total, addends[at] as Element));
      barrier();
    }),
  );
  return totals;
}

function isWithin(index: AnyValue, length: AnyValue): AnyValue {
  return index.ge(0).and(index.lt(length));
}

function loadOrZero({ pointer, dtype, size, strides }: Matrix, at: Extent<AnyValue>, work: DType): Element {
  const offsetAlong = (axis: keyof Extent): AnyValue => at[axis].max(0).min(size[axis].sub(1)).mul(strides[axis]);
  const element = convertElement(loadElement(pointer, dtype, offsetAlong('rows').add(offsetAlong('columns'))), work);
  const isInside = isWithin(at.rows, size.rows).and(isWithin(at.columns, size.columns));
  return selectElement(isInside, element, constantElement(work, 0));
}

/** Stores a thread's run of sums, or the first `room` of them. */
function storeRun(result: Pointer, dtype: DType, offset: AnyValue, room: AnyValue, sums: readonly Element[]): void {
  const elements = sums.map((sum) => convertElement(sum, dtype));
  when(
    room.ge(run).and(offset.and(run - 1).eq(0)),
    () => storeElements(result, dtype, offset, elements),
    () => {
      for (const [at, element] of elements.entries()) {
        when(room.gt(at), () => storeElements(result, dtype, offset.add(at), [element]));
      }
    },
  );
}

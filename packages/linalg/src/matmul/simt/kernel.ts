// The kernel of large products by plain arithmetic. A block computes a tile of the result, and each thread a part of that in its registers.
// While it works on one slice of the sum in shared memory, the next is on its way from global memory.

import type { DType } from '@cu/array';
import {
  type Addressing,
  constantElement,
  type Element,
  elementVariable,
  mulAddElements,
  offsetElements,
  partType,
  partTypes,
  setElement,
  suffixOf,
} from '@cu/array/internal';
import {
  barrier,
  blockIdx,
  type ConstPointer,
  loopWhile,
  type ParamType,
  type Pointer,
  type TracedKernel,
  threadIdx,
  type Value,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { sumType } from '../problem/product.ts';
import { type Loading, TileLoader } from './loader.ts';
import { type Runs, type SimtEpilogue, storeSums } from './store.ts';
import type { Tiling } from './tiling.ts';

/** All that the kernel's code depends on, besides its addressing. */
export interface Variant {
  readonly tiling: Tiling;
  readonly input: DType;
  readonly output: DType;
  readonly left: Loading;
  readonly right: Loading;
  /** How many elements of a row of the result one store takes. */
  readonly storeWidth: number;
}

type Long = Value<'int64'>;
type Count = Value<'uint32'>;
type Pair = readonly [Long, Long];

/** The terms that a thread multiplies at one step of the sum: one for each of its rows, and one for each of its columns. */
type Factors = readonly [Element[], Element[]];

/** A warp is 4 threads by 8, so that it reads few different factors, and stores whole cache lines. */
const warpColumns = 8;

/**
 * Its parameters are c, a and b; the counts of rows, columns and terms, and the terms in a part; the row and column strides
 * of a, of b's transpose, of c and of the epilogue's operands; those of `addressing`, as `planTiles` makes it; and the epilogue's
 * operands and scalars.
 */
export function simtKernel(variant: Variant, addressing: Addressing, epilogue: SimtEpilogue | undefined): TracedKernel {
  const { tiling, input, output } = variant;
  const operandTypes = epilogue?.formula.inputs.slice(1) ?? [];
  const pointerTo = (dtype: DType): ParamType => `const ${partType(dtype)}*`;
  const types: ParamType[] = [
    `${partType(output)}*`,
    ...[input, input].map(pointerTo),
    ...Array<ParamType>(10 + 2 * operandTypes.length).fill('int64'),
    ...addressing.params,
    ...operandTypes.map(pointerTo),
    ...partTypes(epilogue?.formula.scalars ?? []),
  ];
  const body = (...params: unknown[]): void => {
    const [c, a, b] = params.splice(0, 3) as [Pointer, ConstPointer, ConstPointer];
    const [rows, columns, terms, partLength] = params.splice(0, 4) as [...Pair, ...Pair];
    const nextPair = () => params.splice(0, 2) as unknown as Pair;
    const [aStrides, bStrides, cStrides] = [nextPair(), nextPair(), nextPair()];
    const otherStrides = operandTypes.map(nextPair);
    const offsets = addressing
      .offsets(params.splice(0, addressing.params.length), blockIdx.x)
      .map((offset) => offset.to('int64'));
    const [aStart, bStart, cStart, term, row, column, ...starts] = offsets as [...Pair, ...Pair, ...Pair, ...Long[]];
    const rowCount = rows.sub(row).min(tiling.rows).to('uint32');
    const columnCount = columns.sub(column).min(tiling.columns).to('uint32');

    const lines = (x: ConstPointer, start: Long, [lineStride, termStride]: Pair, capacity: number, count: Count) => {
      return { first: offsetElements(x, input, start), dtype: input, capacity, count, lineStride, termStride };
    };
    const left = new TileLoader(lines(a, aStart, aStrides, tiling.rows, rowCount), variant.left, tiling);
    const right = new TileLoader(lines(b, bStart, bStrides, tiling.columns, columnCount), variant.right, tiling);
    const runs = runsOfThread(tiling);
    const sums = sumProducts(variant, [left, right], runs, terms.sub(term).min(partLength));
    const operands = operandTypes.map((dtype, at) => ({
      first: offsetElements(params[at] as ConstPointer, dtype, starts[at] as Long),
      dtype,
      strides: otherStrides[at] as Pair,
    }));
    const part = { runs, run: tiling.run, counts: [rowCount, columnCount] as const, width: variant.storeWidth };
    const result = { first: offsetElements(c, output, cStart), dtype: output, strides: cStrides };
    storeSums(part, result, sums, epilogue && { epilogue, operands, scalars: params.slice(operands.length) });
  };
  const options = { block: tiling.threads, blocksPerMultiprocessor: tiling.residents };
  return libraryKernel(epilogue?.name ?? `matmul_${suffixOf(input)}`, types, body, options);
}

function runsOfThread({ rows, columns, threadRows, threadColumns, run }: Tiling): [Runs, Runs] {
  const threadsDown = rows / threadRows;
  const inBand = threadIdx.x.div(warpColumns);
  const runs = (position: Count, length: number, own: number): Runs => ({
    first: position.mul(run),
    steps: Array.from({ length: own / run }, (_, index) => (index * run * length) / own),
  });
  return [
    runs(inBand.rem(threadsDown), rows, threadRows),
    runs(inBand.div(threadsDown).mulAdd(warpColumns, threadIdx.x.rem(warpColumns)), columns, threadColumns),
  ];
}

/** The thread's sums of `termCount` products, by row and column. */
function sumProducts(
  { tiling, input }: Variant,
  loaders: readonly [TileLoader, TileLoader],
  runs: readonly [Runs, Runs],
  termCount: Long,
): Element[][] {
  const { depth, threadRows, threadColumns } = tiling;
  const zeros = (length: number) => Array.from({ length }, () => elementVariable(constantElement(sumType(input), 0)));
  const sums = Array.from({ length: threadRows }, () => zeros(threadColumns));
  const slice = variable('uint32', 0);
  const read = (term: number) =>
    runs.map(({ first, steps }, side) => loaders[side]?.read(slice, term, first, steps)) as unknown as Factors;
  const accumulate = ([ofRows, ofColumns]: Factors): void => {
    for (const [i, x] of ofRows.entries()) {
      for (const [j, y] of ofColumns.entries()) {
        const sum = sums[i]?.[j] as Element;
        setElement(
          sum,
          input === 'bool' ? (x as AnyValue).and(y as AnyValue).or(sum as AnyValue) : mulAddElements(x, y, sum),
        );
      }
    }
  };

  const last = termCount.sub(1).to('uint64');
  for (const loader of loaders) loader.fetchFirst(last.rem(depth).to('uint32').add(1));
  for (const loader of loaders) loader.stash(slice);
  barrier();
  const ahead = read(0).map((factors) => factors.map(elementVariable)) as unknown as Factors;
  const slicesLeft = variable('int64', last.div(depth).to('int64'));
  loopWhile(
    () => slicesLeft.ge(0),
    () => {
      when(slicesLeft.gt(0), () => {
        for (const loader of loaders) loader.fetchNext(depth);
      });
      // Each term is read from shared memory while the one before is multiplied, across the barrier too.
      let factors = ahead;
      for (let term = 1; term < depth; term++) {
        const next = read(term);
        accumulate(factors);
        factors = next;
      }
      slice.set(slice.xor(1));
      for (const loader of loaders) loader.stash(slice);
      barrier();
      const firsts = read(0).flat();
      for (const [index, factor] of ahead.flat().entries()) setElement(factor, firsts[index] as Element);
      accumulate(factors);
      slicesLeft.set(slicesLeft.sub(1));
    },
  );
  return sums;
}

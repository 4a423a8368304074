// How a block brings an operand into shared memory, a slice of the sum at a time.

import type { DType } from '@cu/array';
import {
  constantElement,
  convertElement,
  type Element,
  elementVariable,
  loadElements,
  offsetElements,
  partCount,
  partType,
  setElement,
  storeElements,
} from '@cu/array/internal';
import {
  type ConstPointer,
  type Pointer,
  shared,
  threadIdx,
  type Value,
  type Variable,
  variable,
  when,
} from '@cu/kernel';
import { sumType } from '../problem/product.ts';
import type { Tiling } from './tiling.ts';

/** How an operand is read. */
export interface Loading {
  /** Whether its elements are closer together along the sum than across it. */
  readonly isAlongSum: boolean;
  /** How many one load takes, in that direction. The operand's length there is a multiple of it. */
  readonly width: number;
}

/** A block's share of an operand: a line of terms for each of its tile's rows, or for each of its columns. */
export interface TileLines {
  readonly first: ConstPointer;
  readonly dtype: DType;
  /** How many the tile has room for, and how many of those there are. */
  readonly capacity: number;
  readonly count: Value<'uint32'>;
  readonly lineStride: Value<'int64'>;
  readonly termStride: Value<'int64'>;
}

/** One of a thread's loads. */
interface Load {
  readonly from: ConstPointer;
  readonly term: Value<'uint32'>;
  /** Where its first element goes in a slice. */
  readonly to: Pointer;
  readonly elements: readonly Element[];
}

/** How many elements each thread reads of a slice of `capacity` lines. */
export function loadsPerThread(capacity: number, { depth, threads }: Tiling): number {
  return (capacity * depth) / threads;
}

/** Reads slices into registers, and from there into either of two in shared memory, where they are stored term by term. */
export class TileLoader {
  readonly #lines: TileLines;
  readonly #loading: Loading;
  readonly #sums: DType;
  readonly #run: number;
  /** The elements from one term to the next in shared memory. Its padding spreads a column of stores over the banks. */
  readonly #pitch: number;
  readonly #sliceLength: number;
  readonly #slices: Pointer;
  readonly #loads: readonly Load[];
  /** Of the next slice, from the first. */
  readonly #offset: Variable<'int64'> = variable('int64', 0);

  constructor(lines: TileLines, loading: Loading, tiling: Tiling) {
    const { first, dtype, capacity, count, lineStride, termStride } = lines;
    const { isAlongSum, width } = loading;
    this.#lines = lines;
    this.#loading = loading;
    this.#sums = sumType(dtype);
    this.#run = tiling.run;
    this.#pitch = capacity + tiling.run;
    this.#sliceLength = this.#pitch * tiling.depth;
    this.#slices = shared(partType(this.#sums), 2 * this.#sliceLength * partCount(dtype));

    const across = (isAlongSum ? tiling.depth : capacity) / width;
    const [near, far] = [threadIdx.x.rem(across).mul(width), threadIdx.x.div(across)];
    const inSlice = isAlongSum ? near.mulAdd(this.#pitch, far) : far.mulAdd(this.#pitch, near);
    const to = offsetElements(this.#slices, this.#sums, inSlice);
    this.#loads = Array.from({ length: loadsPerThread(capacity, tiling) / width }, (_, index) => {
      const further = (index * tiling.threads) / across;
      const [line, term] = isAlongSum ? [far.add(further), near] : [near, far.add(further)];
      // Past the edge it reads the last lines again, which needs no test in the loop. What comes of them is not stored.
      const present = line.min(count.sub(isAlongSum ? 1 : width));
      return {
        from: offsetElements(first, dtype, present.to('int64').mulAdd(lineStride, term.to('int64').mul(termStride))),
        term,
        to: offsetElements(to, this.#sums, isAlongSum ? further : further * this.#pitch),
        elements: Array.from({ length: width }, () => elementVariable(constantElement(dtype, 0))),
      };
    });
  }

  /** Reads the first slice, which has only `length` terms, and zeros after them. So all the others are whole. */
  fetchFirst(length: Value<'uint32'>): void {
    for (const load of this.#loads) when(load.term.lt(length), () => this.#fetch(load));
    this.#offset.set(length.to('int64').mul(this.#lines.termStride));
  }

  /** Reads the next slice, of `depth` terms. */
  fetchNext(depth: number): void {
    for (const load of this.#loads) this.#fetch(load);
    this.#offset.set(this.#lines.termStride.mulAdd(depth, this.#offset));
  }

  /** Puts what was read last into shared slice 0 or 1. */
  stash(slice: Value<'uint32'>): void {
    const sums = this.#sums;
    for (const { to, elements } of this.#loads) {
      const start = offsetElements(to, sums, slice.mul(this.#sliceLength));
      const terms = elements.map((element) => convertElement(element, sums));
      if (!this.#loading.isAlongSum) storeElements(start, sums, 0, terms);
      else for (const [index, term] of terms.entries()) storeElements(start, sums, index * this.#pitch, [term]);
    }
  }

  /** One term of some runs of lines in a shared slice. They start at `line` plus each of `steps`. */
  read(slice: Value<'uint32'>, term: number, line: Value<'uint32'>, steps: readonly number[]): Element[] {
    const start = offsetElements(this.#slices, this.#sums, slice.mulAdd(this.#sliceLength, line));
    return steps.flatMap((step) => loadElements(start, this.#sums, term * this.#pitch + step, this.#run));
  }

  #fetch({ from, elements }: Load): void {
    const loaded = loadElements(from, this.#lines.dtype, this.#offset, elements.length);
    for (const [index, element] of elements.entries()) setElement(element, loaded[index] as Element);
  }
}

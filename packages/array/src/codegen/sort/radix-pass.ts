// What the two kernels of a radix pass share, and the first of them. Each has a block for each tile.

import type { DType } from '@cu/base';
import {
  barrier,
  blockIdx,
  type ConstPointer,
  select,
  shared,
  type TracedKernel,
  threadIdx,
  type Value,
  when,
} from '@cu/kernel';
import { libraryKernel } from '@cu/kernel/internal';
import { constantElement, type Element, elementVariable, loadElement, offsetElements, setElement } from '../element.ts';
import { input, keyOf, type Word } from './keys.ts';

/** How many digits there are. */
export const radix = 256;
/** The size of a block of either kernel. */
export const blockThreads = 2 * radix;

/** The parameters that `tileOf` ends with. */
export const passParams = ['int64', 'uint32', 'uint32', 'uint32'] as const;

/** The part of a row that a block has in one pass. */
export interface RadixTile {
  /** Where its row starts in the arrays. */
  readonly rowStart: Value<'int64'>;
  /** Where it starts in its row. */
  readonly start: Value<'int64'>;
  /** The last of a row may be short. */
  readonly size: Word;
  /** Where its count of a digit is. The counts are in the order of the result: by row, then digit, then tile. */
  slotOf(digit: Word): Value<'int64'>;
  digitOf(element: Element): Word;
}

/** This block's tile, where each row of `length` is cut into `tiles`. */
export function tileOf(tileLength: number, length: Value<'int64'>, tiles: Word, pass: Word, flip: Word): RadixTile {
  const [row, tile] = [blockIdx.x.div(tiles).to('int64'), blockIdx.x.rem(tiles).to('int64')];
  const start = tile.mul(tileLength);
  const shift = pass.and(3).mul(8);
  return {
    rowStart: row.mul(length),
    start,
    size: length.sub(start).min(tileLength).to('uint32'),
    slotOf: (digit) => row.mulAdd(radix, digit.to('int64')).mulAdd(tiles.to('int64'), tile),
    digitOf(element) {
      const words = keyOf(element).reverse();
      const word = words.reduce((lower, higher, index) => select(pass.ge(4 * index), higher, lower));
      return word
        .shr(shift)
        .xor(flip)
        .and(radix - 1);
    },
  };
}

/** The places that a thread takes in a tile: `count` of them, `step` apart from `first` on, of which some may be past `end`. */
export class Stripe {
  readonly first: Word;
  readonly distances: readonly number[];
  readonly #left: Value<'int32'>;

  constructor(first: Word, step: number, count: number, end: Word) {
    this.first = first;
    this.distances = Array.from({ length: count }, (_, index) => index * step);
    this.#left = end.sub(first).to('int32');
  }

  /** Whether the place with this number is before the end. */
  has(index: number): Value<'bool'> {
    return this.#left.gt(this.distances[index] as number);
  }

  /** The elements at the places, with zeros for those past the end. */
  load(pointer: ConstPointer, dtype: DType): Element[] {
    const own = offsetElements(pointer, dtype, this.first);
    return this.distances.map((distance, index) => {
      const element = elementVariable(constantElement(dtype, 0));
      when(this.has(index), () => setElement(element, loadElement(own, dtype, distance)));
      return element;
    });
  }
}

/** Counts how often each digit is in each tile. */
export function countKernel(dtype: DType, tileLength: number): TracedKernel {
  return libraryKernel(
    'sort_count',
    [input(dtype), 'int64*', ...passParams],
    (source, counts, ...pass) => {
      const { rowStart, start, size, slotOf, digitOf } = tileOf(tileLength, ...pass);
      const stripe = new Stripe(threadIdx.x, blockThreads, tileLength / blockThreads, size);
      const elements = stripe.load(offsetElements(source, dtype, rowStart.add(start)), dtype);
      const histogram = shared('uint32', radix);
      when(threadIdx.x.lt(radix), () => histogram.set(threadIdx.x, 0));
      barrier();
      for (const [index, element] of elements.entries()) {
        when(stripe.has(index), () => histogram.atomicAdd(digitOf(element), 1));
      }
      barrier();
      when(threadIdx.x.lt(radix), () => counts.set(slotOf(threadIdx.x), histogram.at(threadIdx.x).to('int64')));
    },
    { block: blockThreads },
  );
}

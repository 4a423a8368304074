// What the two kernels of a radix pass share, and the first of them. A block has a thread for each digit.

import {
  barrier,
  blockIdx,
  type ConstPointer,
  range,
  select,
  shared,
  type TracedKernel,
  threadIdx,
  type Value,
  when,
} from '@cu/kernel';
import { libraryKernel } from '@cu/kernel/internal';
import {
  constantElement,
  type Element,
  elementVariable,
  loadElement,
  offsetElements,
  setElement,
} from '../device/element.ts';
import type { DType } from '../dtype.ts';
import { input } from './job.ts';
import { keyOf, type Word } from './keys.ts';

/** How many digits there are. */
export const radix = 256;

/** The parameters that `chunkOf` takes. */
export const passParams = ['int64', 'uint32', 'uint32', 'uint32', 'uint32'] as const;

/** The part of a row that a block has in one pass. */
export interface Chunk {
  /** Where its row starts in the arrays. */
  readonly rowStart: Value<'int64'>;
  /** Where it starts in its row. */
  readonly start: Value<'int64'>;
  readonly size: Word;
  /** Where the count of this thread's digit is. Those of a row are in the order of the result: by digit, then chunk. */
  readonly slot: Value<'int64'>;
  readonly isFirstSlot: Value<'bool'>;
  digitOf(element: Element): Word;
}

/** This block's chunk, where each row of `length` is cut into `chunks`. */
export function chunkOf(length: Value<'int64'>, chunks: Word, chunkLength: Word, pass: Word, flip: Word): Chunk {
  const [row, chunk] = [blockIdx.x.div(chunks).to('int64'), blockIdx.x.rem(chunks)];
  const start = chunk.to('int64').mul(chunkLength.to('int64'));
  const column = threadIdx.x.mulAdd(chunks, chunk);
  const shift = pass.and(3).mul(8);
  return {
    rowStart: row.mul(length),
    start,
    size: length.sub(start).min(chunkLength.to('int64')).to('uint32'),
    slot: row.mulAdd(chunks.mul(radix).to('int64'), column.to('int64')),
    isFirstSlot: column.eq(0),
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

/** Counts how often each digit is in each chunk. */
export function countKernel(dtype: DType): TracedKernel {
  const perThread = 16;
  return libraryKernel(
    'sort_count',
    [input(dtype), 'int64*', ...passParams],
    (source, counts, ...pass) => {
      const { rowStart, start, size, slot, digitOf } = chunkOf(...pass);
      const elements = offsetElements(source, dtype, rowStart.add(start));
      const histogram = shared('uint32', radix);
      histogram.set(threadIdx.x, 0);
      barrier();
      range(threadIdx.x, size, radix * perThread, (first) => {
        const stripe = new Stripe(first, radix, perThread, size);
        for (const [index, element] of stripe.load(elements, dtype).entries()) {
          when(stripe.has(index), () => histogram.atomicAdd(digitOf(element), 1));
        }
      });
      barrier();
      counts.set(slot, histogram.at(threadIdx.x).to('int64'));
    },
    { block: radix },
  );
}

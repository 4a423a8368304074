// What the kernels of a radix sort share.

import type { DType } from '@cu/base';
import { type ConstPointer, select, type Value, when } from '@cu/kernel';
import { constantElement, type Element, elementVariable, loadElement, offsetElements, setElement } from '../element.ts';
import { keyOf, type Word } from './keys.ts';

/** How many digits there are. */
export const radix = 256;
/** The size of a block of either kernel. */
export const blockThreads = 2 * radix;

/** The function that gives an element's digit in a pass. */
export function digitsOf(pass: Word, flip: Word): (element: Element) => Word {
  const shift = pass.and(3).mul(8);
  return (element) => {
    const words = keyOf(element).reverse();
    const word = words.reduce((lower, higher, index) => select(pass.ge(4 * index), higher, lower));
    return word
      .shr(shift)
      .xor(flip)
      .and(radix - 1);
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

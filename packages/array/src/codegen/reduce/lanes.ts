// The block-level reduction: warp shuffles first, then shared memory.

import { barrier, constant, loopWhile, shared, threadIdx, type Value, variable, warp, when } from '@cu/kernel';
import { type AnyValue, fromWords, toWords } from '@cu/kernel/internal';
import { type Element, mapParts, partsOf, setElement } from '../element.ts';
import { maxBlockBits, warpBits } from './tiling.ts';

/** How many words of each thread go through shared memory at a time. */
const maxSharedWords = 16;

/**
 * Combines the variables `own` of the threads whose numbers differ only in the bits from `firstBit` up to `endBit`, as a
 * balanced tree. The first of those threads ends with the total. The whole block must call it.
 */
export function combineLanes(
  own: readonly Element[],
  firstBit: Value<'uint32'>,
  endBit: Value<'uint32'>,
  combine: (a: readonly Element[], b: readonly Element[]) => Element[],
): void {
  const bit = variable('uint32', firstBit);
  // A loop on the device, so that one short kernel serves every tiling.
  loopWhile(
    () => bit.lt(endBit),
    () => {
      const distance = constant('uint32', 1).shl(bit);
      const wordsOfParts = own.map((element) => partsOf(element).map((part) => toWords([part])));
      const variables = wordsOfParts.map((parts) => parts.map((words) => words.map((w) => variable('uint32', w))));
      const words = variables.flat(2);
      when(
        bit.lt(warpBits),
        () => {
          for (const word of words) word.set(warp.shuffleXor(word, distance));
        },
        () => {
          const threads = 2 ** maxBlockBits;
          const memory = shared('uint32', Math.min(words.length, maxSharedWords) * threads);
          const [mine, theirs] = [memory.offset(threadIdx.x), memory.offset(threadIdx.x.xor(distance))];
          for (let first = 0; first < words.length; first += maxSharedWords) {
            const some = words.slice(first, first + maxSharedWords);
            for (const [index, word] of some.entries()) mine.set(index * threads, word);
            barrier();
            for (const [index, word] of some.entries()) word.set(theirs.at(index * threads));
            barrier();
          }
        },
      );
      const other = own.map((element, field) =>
        mapParts(element, ({ type }, part) => fromWords(type, variables[field]?.[part] ?? [], 1)[0] as AnyValue),
      );
      setElements(own, combine(own, other));
      bit.set(bit.add(1));
    },
  );
}

/** Sets variables all at once, so that a new value may be the old one of another. */
export function setElements(targets: readonly Element[], values: readonly Element[]): void {
  const copies = values.map((value) => mapParts(value, (part) => part.to(part.type)));
  for (const [index, target] of targets.entries()) setElement(target, copies[index] as Element);
}

// The block-level reduction: warp shuffles first, then shared memory.

import {
  barrier,
  constant,
  loopWhile,
  type Pointer,
  shared,
  threadIdx,
  type Value,
  variable,
  warp,
  when,
} from '@cu/kernel';
import { type AnyValue, fromWords, toWords } from '@cu/kernel/internal';
import { type Element, mapParts, partsOf, selectElement, setElement } from '../element.ts';
import type { Fold, State } from '../reducer.ts';
import { warpBits } from './tiling.ts';

/** The most words of shared memory that a block uses. */
const maxSharedWords = 4096;

/** The threads that share a result: those whose numbers differ only in the bits from `firstBit` up to `endBit`. */
export interface Lanes {
  readonly firstBit: Value<'uint32'>;
  readonly endBit: Value<'uint32'>;
  /** Whether `firstBit` is always 0. */
  readonly areNeighbours: boolean;
  /** Whether each of them needs the total, with the same bits. If not, the first has it. */
  readonly doAllNeedTotal: boolean;
  /** The most threads that a block can have. */
  readonly maxThreads: number;
}

/** Combines variables across lanes, as a balanced tree. The whole block must call it. */
export type LaneCombiner = (own: State, fold: Pick<Fold, 'combine' | 'isSimple'>) => void;

/** A combiner for up to `wordCount` words at a time. All its uses share one piece of shared memory. */
export function laneCombiner(lanes: Lanes, wordCount: number): LaneCombiner {
  const { firstBit, endBit, areNeighbours, doAllNeedTotal, maxThreads } = lanes;
  const pitch = areNeighbours ? maxThreads >> warpBits : maxThreads;
  const wordsAtOnce = Math.min(wordCount, maxSharedWords / pitch);
  const memory = shared('uint32', wordsAtOnce * pitch);

  /** Each thread that `writes` puts its words at `mine`, and all take those at `theirs`. */
  const exchange = (words: readonly AnyValue[], mine: Pointer, theirs: Pointer, writes?: Value<'bool'>): void => {
    for (let first = 0; first < words.length; first += wordsAtOnce) {
      const some = words.slice(first, first + wordsAtOnce);
      const put = (): void => some.forEach((word, index) => void mine.set(index * pitch, word));
      if (writes) when(writes, put);
      else put();
      barrier();
      for (const [index, word] of some.entries()) setElement(word, theirs.at(index * pitch));
      barrier();
    }
  };

  return (own, { combine, isSimple }) => {
    /** The words of `own`, after `move` has replaced them by another thread's. */
    const fetch = (move: (words: AnyValue[]) => void): State => {
      const variables = own.map((element) =>
        partsOf(element).map((part) => toWords([part]).map((word) => variable('uint32', word))),
      );
      move(variables.flat(2));
      return own.map((element, field) =>
        mapParts(element, ({ type }, part) => fromWords(type, variables[field]?.[part] ?? [], 1)[0] as AnyValue),
      );
    };
    // A loop on the device, so that one short kernel serves every tiling.
    const butterfly = (from: AnyValue, to: AnyValue, mayLeaveWarp: boolean): void => {
      const bit = variable('uint32', from);
      loopWhile(
        () => bit.lt(to),
        () => {
          const distance = constant('uint32', 1).shl(bit);
          const other = fetch((words) => {
            const shuffle = (): void => words.forEach((word) => void setElement(word, warp.shuffleXor(word, distance)));
            const [mine, theirs] = [threadIdx.x, threadIdx.x.xor(distance)];
            if (!mayLeaveWarp) shuffle();
            else when(bit.lt(warpBits), shuffle, () => exchange(words, memory.offset(mine), memory.offset(theirs)));
          });
          // Rounding can make the order matter, so both threads of a pair take the lower one first.
          const isUpper = doAllNeedTotal && !isSimple && threadIdx.x.and(distance).ne(0);
          const pick = (upper: State, lower: State): State =>
            isUpper ? upper.map((field, at) => selectElement(isUpper, field, lower[at] as Element)) : lower;
          setElements(own, combine(pick(other, own), pick(own, other)));
          bit.set(bit.add(1));
        },
      );
    };
    if (!areNeighbours) return butterfly(firstBit, endBit, true);

    /** Over the lowest `bitCount` bits, which are at most `most`. For a simple fold a loop would be most of the work. */
    const unrolled = (bitCount: AnyValue, most: number): void => {
      let total = own;
      for (let bit = 0; bit < most; bit++) {
        const other = total.map((field) => mapParts(field, (part) => warp.shuffleXor(part, 2 ** bit)));
        const [counts, sofar] = [bitCount.gt(bit), total];
        total = combine(sofar, other).map((field, at) => selectElement(counts, field, sofar[at] as Element));
      }
      setElements(own, total);
    };
    const inWarp = isSimple ? unrolled : (bitCount: AnyValue) => butterfly(firstBit, bitCount, false);

    // Each warp's total goes through shared memory once, to one lane of every warp, and shuffles do the rest.
    when(endBit.ne(0), () => inWarp(endBit.min(warpBits), warpBits));
    when(endBit.gt(warpBits), () => {
      const [warpNumber, bitCount] = [threadIdx.x.shr(warpBits), endBit.sub(warpBits)];
      const mask = constant('uint32', 1).shl(bitCount).sub(1);
      const theirs = warpNumber.and(mask.not()).or(threadIdx.x.and(mask));
      const isFirst = threadIdx.x.and(2 ** warpBits - 1).eq(0);
      setElements(
        own,
        fetch((words) => exchange(words, memory.offset(warpNumber), memory.offset(theirs), isFirst)),
      );
      inWarp(bitCount, Math.log2(maxThreads) - warpBits);
    });
  };
}

/** Sets variables all at once, so that a new value may be the old one of another. */
export function setElements(targets: readonly Element[], values: readonly Element[]): void {
  const copies = values.map((value) => mapParts(value, (part) => part.to(part.type)));
  for (const [index, target] of targets.entries()) setElement(target, copies[index] as Element);
}

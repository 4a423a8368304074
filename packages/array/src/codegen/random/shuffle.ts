// A random permutation as a function of the position, so that nothing is sorted and any part of it can be had alone. It is a
// Feistel network over the next power of 2, applied again until its result is in range ("cycle walking").

import { constant, loopWhile, select, type Value, variable } from '@cu/kernel';
import type { Word } from './sampler.ts';

type Long = Value<'uint64'>;

/** Halves of few bits mix slowly, so there are more rounds than long ones would need. */
const roundCount = 24;
const minBits = 6;

/** How many random words choose a permutation. */
export const shuffleKeyCount = roundCount + 1;

/** How many bits the two halves of the network have, for a permutation of `length`. */
export function halfBits(length: number): [low: number, high: number] {
  let bits = minBits;
  while (2 ** bits < length) bits++;
  return [Math.floor(bits / 2), Math.ceil(bits / 2)];
}

/** Where a permutation of `length` takes `position`, which is below that. The walk ends, at the latest where it began. */
export function shuffled(position: Long, length: Long, keys: readonly Word[], lowBits: Word, highBits: Word): Long {
  const [lowShift, highShift] = [lowBits, highBits].map((bits) => constant('uint32', 32).sub(bits)) as [Word, Word];
  const index = variable('uint64', position);
  loopWhile(() => {
    let high = index.shr(lowBits).to('uint32');
    let low = index.to('uint32').shl(lowShift).shr(lowShift);
    for (let round = 0; round < roundCount; round += 2) {
      high = high.xor(hash(low, keys[round] as Word).shr(highShift));
      low = low.xor(hash(high, keys[round + 1] as Word).shr(lowShift));
    }
    const mixed = high.to('uint64').shl(lowBits).or(low.to('uint64'));
    // A Feistel network makes only even permutations, so one more key bit exchanges 0 and 1.
    index.set(select(mixed.lt(2), mixed.xor((keys[roundCount] as Word).and(1).to('uint64')), mixed));
    return index.ge(length);
  });
  return index;
}

/** Only the upper bits are well mixed. */
function hash(half: Word, key: Word): Word {
  const product = half.xor(key).mul(0x9e3779b1);
  return product.xor(product.shr(15)).mul(0x85ebca77);
}

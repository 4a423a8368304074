// What all distributions share: the `Sampler` interface, and the source of their random words, which is
// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).

import type { Operand, ScalarType, Value } from '@cu/kernel';
import { type AnyValue, fromWords } from '@cu/kernel/internal';

/** 32 bits. */
export type Word = Value<'uint32'>;

const roundCount = 10;
const multipliers = [0xd2511f53, 0xcd9e8d57] as const;
const keySteps = [0x9e3779b9, 0xbb67ae85] as const;

/** The four random words for a counter of four words and a key of two. */
export function philox(counter: readonly Word[], key: readonly Word[]): Word[] {
  let [a, b, c, d] = counter as [Word, Word, Word, Word];
  let [first, second] = key as [Word, Word];
  for (let round = 0; round < roundCount; round++) {
    [a, b, c, d] = [
      c.mulHigh(multipliers[1]).xor(b).xor(first),
      c.mul(multipliers[1]),
      a.mulHigh(multipliers[0]).xor(d).xor(second),
      a.mul(multipliers[0]),
    ];
    [first, second] = [first.add(keySteps[0]), second.add(keySteps[1])];
  }
  return [a, b, c, d];
}

/** Four words as they are, or as two of 64 bits. */
export function regroup(words: readonly Word[], width: 32 | 64): AnyValue[] {
  return width === 32 ? [...words] : fromWords('uint64', words, 2);
}

/** The random words of one position of a stream. A method that rejects some gets others for each later attempt. */
export type Source = (attempt: Operand<'uint32'>) => Word[];

/** A distribution with its parameters: how random words become elements. */
export interface Sampler {
  /** With the dtype, all that its code depends on. */
  readonly key: string;
  /** How many elements it makes of one position. */
  readonly count: 1 | 2 | 4;
  /** The type of its parameters, and their values. */
  readonly paramType: ScalarType;
  readonly args: readonly (number | bigint)[];
  /** Traces it for one position. */
  sample(source: Source, ...params: AnyValue[]): AnyValue[];
}

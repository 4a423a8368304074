// All memory holds `slope * index + offset`, modulo 2^32. Every operation maps one such pattern to another, so the host
// knows each element from two numbers, which can travel with a token.

import type { Dice } from './dice.ts';

/** What memory should hold. */
export interface Pattern {
  readonly slope: number;
  readonly offset: number;
}

/** What the kernel does to each element. */
export interface Step {
  readonly factor: number;
  readonly term: number;
}

/** A pattern in which no two elements are equal. */
export function randomPattern(dice: Dice): Pattern {
  return { slope: (dice.word() | 1) >>> 0, offset: dice.word() };
}

/** A step that loses no bits, so that a wrong element stays wrong. */
export function randomStep(dice: Dice): Step {
  return { factor: (dice.word() | 1) >>> 0, term: dice.word() };
}

/** What `step` makes of a pattern. */
export function after({ slope, offset }: Pattern, { factor, term }: Step): Pattern {
  return { slope: Math.imul(slope, factor) >>> 0, offset: (Math.imul(offset, factor) + term) >>> 0 };
}

/** The element at `index`. */
export function valueAt({ slope, offset }: Pattern, index: number): number {
  return (Math.imul(slope, index) + offset) >>> 0;
}

/** Writes a pattern into host memory, and returns that. */
export function paint(values: Uint32Array, pattern: Pattern): Uint32Array {
  for (let i = 0; i < values.length; i++) values[i] = valueAt(pattern, i);
  return values;
}

/** Throws unless `values` are the first `length` of the pattern. */
export function verify(values: Uint32Array, pattern: Pattern, length: number): void {
  if (values.length !== length) throw new Error(`There are ${values.length} values, not ${length}.`);
  for (let i = 0; i < length; i++) {
    const expected = valueAt(pattern, i);
    if (values[i] !== expected) throw new Error(`Value ${i} of ${length} is ${values[i]}, not ${expected}.`);
  }
}

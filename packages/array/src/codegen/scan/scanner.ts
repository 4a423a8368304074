// What a scan computes, and how its running value moves between threads.

import type { DType } from '@cu/base';
import { type Index, type Pointer, type ScalarType, shared, type Value, variable } from '@cu/kernel';
import { type AnyValue, fromWords, scalarTypes, toWords } from '@cu/kernel/internal';
import type { Element } from '../element.ts';

/** What stands for a run of elements: one value for each of a scanner's `types`. */
export type State = readonly AnyValue[];

/** A scan, apart from the arrays that it is given. */
export interface Scanner {
  /** Scanners with the same key trace to the same code. */
  readonly key: string;
  readonly inputs: readonly DType[];
  readonly outputs: readonly DType[];
  readonly types: readonly ScalarType[];
  /** Whether a result leaves out the element at its own position. */
  readonly isExclusive: boolean;
  /** Whether `map` is given the position along the line. */
  readonly usesIndex?: boolean;
  /** The state of no elements. */
  identity(): State;
  /** The state of one position. */
  map(inputs: readonly Element[], position?: Value<'int64'>): State;
  /** The state of two runs, one straight after the other. It must be associative. */
  combine(earlier: State, later: State): State;
  /** The results that a state stands for. */
  finish(state: State): Element[];
}

type Word = Value<'uint32'>;

const wordsIn = (type: ScalarType): number => Math.ceil(scalarTypes[type].bytes / 4);

/** How many registers a state takes. */
export function wordCountOf({ types }: Scanner): number {
  return types.reduce((count, type) => count + wordsIn(type), 0);
}

/** The bits of a state. */
export function wordsOf(state: State): Word[] {
  return state.flatMap((value) => toWords([value]));
}

/** The state with these bits. */
export function stateOf({ types }: Scanner, words: readonly Word[]): State {
  const rest = [...words];
  return types.flatMap((type) => fromWords(type, rest.splice(0, wordsIn(type)), 1));
}

/** A state that `setEach` can change. */
export function stateVariable(initial: State): State {
  return initial.map((value) => variable(value.type, value));
}

/** States in shared memory. Each word has a row of its own, so that neighbours use different banks. */
export class SharedStates {
  readonly #scanner: Scanner;
  readonly #rows: Pointer<'uint32'>[];

  constructor(scanner: Scanner, length: number) {
    this.#scanner = scanner;
    this.#rows = Array.from({ length: wordCountOf(scanner) }, () => shared('uint32', length));
  }

  at(index: Index): State {
    const words = this.#rows.map((row) => row.at(index));
    return stateOf(this.#scanner, words);
  }

  set(index: Index, state: State): void {
    for (const [row, word] of wordsOf(state).entries()) this.#rows[row]?.set(index, word);
  }
}

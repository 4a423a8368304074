// What the compiler makes, and a thread runs.

import type { CheckedKernel } from '../checks/sanitizer.ts';
import type { Slot } from '../symbols/scope.ts';
import type { Frame, Thread } from './thread.ts';
import type { Warp } from './warp.ts';

/** How many instructions a thread runs before the next jump hands over to another thread. */
export const QUANTUM = 512;

/**
 * A part of a function. It starts at `frame.pc`, and runs until the thread must stop or control leaves the part.
 * It takes and returns the count of instructions that the thread has run in this turn.
 */
export type Piece = (thread: Thread, frame: Frame, count: number) => number;

/** Gives each ready lane of a warp one turn, and returns what `endTurn` does. In the first, all start at 0. */
export type Sweep = (warp: Warp, isFirst: boolean) => number;

/** The local memory of one call of a function. */
export interface FrameLayout {
  readonly byteCount: number;
  readonly align: number;
  readonly params: readonly Slot[];
  readonly results: readonly Slot[];
  /** What an address may point into. */
  readonly variables?: readonly Slot[];
}

/** A function, ready to run. */
export interface Code {
  /** The piece to run for each value of `pc`. A function starts at 0. */
  readonly pieces: readonly Piece[];
  /** For a short kernel that calls nothing, in place of pieces. */
  readonly sweep?: Sweep;
  /** The line of the PTX for each value of `pc`. */
  readonly lines?: readonly number[];
  /** How many words its frame needs for registers. */
  readonly wordCount: number;
  readonly frame: FrameLayout;
}

/** A `call` instruction: where the caller has put the arguments, and wants the results. */
export interface CallSite {
  readonly line: number;
  readonly params: readonly Slot[];
  readonly results: readonly Slot[];
}

/** A kernel, ready to run. */
export interface CompiledKernel extends CheckedKernel {
  readonly code: Code;
}

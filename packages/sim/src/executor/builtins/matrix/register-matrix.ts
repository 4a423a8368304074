import type { Fragment } from '../../numbers/fragments.ts';
import { asDouble, asWords } from '../../numbers/scratch.ts';
import type { Thread } from '../../runtime/thread.ts';
import type { Warp } from '../../runtime/warp.ts';
import type { Matrix } from './matrix.ts';

/** Where the registers of a vector operand are in a frame, word by word. */
export interface RegisterSlots {
  readonly words: Int32Array;
  /** Where the taint of each word is, or -1 if it can have none. */
  readonly taints: Int32Array;
}

/** The taint of one word of a thread's registers. */
export function taintIn({ frame }: Thread, { taints }: RegisterSlots, word: number): number {
  const slot = taints[word] as number;
  return slot < 0 ? 0 : (frame.words[slot] as number);
}

/** Sets one word of a thread's registers. */
export function setWord({ frame }: Thread, slots: RegisterSlots, word: number, value: number, taint: number): void {
  frame.words[slots.words[word] as number] = value;
  const slot = slots.taints[word] as number;
  if (slot >= 0) frame.words[slot] = taint;
}

/** A matrix that a warp holds in its registers. In a `Matrix` of several warps' rows, its own start at `first`. */
export class RegisterMatrix {
  constructor(
    readonly fragment: Fragment,
    readonly slots: RegisterSlots,
  ) {}

  /** Puts each element in its place. */
  gather({ threads }: Warp, matrix: Matrix, first = 0): void {
    const { places, length, element, rows, columns } = this.fragment;
    const { bits, decode } = element;
    const [{ values }, { slots }] = [matrix, this];
    if (threads.length < 32) values.fill(0, first, first + rows * columns);
    for (const thread of threads) {
      const { words } = thread.frame;
      for (let index = 0; index < length; index++) {
        const word = (index * bits) >> 5;
        const lo = (words[slots.words[word] as number] as number) >> ((index * bits) & 31);
        const place = first + (places[thread.lane * length + index] as number);
        values[place] = decode(lo, bits === 64 ? (words[slots.words[word + 1] as number] as number) : 0);
        const taint = taintIn(thread, slots, word);
        if (taint !== 0) matrix.taint(place, taint);
      }
    }
  }

  /** Sets the registers to sums, which have been rounded to their type. */
  scatter({ threads }: Warp, { values, taints }: Matrix, first = 0): void {
    const { places, length, element } = this.fragment;
    const { bits, encode } = element;
    const { slots } = this;
    for (const thread of threads) {
      // A run of sums is two neighbours.
      for (let index = 0; index < length; index += 2) {
        const left = first + (places[thread.lane * length + index] as number);
        const right = first + (places[thread.lane * length + index + 1] as number);
        const [leftTaint, rightTaint] = [taints[left] as number, taints[right] as number];
        if (!encode) {
          this.#setDouble(thread, index, values[left] as number, leftTaint);
          this.#setDouble(thread, index + 1, values[right] as number, rightTaint);
        } else if (bits === 16) {
          const pair = encode(values[left] as number) | (encode(values[right] as number) << 16);
          // One half may be past a matrix's edge, and never used.
          setWord(thread, slots, index >> 1, pair, leftTaint && rightTaint);
        } else {
          setWord(thread, slots, index, encode(values[left] as number), leftTaint);
          setWord(thread, slots, index + 1, encode(values[right] as number), rightTaint);
        }
      }
    }
  }

  #setDouble(thread: Thread, index: number, value: number, taint: number): void {
    asDouble[0] = value;
    setWord(thread, this.slots, 2 * index, asWords[0] as number, taint);
    setWord(thread, this.slots, 2 * index + 1, asWords[1] as number, taint);
  }
}

// What the 32 threads of a warp do together.

import { checkOptions, invalid } from '@cu/base';
import { operandText, statement } from '../emit/instruction.ts';
import { tracing } from '../emit/trace.ts';
import type { ValueType } from '../emit/types.ts';
import { special } from './threads.ts';
import { instruction, type Operand, Value } from './value.ts';
import { fromWords, toWords } from './words.ts';

/** Which lanes take part. */
export interface LaneOptions {
  /** A bit for each lane that makes this call. By default all 32 must. */
  readonly mask?: Operand<'uint32'>;
}

/** Which lanes take part in a shuffle. */
export interface ShuffleOptions extends LaneOptions {
  /** A power of two: each run of this many lanes acts as a warp of its own. */
  readonly width?: number;
}

type Shuffle = <T extends ValueType>(value: Value<T>, lane: Operand<'uint32'>, options?: ShuffleOptions) => Value<T>;

/** The operations of a warp. */
export interface Warp {
  /** The thread's position in its warp, from 0 to 31. */
  readonly lane: Value<'uint32'>;
  /** The value that a lane has. */
  readonly shuffle: Shuffle;
  /** The value of the lane that is this many below, or the thread's own if there is none. */
  readonly shuffleUp: Shuffle;
  /** The value of the lane that is this many above, or the thread's own if there is none. */
  readonly shuffleDown: Shuffle;
  /** The value of the lane whose number differs in these bits. */
  readonly shuffleXor: Shuffle;
  /** A bit for each lane whose condition holds. */
  ballot(condition: Operand<'bool'>, options?: LaneOptions): Value<'uint32'>;
  /** Whether the condition holds in every lane. */
  all(condition: Operand<'bool'>, options?: LaneOptions): Value<'bool'>;
  /** Whether the condition holds in some lane. */
  any(condition: Operand<'bool'>, options?: LaneOptions): Value<'bool'>;
  /** `__syncwarp()`: waits for the lanes, and then sees what they wrote. */
  sync(options?: LaneOptions): void;
}

/** The threads of a warp. */
export const warpSize = 32;

/** What the 32 threads of a warp do together. */
export const warp: Warp = {
  get lane() {
    return special('warp.lane', 'laneid');
  },
  shuffle: shuffler('shuffle', 'idx'),
  shuffleUp: shuffler('shuffleUp', 'up'),
  shuffleDown: shuffler('shuffleDown', 'down'),
  shuffleXor: shuffler('shuffleXor', 'bfly'),
  ballot: (condition, options) => vote('ballot', 'uint32', condition, options),
  all: (condition, options) => vote('all', 'bool', condition, options),
  any: (condition, options) => vote('any', 'bool', condition, options),
  sync: (options) => statement('bar.warp.sync', maskOf('warp.sync', options, ['mask'])),
};

/** Combines a value over the lanes whose numbers differ only in `bits`. Each of them gets the result. */
export function acrossLanes<T extends ValueType>(
  value: Value<T>,
  bits: readonly number[],
  combine: (a: Value<T>, b: Value<T>) => Value<T>,
): Value<T> {
  return bits.reduce((sofar, bit) => combine(sofar, warp.shuffleXor(sofar, bit)), value);
}

function shuffler(name: string, mode: string): Shuffle {
  const call = `warp.${name}`;
  return (value, lane, options) => {
    const mask = maskOf(call, options, ['mask', 'width']);
    const width = options?.width ?? warpSize;
    if (![1, 2, 4, 8, 16, 32].includes(width)) throw invalid(call, 'a power of two up to 32 for "width"', width);
    if (!(value instanceof Value)) throw invalid(call, 'a traced value', value);
    const source = operandText(call, 'uint32', lane);
    const bounds = `${((warpSize - width) << 8) | (mode === 'up' ? 0 : warpSize - 1)}`;
    const words = toWords([value]).map((word) =>
      instruction('uint32', `shfl.sync.${mode}.b32`, word, source, bounds, mask),
    );
    return fromWords(value.type, words, 1)[0] as typeof value;
  };
}

function vote<T extends 'uint32' | 'bool'>(mode: string, type: T, condition: unknown, options?: LaneOptions): Value<T> {
  const call = `warp.${mode}`;
  const mask = maskOf(call, options, ['mask']);
  const opcode = `vote.sync.${mode}.${type === 'bool' ? 'pred' : 'b32'}`;
  return instruction(type, opcode, operandText(call, 'bool', condition), mask);
}

function maskOf(call: string, options: LaneOptions | undefined, keys: readonly string[]): string {
  tracing(call);
  checkOptions(call, options, keys);
  return operandText(call, 'uint32', options?.mask ?? 0xffffffff);
}

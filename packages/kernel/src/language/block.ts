// Reductions and scans over the threads of a block.

import { invalid } from '@cu/base';
import { traceError, tracing } from '../emit/trace.ts';
import type { ValueType } from '../emit/types.ts';
import { when } from './control.ts';
import { sharedScratch } from './memory.ts';
import type { Pointer } from './pointer.ts';
import { barrier, blockDim, threadIdx } from './threads.ts';
import { type AnyValue, move, type Operand, Value, valueFrom } from './value.ts';
import { constant, select } from './variable.ts';
import { warp, warpSize } from './warp.ts';

/** The methods of a value that can combine a block's values. */
export type Combiner = 'add' | 'mul' | 'min' | 'max' | 'and' | 'or' | 'xor';

type Combine<T extends ValueType> = Combiner | ((earlier: Value<T>, later: Value<T>) => Value<T>);
type Values<T extends readonly ValueType[]> = { -readonly [I in keyof T]: Value<T[I]> };
type Operands<T extends readonly ValueType[]> = { readonly [I in keyof T]: Operand<T[I]> };
type CombineAll<T extends readonly ValueType[]> =
  Combiner | ((earlier: Values<T>, later: Values<T>) => Readonly<Values<T>>);

/**
 * What the threads of a block do together. All of them must make each call. Their order is that of `threadIdx`, with `x`
 * changing fastest. `combine` must be associative, and need not be commutative. A list of values is combined as a whole.
 *
 * Give a thread that has no element a neutral value, instead of calling `exit()`. The block may have any size and
 * shape.
 *
 * - The order of the operations depends only on the count of threads, so floats give the same bits on every run. The
 *   total can differ in its last bits from the last thread's `scan`.
 * - Calls can follow one another, and be in loops, with no `barrier()` between. They do not replace one for your own
 *   memory.
 * - All calls share their shared memory: 64 elements for each value of a list. Declaring `{ block }` shortens their
 *   code, and a declared block of up to 32 threads uses no memory.
 */
export interface Block {
  /** The values of all the threads, combined. Every thread gets it. */
  reduce<T extends ValueType>(value: Value<T>, combine: NoInfer<Combine<T>>): Value<T>;
  reduce<const T extends readonly ValueType[]>(values: Readonly<Values<T>>, combine: NoInfer<CombineAll<T>>): Values<T>;
  /** The values of the threads up to and including this one, combined. */
  scan<T extends ValueType>(value: Value<T>, combine: NoInfer<Combine<T>>): Value<T>;
  scan<const T extends readonly ValueType[]>(values: Readonly<Values<T>>, combine: NoInfer<CombineAll<T>>): Values<T>;
  /** `initial`, which is the same in all threads, combined with the values of the threads before this one, and with those of all. */
  exclusiveScan<T extends ValueType>(
    value: Value<T>,
    combine: NoInfer<Combine<T>>,
    initial: NoInfer<Operand<T>>,
  ): [before: Value<T>, total: Value<T>];
  exclusiveScan<const T extends readonly ValueType[]>(
    values: Readonly<Values<T>>,
    combine: NoInfer<CombineAll<T>>,
    initial: NoInfer<Operands<T>>,
  ): [before: Values<T>, total: Values<T>];
}

/** One value, or several that are combined as a whole. */
type State = AnyValue[];

const maxWarps = 32;

/** What the threads of a block do together. */
export const block = {
  reduce(values: unknown, combine: unknown) {
    const scan = new BlockScan('block.reduce', values, combine);
    return scan.shaped(scan.total());
  },
  scan(values: unknown, combine: unknown) {
    const scan = new BlockScan('block.scan', values, combine);
    return scan.shaped(scan.inclusive());
  },
  exclusiveScan(values: unknown, combine: unknown, initial: unknown) {
    const scan = new BlockScan('block.exclusiveScan', values, combine);
    return scan.exclusive(initial).map((state) => scan.shaped(state));
  },
} as Block;

/**
 * Each warp scans its values, and the first then scans the warps' totals. No step needs an identity, and none reads a lane
 * that the last warp may lack. The order of the operations depends only on the size of the block.
 */
class BlockScan {
  readonly #call: string;
  readonly #isList: boolean;
  readonly #types: readonly ValueType[];
  readonly #combiner: unknown;
  readonly #lane: Value<'uint32'>;
  readonly #warpIndex: Value<'uint32'>;
  readonly #lastLane: Value<'uint32'>;
  readonly #lastWarp: Value<'uint32'>;
  readonly #mask: Operand<'uint32'>;
  readonly #inWarp: State;
  /** For each warp, all the values up to its end, combined. A block that is known to be one warp has none. */
  readonly #upToWarp: Pointer<ValueType>[] | undefined;

  constructor(call: string, values: unknown, combine: unknown) {
    const { blockThreads, isInElementFunction } = tracing(call);
    if (isInElementFunction) {
      throw traceError(
        `${call} cannot be used in an operation on arrays or tiles, which not every thread of a block runs.`,
        'Use a reduction or a scan of the array, or write a kernel().',
      );
    }
    const given: unknown[] = Array.isArray(values) ? [...values] : [values];
    if (given.length === 0 || !given.every((each) => each instanceof Value))
      throw invalid(call, 'a traced value, or a list of them', values);
    if (typeof combine !== 'function' && !combiners.includes(combine as Combiner)) {
      throw invalid(call, `a function, or one of ${combiners.join(', ')}`, combine);
    }
    this.#call = call;
    this.#isList = Array.isArray(values);
    this.#types = given.map(({ type }) => type);
    this.#combiner = combine;

    const rank = threadIdx.z.mulAdd(blockDim.y, threadIdx.y).mulAdd(blockDim.x, threadIdx.x);
    const last = blockThreads
      ? constant('uint32', blockThreads - 1)
      : blockDim.x.mul(blockDim.y).mul(blockDim.z).sub(1);
    this.#lane = rank.and(warpSize - 1);
    this.#warpIndex = rank.div(warpSize);
    this.#lastWarp = last.div(warpSize);
    this.#lastLane = last.sub(rank.sub(this.#lane)).min(warpSize - 1);
    const hasWholeWarps = blockThreads !== undefined && blockThreads % warpSize === 0;
    // Shuffles are quicker with a constant mask.
    this.#mask = hasWholeWarps ? 0xffffffff : constant('uint32', 2).shl(this.#lastLane).sub(1);

    // Copies, so that no result is a variable.
    const own = this.#stateOf(values).map((value) => move(value.type, value));
    this.#inWarp = this.#scanLanes(own, Math.min(blockThreads ?? warpSize, warpSize));
    const warps = blockThreads ? Math.ceil(blockThreads / warpSize) : maxWarps;
    this.#upToWarp = warps > 1 ? this.#scanWarps(warps) : undefined;
  }

  /** A state in the form that the caller gave. */
  shaped(state: State): AnyValue | State {
    return this.#isList ? [...state] : (state[0] as AnyValue);
  }

  total(): State {
    if (this.#upToWarp) return this.#upToWarp.map((memory) => memory.at(this.#lastWarp));
    return this.#inWarp.map((value) => warp.shuffle(value, this.#lastLane, { mask: this.#mask }));
  }

  inclusive(): State {
    const earlier = this.#earlierWarps();
    return earlier ? choose(this.#warpIndex.gt(0), this.#combine(earlier, this.#inWarp), this.#inWarp) : this.#inWarp;
  }

  exclusive(initial: unknown): [before: State, total: State] {
    const start = this.#stateOf(initial, 'an initial value');
    const earlier = this.#earlierWarps();
    const beforeWarp = earlier ? choose(this.#warpIndex.gt(0), this.#combine(start, earlier), start) : start;
    const before = choose(this.#lane.gt(0), this.#combine(beforeWarp, this.#fromBelow(this.#inWarp, 1)), beforeWarp);
    return [before, this.#combine(start, this.total())];
  }

  /** The first warp has none before it, and gets its own total. */
  #earlierWarps(): State | undefined {
    return this.#upToWarp?.map((memory) => memory.at(this.#warpIndex.max(1).sub(1)));
  }

  #scanLanes(own: State, lanes: number): State {
    let state = own;
    for (let distance = 1; distance < lanes; distance *= 2) {
      state = choose(this.#lane.ge(distance), this.#combine(this.#fromBelow(state, distance), state), state);
    }
    return state;
  }

  /**
   * The next call, or the next round of a loop, needs no third barrier: `totals` is read only between the two, and
   * `scanned` is written only there.
   */
  #scanWarps(warps: number): Pointer<ValueType>[] {
    const memory = (role: string) => this.#types.map((type, at) => sharedScratch(`${role} ${at}`, type, maxWarps));
    const [totals, scanned] = [memory('totals'), memory('scanned')];
    const store = (into: Pointer<ValueType>[], index: Value<'uint32'>, state: State): void => {
      for (const [at, pointer] of into.entries()) pointer.set(index, state[at] as AnyValue);
    };
    when(this.#lane.eq(this.#lastLane), () => store(totals, this.#warpIndex, this.#inWarp));
    barrier();
    when(this.#warpIndex.eq(0), () => {
      const index = this.#lane.min(this.#lastWarp);
      const state = this.#scanLanes(
        totals.map((pointer) => pointer.at(index)),
        warps,
      );
      when(this.#lane.le(this.#lastWarp), () => store(scanned, this.#lane, state));
    });
    barrier();
    return scanned;
  }

  #fromBelow(state: State, distance: number): State {
    return state.map((value) => warp.shuffleUp(value, distance, { mask: this.#mask }));
  }

  #combine(earlier: State, later: State): State {
    const combiner = this.#combiner;
    if (typeof combiner !== 'function')
      return earlier.map((value, at) => value[combiner as Combiner](later[at] as AnyValue));
    return this.#stateOf(combiner(this.shaped(earlier), this.shaped(later)), 'a result from its function');
  }

  #stateOf(given: unknown, what = 'values'): State {
    const parts = this.#isList ? given : [given];
    const { length } = this.#types;
    if (!Array.isArray(parts) || parts.length !== length || parts.includes(undefined)) {
      throw invalid(this.#call, `${what}${this.#isList ? `, as a list of ${length}` : ''}`, given);
    }
    return this.#types.map((type, at) => valueFrom(this.#call, type, parts[at]));
  }
}

const combiners: readonly Combiner[] = ['add', 'mul', 'min', 'max', 'and', 'or', 'xor'];

function choose(condition: Value<'bool'>, ifTrue: State, ifFalse: State): State {
  return ifTrue.map((value, at) => select(condition, value, ifFalse[at] as AnyValue));
}

import { BoundedCache, checkOptions, invalid } from '@cu/base';
import { current } from '@cu/context/internal';
import { cast } from '../../codegen/expression.ts';
import { checkArray } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { fusing } from '../../core/fusing.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { promote } from '../../core/promotion.ts';
import { Trie } from '../../core/trie.ts';
import { itemKeyOf, type OutOptions, outKeys, popOptions } from '../elementwise/operand.ts';
import { operator } from '../elementwise/operate.ts';
import { isStatic, Recording } from './recording.ts';
import { Schedule } from './schedule.ts';
import { mapLeaves, outsFor } from './structure.ts';

/** Where a fused function's results go: their own structure, of which any part may be left out. */
export type OutFor<R> = R extends NDArray ? R : { readonly [K in keyof R]?: OutFor<R[K]> | undefined };

/** A fused function takes the arguments of the original, and then options. */
export type Fused<Args extends readonly unknown[], R> = (...args: [...Args, options?: OutOptions<OutFor<R>>]) => R;

/** The empty tuple makes the compiler take a returned list for a tuple. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function that only updates in place returns nothing
type Returned = object | [] | void;

const call = 'cu.fuse';

/** How many traces a function keeps. Past this many sets of shapes, it forgets their schedules and starts again. */
const maxRemembered = 256;

/**
 * Makes one kernel of a function of arrays, with the very results that its operations give one by one. The function is
 * traced with stand-ins, once for each set of dtypes. It may use elementwise operations, also in place, and returns an
 * array, or a list or a plain object of them, any of which may be a reduction.
 *
 * ```ts
 * const f = cu.fuse((a, b, c) => a.mul(2).add(b.mul(c)).sub(1));
 * ```
 */
export function fuse<Args extends readonly unknown[] = NDArray[], R extends Returned = NDArray>(
  fn: (...args: Args) => R,
): Fused<Args, R>;
export function fuse(fn: (...args: unknown[]) => unknown): (...args: unknown[]) => unknown {
  if (typeof fn !== 'function') throw invalid(call, 'a function', fn);
  const cache = new TraceCache(fn);
  return (...args) => {
    const options = popOptions(args);
    checkOptions(call, options, outKeys);
    if (fusing.recording) return inlined(fn(...args), options);

    const { recording, schedules } = cache.recall(args);
    const outs = outsFor(recording.result, options?.out);
    const operands = [...args, ...recording.captured, ...outs];
    let node = schedules;
    for (const out of outs) {
      if (out !== undefined) checkArray(call, out);
      node = out === undefined ? node.at(out) : atArray(node, out as NDArray);
    }
    const stream = operands.some(isNDArray)
      ? chooseStream(call, operands, options)
      : current.chooseStream(call, options);
    node.value ??= cache.counted(new Schedule(recording, operands));
    const schedule = node.value;
    schedule.run(stream, operands);
    let next = 0;
    return recording.result && mapLeaves(recording.result, () => operands[schedule.resultSlots[next++] as number]);
  };
}

/** The recording and the schedules for calls whose arguments have certain types and shapes. */
interface Known {
  readonly recording: Recording;
  /** By the dtypes and shapes of `out`. */
  readonly schedules: Trie<Schedule>;
}

/** The recordings and schedules of one function. */
class TraceCache {
  readonly #fn: (...args: unknown[]) => unknown;
  /** Not a `BoundedCache`, for which each call would have to join its dtypes and shapes into one key. */
  #byShapes = new Trie<Known>();
  #scheduleCount = 0;
  readonly #recordings = new BoundedCache<Recording, { signature: string; recording: Recording }>(maxRemembered);

  constructor(fn: (...args: unknown[]) => unknown) {
    this.#fn = fn;
  }

  recall(args: readonly unknown[]): Known {
    let node = this.#byShapes;
    for (const arg of args) {
      if (isNDArray(arg)) node = atArray(node, arg);
      else node = isStatic(arg) ? node.at(undefined).at(arg) : node.at(itemKeyOf(call, arg));
    }
    if (!node.value || node.value.recording.isStale) {
      node.value = { recording: this.#recordingFor(args), schedules: new Trie() };
    }
    return node.value;
  }

  counted(schedule: Schedule): Schedule {
    if (++this.#scheduleCount % maxRemembered === 0) this.#byShapes = new Trie();
    return schedule;
  }

  #recordingFor(args: readonly unknown[]): Recording {
    const signature = JSON.stringify(args.map(signatureOf));
    for (const { recording } of this.#recordings.values()) if (recording.isStale) this.#recordings.delete(recording);
    const known = [...this.#recordings.values()].find(
      (each) => each.signature === signature && each.recording.holdsFor(args),
    );
    const recording = known?.recording ?? new Recording(this.#fn, args);
    return this.#recordings.set(recording, { signature, recording }).recording;
  }
}

function atArray<V>(start: Trie<V>, { dtype, shape }: NDArray): Trie<V> {
  let node = start.at(dtype).at(shape.length);
  for (let axis = 0; axis < shape.length; axis++) node = node.at(shape[axis]);
  return node;
}

function signatureOf(arg: unknown): unknown {
  if (isNDArray(arg)) return arg.dtype;
  if (isStatic(arg)) return [typeof arg, arg];
  return typeof arg === 'object' ? 'complex' : 'real';
}

const deliver = operator({ name: call, build: (result) => [cast(result, promote(result.type))] });

/** The result of a fused function that another has called, and so is only a part of that one. */
function inlined(result: unknown, options: OutOptions<unknown> | undefined): unknown {
  const outs = outsFor(result, options?.out);
  return (
    result &&
    mapLeaves(result, (leaf) => {
      const out = outs.shift();
      return out === undefined && !options?.stream ? leaf : deliver([leaf], { ...options, out });
    })
  );
}

import type { DType, NDArray } from '@cu/array';
import { checkArray, chooseStream, computeAll, isNDArray, sizeOf, Temporaries } from '@cu/array/internal';
import { checkFlag, checkOptions, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { PlanCache } from '../plan-cache.ts';
import { targetOf } from '../target.ts';
import { badKeyLength, type Plan, planAttention } from './plan.ts';
import { call, type Problem, problemOf } from './problem.ts';

/** The options of `attention`. */
export interface AttentionOptions extends StreamOptions {
  /** Hides later keys from each query. The last query sees all keys, and each query before it sees one fewer. */
  readonly causal?: boolean;
  /** It is broadcast to `[..., heads, queries, keys]`. A `bool` hides a key where it is false; a float is added to the score. */
  readonly mask?: NDArray;
  /** What the products of queries and keys are multiplied by. By default it is 1 / sqrt(width). */
  readonly scale?: number;
  /**
   * How many of the keys and values count, as in a cache that is partly filled. An array of integers is read on the device,
   * so that a graph can be replayed as the cache grows, and is broadcast to the axes before the heads.
   */
  readonly keyLength?: number | NDArray;
}

const keys = ['causal', 'mask', 'scale', 'keyLength', 'stream'];
const plans = new PlanCache<{ problem: Problem; run: Plan | undefined }>();

/**
 * `softmax(q kᵀ * scale) v`, in memory that is linear in the lengths. Each array has the axes `[..., heads, length, width]`.
 * Keys and values may have fewer heads than queries, and each then serves a group of neighbouring ones. A query that sees
 * no key gets zeros.
 */
export function attention<D extends DType>(
  q: NDArray<D>,
  k: NDArray<D>,
  v: NDArray<D>,
  options?: AttentionOptions,
): NDArray<D>;
export function attention(q: NDArray, k: NDArray, v: NDArray, options?: AttentionOptions): NDArray;
export function attention(q: NDArray, k: NDArray, v: NDArray, options?: AttentionOptions): NDArray {
  checkOptions(call, options, keys);
  const { causal: isCausal = false, mask, scale, keyLength } = options ?? {};
  const lengths = typeof keyLength === 'object' && isNDArray(keyLength) ? keyLength : undefined;
  const stream = chooseStream(call, [q, k, v, mask, lengths], options);
  for (const x of [q, k, v]) checkArray(call, x);
  if (mask !== undefined && !isNDArray(mask)) throw invalid(call, 'an array for "mask"', mask);
  checkFlag(call, 'causal', isCausal);
  if (scale !== undefined && !Number.isFinite(scale)) throw invalid(call, 'a finite number for "scale"', scale);
  if (keyLength !== undefined && !lengths && !Number.isInteger(keyLength)) {
    throw invalid(call, 'a whole number or an array of integers for "keyLength"', keyLength);
  }

  const operands = { q, k, v, mask, lengths };
  const arrays = [q, k, v, mask, lengths].filter((x) => x !== undefined);
  const isScaleOrdinary = scale === undefined || (Math.fround(scale) >= 2 ** -126 && scale <= 2 ** 127);
  const settings = { isCausal, isScaleOrdinary, hasKeyLength: keyLength !== undefined, target: targetOf(stream) };
  const key = [...[isCausal, isScaleOrdinary, settings.hasKeyLength, !mask].map(Number), settings.target];
  let plan = plans.get(arrays, key);
  if (!plan) {
    const problem = problemOf(operands);
    const run = sizeOf(problem.shape) > 0 ? planAttention(problem, operands, settings) : undefined;
    plan = plans.set(arrays, key, { problem, run });
  }
  const { problem, run } = plan;
  if (scale !== undefined && problem.dtype !== 'float64' && !Number.isFinite(Math.fround(scale))) {
    throw invalid(call, `a "scale" that float32 can hold, since scores of ${problem.dtype} are kept in that`, scale);
  }
  const keyCount = typeof keyLength === 'number' ? keyLength : problem.keys;
  if (keyCount < 0 || keyCount > problem.keys) throw badKeyLength(keyCount, problem.keys);

  computeAll(arrays);
  using temporaries = new Temporaries(stream);
  const result = temporaries.empty(problem.shape, problem.dtype);
  run?.(temporaries, operands, result, scale ?? 1 / Math.sqrt(problem.keyWidth || 1), keyCount);
  temporaries.release([result]);
  return result;
}

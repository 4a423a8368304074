import type { DType, NDArray } from '@cu/array';
import { checkArray, chooseStream, computeAll, isNDArray, sizeOf, Temporaries } from '@cu/array/internal';
import { checkFlag, checkOptions, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { PlanCache } from '../plan-cache.ts';
import { targetOf } from '../target.ts';
import { planDecode } from './decode.ts';
import { badKeyLength } from './key-length.ts';
import { planTiles } from './plan.ts';
import { call, type Plan, type Problem, problemOf } from './problem.ts';

/** The options of `attention`. */
export interface AttentionOptions extends StreamOptions {
  /** Hides later keys from each query. The last query sees all keys, and each query before it sees one fewer. */
  readonly causal?: boolean;
  /** It is broadcast to `[..., heads, queries, keys]`. A `bool` hides a key where it is false; a float is added to the score. */
  readonly mask?: NDArray;
  /**
   * What the products of queries and keys are multiplied by. By default it is 1 / sqrt(width).
   *
   * It must be finite in the type of the scores.
   */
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
 *
 * | array | shape |
 * |---|---|
 * | `q` | `[..., heads, queries, width]` |
 * | `k` | `[..., keyHeads, keys, width]` |
 * | `v` | `[..., keyHeads, keys, valueWidth]` |
 * | The result | `[..., heads, queries, valueWidth]` |
 *
 * - The axes before the heads are broadcast. An array with two axes has one head.
 * - `heads` must be a multiple of `keyHeads`. Each head of keys and values serves a group of neighbouring heads of
 *   queries.
 * - A width is at most 256. Heads of `float64` over 128 wide may not fit a device with under 100 KiB of shared memory
 *   for a block, such as sm_75 or sm_89, and the call then throws `CU_INVALID_ARGUMENT`.
 * - There are at most 2^31 - 1024 keys, and as many queries in all.
 *
 * Keys and values that `mask` or `causal` hides must still be finite, since a weight of 0 times NaN or infinity is NaN.
 * Only `keyLength` keeps them out altogether. With `causal`, the last query sees `keyLength` keys.
 *
 * An array for `keyLength` is read on the device. So one captured graph can serve every step of generating text: make
 * the cache at its full size, and raise the length as it fills. A length below 0 or above the count of keys is
 * `CU_INDEX_OUT_OF_RANGE`. For an array, that is thrown by each read of the result, or of what is computed from it.
 *
 * **Precision and speed**
 *
 * The three arrays are floats, and are promoted to one dtype, which is also the result's. Scores and sums are
 * `float32`, or `float64` for that dtype. For 16-bit floats, the weights may be rounded to 16 bits before they multiply
 * the values. A call gives the same bits on every run on one kind of device.
 *
 * An array is copied first if it must change its dtype, if its rows are not contiguous and aligned to 16 bytes, or if
 * its axes before the heads cannot be taken as one. Where there are few queries, blocks share out the keys, and a
 * second kernel joins their results. A small call with one query for each head and no mask is one kernel.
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
    const run =
      sizeOf(problem.shape) > 0
        ? (planDecode(problem, operands, settings) ?? planTiles(problem, operands, settings))
        : undefined;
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

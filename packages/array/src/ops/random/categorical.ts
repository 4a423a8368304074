// Sampling from logits. The greatest of the logits plus Gumbel noise has the distribution of their softmax.

import { cudaError, dtypes, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { argumentCheck } from '../../codegen/device-check.ts';
import { gumbel } from '../../codegen/random/continuous.ts';
import { checkReal } from '../../core/checks.ts';
import { indexDTypeOf } from '../../core/dtype.ts';
import { axisOf, canBroadcast, showShape } from '../../core/layout.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { workingType } from '../../core/promotion.ts';
import { computeAll } from '../../lazy/perform.ts';
import { replayed } from '../../lazy/replay.ts';
import { scope } from '../../lazy/scope.ts';
import { checkOnDevice } from '../../schedule/data-check.ts';
import { type Drawing, drawn } from './drawing.ts';

interface Request {
  readonly axis?: number;
  readonly temperature?: unknown;
  readonly dtype?: unknown;
}

/** For each line of `logits`, an index with the chances `softmax(logits / temperature)`. */
export function categorical(drawing: Drawing, logits: NDArray, request: Request): NDArray {
  const { call, temporaries, on } = drawing;
  const { axis: wanted = -1, temperature = 1 } = request;
  if (dtypes[logits.dtype].kind !== 'float') {
    const remedy = "Convert them with astype('float32').";
    throw cudaError('CU_WRONG_DTYPE', `${call} needs logits that are floats, and was given ${logits.dtype}.`, remedy);
  }
  const axis = axisOf(call, wanted, logits.ndim);
  const length = logits.shape[axis] as number;
  if (length === 0) throw invalid(call, `at least one logit along axis ${axis}`, logits.shape);
  const dtype = indexDTypeOf(call, length, request.dtype);
  const shape = logits.shape.toSpliced(axis, 1);
  checkTemperature(call, temperature, shape);

  const work = workingType(logits.dtype) as 'float32' | 'float64';
  const noise = drawn(drawing, logits.shape, work, gumbel(work));
  const pick = (): NDArray => {
    const wide = logits.astype(work, on);
    const greatest = wide.max({ ...on, axis, keepDims: true });
    const heat = isNDArray(temperature)
      ? temperature.astype(work, on).broadcastTo(shape).expandDims(axis)
      : temperature;
    // Large logits would round the noise away.
    const scores = scoresOf(wide.sub(greatest, on), noise, heat, on);
    const result = scores.argmax({ ...on, axis, dtype });
    const hasChoice = greatest.isFinite(on);
    const isGood = isNDArray(heat)
      ? hasChoice.logicalAnd(heat.ge(0, on), on).logicalAnd(heat.isFinite(on), on)
      : hasChoice;
    computeAll([result, isGood]);
    const problem = `${call} was given logits with a NaN or Infinity, a line of only -Infinity, or a temperature that is negative or not finite.`;
    checkOnDevice(temporaries.stream, result, isGood, argumentCheck(problem));
    return result;
  };
  return replayed(call, temporaries.stream, [logits, noise, temperature, axis, dtype], () => scope(pick));
}

/** A temperature under 1 scales the noise, so that it can be 0. One over 1 scales the logits, so that no noise overflows. */
function scoresOf(logits: NDArray, noise: NDArray, heat: number | NDArray, on: StreamOptions): NDArray {
  if (isNDArray(heat)) return logits.div(heat.maximum(1, on), on).add(noise.mul(heat.minimum(1, on), on), on);
  return heat > 1 ? logits.div(heat, on).add(noise, on) : logits.add(noise.mul(heat, on), on);
}

function checkTemperature(
  call: string,
  temperature: unknown,
  shape: readonly number[],
): asserts temperature is number | NDArray {
  if (!isNDArray(temperature)) {
    if (typeof temperature === 'number' && temperature >= 0 && Number.isFinite(Math.fround(temperature))) return;
    throw invalid(call, 'a finite number that is not negative, or an array, for "temperature"', temperature);
  }
  checkReal(call, temperature);
  if (canBroadcast(temperature.shape, shape)) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} needs temperatures that broadcast to its result's shape ${showShape(shape)}, and was given the shape ${showShape(temperature.shape)}.`,
  );
}

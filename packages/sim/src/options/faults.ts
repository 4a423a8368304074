// The options of the faults that a test injects, and their checks.

import { type CudaErrorCode, invalid, requireOptions, results } from '@cu/base';
import { type FunctionName, functions } from '@cu/driver/internal';

/** Which calls of a function fail, and how. */
export interface FailOptions {
  /** One of the driver's codes. A fatal one, such as `CUDA_ERROR_ILLEGAL_ADDRESS`, ends all work on the machine. */
  readonly code: Extract<CudaErrorCode, `CUDA_ERROR_${string}`>;
  /** The first call to fail, counted from now over all threads. Default: 1, the next. */
  readonly nth?: number;
  /** How many calls in a row fail. It may be `Infinity`. Default: 1. */
  readonly times?: number;
}

/** Which device runs out of memory, and how nearly. */
export interface OccupyOptions {
  /** Its ordinal. Default: 0. */
  readonly device?: number;
  /** How much stays free. Default: 0. */
  readonly leaveBytes?: number;
}

/** Calls of one function that are to fail. */
export interface Rule extends Required<FailOptions> {
  readonly name: FunctionName;
}

const isCount = (value: number, min: number): boolean => Number.isSafeInteger(value) && value >= min;

/** Checks the arguments of `fail`. */
export function ruleOf(name: FunctionName, options: FailOptions): Rule {
  if (!Object.hasOwn(functions, name)) {
    throw invalid('fail', 'the name of a method of Backend', name, 'Those have the C names, without "_v2".');
  }
  requireOptions('fail', options, ['code', 'nth', 'times']);
  const { code, nth = 1, times = 1 } = options;
  // A query answers false in place of NOT_READY, so no call ever throws that.
  if (!Object.hasOwn(results, code) || code === 'CUDA_ERROR_NOT_READY') {
    throw invalid('fail', `one of the driver's errors for "code"`, code, "One is 'CUDA_ERROR_OUT_OF_MEMORY'.");
  }
  if (!isCount(nth, 1)) throw invalid('fail', 'a whole number from 1 on for "nth"', nth);
  if (!isCount(times, 1) && times !== Number.POSITIVE_INFINITY) {
    throw invalid('fail', 'a whole number from 1 on, or Infinity for "times"', times);
  }
  return { name, code, nth, times };
}

/** Checks the arguments of `occupyMemory`. */
export function occupationOf(options: OccupyOptions, deviceCount: number): [device: number, leaveBytes: number] {
  requireOptions('occupyMemory', options, ['device', 'leaveBytes']);
  const { device = 0, leaveBytes = 0 } = options;
  if (!isCount(device, 0) || device >= deviceCount) {
    throw invalid('occupyMemory', `an ordinal from 0 to ${deviceCount - 1} for "device"`, device);
  }
  if (!isCount(leaveBytes, 0)) throw invalid('occupyMemory', 'a whole number for "leaveBytes"', leaveBytes);
  return [device, leaveBytes];
}

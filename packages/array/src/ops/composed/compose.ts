// What the functions that are put together from others share.

import { checkFlag, checkOptions, cudaError, type DType, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import { checkArray } from '../../core/checks.ts';
import { chooseStream, chooseStreamWithOptions } from '../../core/choose-stream.ts';
import type { IndexDType } from '../../core/dtype.ts';
import { axesOf, showShape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { workingType } from '../../core/promotion.ts';
import { currentScope } from '../../core/scope.ts';
import type { Range } from '../../core/slicing.ts';
import { replayed } from '../../lazy/replay.ts';
import { runScope, scope } from '../../lazy/scope.ts';
import { arange } from '../creation/ranges.ts';
import type { AxisOptions } from '../reduce/methods.ts';

/** A function that is put together from others. */
type Composer = <T>(
  call: string,
  args: readonly unknown[],
  options: StreamOptions | undefined,
  keys: readonly string[],
  fn: (stream: StreamState) => T,
) => T;

function runOn<T>(options: StreamOptions | undefined, fn: () => T): T {
  return options?.stream === undefined ? fn() : options.stream.run(fn);
}

function composer(fuses: boolean): Composer {
  return (call, args, options, keys, fn) => {
    checkArray(call, args[0]);
    checkOptions(call, options, [...keys, 'stream']);
    const stream = chooseStreamWithOptions(call, args, options);
    const run = () => runOn(options, () => scope(() => fn(stream)));
    return fuses && currentScope() ? run() : replayed(call, stream, [...args, options], run);
  };
}

/**
 * Checks a call under its own name, and calls `fn` in a scope, with the call's stream as the current one. `keys` are the
 * options but `stream`. `args` must have all the other arguments, an array first, since outside a scope the call is `replayed`.
 */
export const compose = /* @__PURE__ */ composer(true);

/** As `compose`, for a call that gains little by fusing with a scope around it. It is `replayed` there too. */
export const composeWhole = /* @__PURE__ */ composer(false);

/**
 * As `composeWhole`, for a call that waits for the device, and so is neither replayed nor captured. The caller checks the
 * options.
 */
export function composeAsync<T>(
  call: string,
  args: readonly unknown[],
  options: StreamOptions | undefined,
  fn: () => Promise<T>,
): Promise<T> {
  chooseStream(call, args, options).checkCanWait(call);
  return runOn(options, () => runScope(fn, true));
}

/** Checks the options that every reduction has, and returns them for the reductions that it is made of. */
export function overAxes(call: string, x: NDArray, { axis, keepDims = false }: AxisOptions = {}) {
  checkFlag(call, 'keepDims', keepDims);
  return { axis: axesOf(call, axis, x.ndim), keepDims };
}

/** Throws unless `x` has at least `count` axes. */
export function checkAxisCount(call: string, x: NDArray, count: number): void {
  if (x.ndim >= count) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} needs at least ${count} ${count === 1 ? 'axis' : 'axes'}, and was given the shape ${showShape(x.shape)}.`,
    'Add axes with expandDims() or reshape().',
  );
}

/** Throws unless `value` is a whole number that is not negative. */
export function checkCount(call: string, what: string, value: unknown): asserts value is number {
  if (Number.isSafeInteger(value) && (value as number) >= 0) return;
  throw invalid(call, `a whole number, 0 or more, for ${what}`, value);
}

/** A view with a range, or one position, of one axis. */
export function sliceAlong(x: NDArray, axis: number, index: Range | number): NDArray {
  return x.slice(...new Array<Range>(axis).fill([]), index);
}

/** The narrowest dtype for indices, with their sums and differences, of up to this size. */
export function indexTypeFor(size: number): IndexDType {
  return size < 2 ** 30 ? 'int32' : 'int64';
}

/** The whole numbers from `start` up to `stop`, in the context of `x`. */
export function positions(x: NDArray, start: number, stop: number, dtype: IndexDType): NDArray {
  return arange(start, stop, dtype, { context: x.context });
}

/** `x` itself if it has this dtype, and else a copy that has. */
export function converted(x: NDArray, dtype: DType, on?: StreamOptions): NDArray {
  return x.dtype === dtype ? x : x.astype(dtype, on);
}

/** `x` in the type that a result of `dtype` is computed in. */
export function widened(x: NDArray, dtype: DType, on?: StreamOptions): NDArray {
  return converted(x, workingType(dtype), on);
}

/** In a scope, calls `fn` with `x` widened, and rounds its result once, to `dtype`. */
export function inFloats(x: NDArray, dtype: DType, on: StreamOptions, fn: (x: NDArray) => NDArray): NDArray {
  return scope(() => converted(fn(widened(x, dtype, on)), dtype, on));
}

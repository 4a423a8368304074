// Every map, reduction, `take` and concatenation comes here once it has been checked: in a scope to be recorded, and
// otherwise to run at once.

import type { DType } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { type Shape, sizeOf } from '../core/layout.ts';
import { allocate, type NDArray } from '../core/ndarray.ts';
import { mayOverlap } from '../core/overlap.ts';
import { disposeAll } from '../core/scope.ts';
import type { Storage } from '../core/storage.ts';
import type { ProductOp } from '../graph/op.ts';
import { applyCall, type Call, runCall } from '../schedule/immediate.ts';
import { compute } from './flush.ts';
import { valuesOf } from './lazy-array.ts';
import { type Outs, record, recordAndRun } from './record.ts';
import { currentWindow } from './scope.ts';

export type { Outs };

/** A recorded result may be larger than the device's memory. One of more elements than this is refused at once, for lack of that. */
const maxRecordedSize = 2 ** 41;

/**
 * Performs a call whose results have the shape `shape`, and returns them. Each of `outs` has that shape and the dtype of
 * its result, and may overlap the operands but no other of them.
 */
export function perform(stream: StreamState, call: Call, shape: Shape, outs?: Outs): NDArray[] {
  const window = currentWindow();
  if (window?.accepts(stream) && isRecordable(call.shape, shape)) {
    if (!anyExposed(call.operands) && !(outs && anyExposed(outs))) return record(window, stream, call, shape, outs);
    if (mayFuseExposed(call.operands, outs)) return recordAndRun(window, stream, call, shape, outs);
  }
  return runNow(stream, call, shape, outs);
}

/** Whether a scope is open that records operations on `stream`. */
export function isRecording(stream: StreamState): boolean {
  return currentWindow()?.accepts(stream) === true;
}

/** Records a product whose result has this shape, and returns that. Where it cannot be recorded, the caller has to run it. */
export function recordProduct(
  stream: StreamState,
  op: ProductOp,
  shape: Shape,
  operands: readonly NDArray[],
): NDArray | undefined {
  const window = currentWindow();
  if (!window?.accepts(stream) || !isRecordable(shape, shape) || anyExposed(operands)) return undefined;
  return record(window, stream, { op, shape, axes: 0, operands, scalars: [] }, shape)[0];
}

/** Computes those of an opaque call's operands that are only recorded, together and not one at a time. */
export function computeAll(arrays: readonly NDArray[]): void {
  compute(valuesOf(arrays));
}

function runNow(stream: StreamState, call: Call, shape: Shape, outs: Outs | undefined): NDArray[] {
  const types = call.op.outputs;
  const results = new Array<NDArray>(types.length);
  try {
    for (let index = 0; index < types.length; index++)
      results[index] = outs?.[index] ?? allocate(stream, shape, types[index] as DType);
    if (outs) applyCall(stream, call, results);
    else runCall(stream, call, results);
  } catch (error) {
    disposeAll(results.filter((result) => !outs?.includes(result)));
    throw error;
  }
  return results;
}

function isRecordable(positions: Shape, shape: Shape): boolean {
  const size = sizeOf(shape);
  return size <= maxRecordedSize && (positions === shape ? size : sizeOf(positions)) > 0;
}

function isExposed(x: NDArray | undefined): x is NDArray {
  return x !== undefined && !x.lazy && (x.storage as Storage).isExposed;
}

function anyExposed(arrays: Outs): boolean {
  for (let index = 0; index < arrays.length; index++) if (isExposed(arrays[index])) return true;
  return false;
}

/**
 * Work on exposed memory is enqueued at once, so recording it pays only if it has recorded operands to take in. Two
 * allocations that are exposed can be the same memory, which a graph could not show.
 */
function mayFuseExposed(operands: readonly NDArray[], outs: Outs | undefined): boolean {
  const isAliased = (out: NDArray | undefined): boolean =>
    isExposed(out) && operands.some((x) => isExposed(x) && mayOverlap(out, x));
  return operands.some((x) => x.lazy || x.storage?.borrower) && !outs?.some(isAliased);
}

// Where an operation runs.

import { type CudaError, checkDType, checkOptions, cudaError, type DType, invalid } from '@cu/base';
import type { ContextOptions, StreamOptions } from '@cu/context';
import { type ContextState, chosenTimeline, holdKey, type Timeline, thread, timelineFor } from '@cu/context/internal';
import { checkUsable, notAnArray } from './checks.ts';
import { cannotFuse, fusing } from './fusing.ts';
import { isNDArray, type NDArray } from './ndarray.ts';

/** The stream that an operation's work goes to. Its `capture` is set inside `Graph.capture`. */
export type Place = Timeline;

/**
 * Checks that the arrays among `operands`, of which there must be one, can be used together, and chooses the stream.
 * Other operands are passed over. The keys of `options` are the caller's to check.
 */
export function placeOf(call: string, operands: readonly unknown[], options?: StreamOptions): Place {
  if (fusing.recording) throw cannotFuse(call);
  let first: NDArray | undefined;
  for (let index = 0; index < operands.length; index++) {
    const operand = operands[index];
    if (typeof operand !== 'object' || !isNDArray(operand)) continue;
    checkUsable(call, operand);
    first ??= operand;
    if (!contextOf(operand).is(contextOf(first))) throw wrongContext(call, contextOf(first), contextOf(operand));
  }
  if (!first) throw notAnArray(call, operands[0]);
  const stream = options?.stream;
  if (stream === undefined && !thread.hasRunAStream) return contextOf(first).defaultTimeline;
  return timelineFor(call, first[holdKey].share, stream);
}

function contextOf(x: NDArray): ContextState {
  return x[holdKey].share.context;
}

function wrongContext(call: string, one: ContextState, other: ContextState): CudaError {
  return cudaError(
    'CU_WRONG_CONTEXT',
    `${call} cannot bring together arrays of ${one.describe()} and of ${other.describe()}.`,
    one.machine === other.machine
      ? 'Copy one of them with x.copyTo(context).'
      : 'They are on different backends: move the data through the host.',
  );
}

/** Where to make an array: in a stream's context and order, in a context, or else in the current one. */
export interface CreateOptions extends ContextOptions, StreamOptions {}

/** Checks the element type and the options of a call that makes an array, and chooses its stream. */
export function placeOfNew(call: string, dtype: DType, options: CreateOptions | undefined, ...keys: string[]): Place {
  if (fusing.recording) throw cannotFuse(call);
  if (typeof dtype === 'object' || typeof dtype === 'number') {
    const remedy = 'A shape is one list, and options come after the type, which may be undefined.';
    throw invalid(call, "an element type, such as 'float32'", dtype, remedy);
  }
  checkDType(call, dtype);
  checkOptions(call, options, [...keys, 'context', 'stream']);
  return chosenTimeline(call, options);
}

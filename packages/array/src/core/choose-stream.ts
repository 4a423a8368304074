// Where an operation runs.

import { type CudaError, checkDType, checkOptions, cudaError, type DType, invalid } from '@cu/base';
import type { ContextOptions, StreamOptions } from '@cu/context';
import {
  type Allocation,
  type ContextState,
  current,
  holdKey,
  type StreamState,
  streamsOf,
} from '@cu/context/internal';
import { checkUsable, notAnArray } from './checks.ts';
import { isNDArray } from './ndarray.ts';

/**
 * Checks that the arrays among `operands`, of which there must be one, can be used together, and chooses the stream.
 * Other operands are passed over. The keys of `options` are the caller's to check.
 */
export function chooseStream(call: string, operands: readonly unknown[], options?: StreamOptions): StreamState {
  let first: Pick<Allocation, 'context' | 'describe'> | undefined;
  for (let index = 0; index < operands.length; index++) {
    const operand = operands[index];
    if (typeof operand !== 'object' || !isNDArray(operand)) continue;
    checkUsable(call, operand);
    const { claim } = operand[holdKey];
    if (!first) first = claim;
    else if (!claim.context.is(first.context)) throw wrongContext(call, first.context, claim.context);
  }
  if (!first) throw notAnArray(call, operands[0]);
  const stream = options?.stream;
  if (stream === undefined && !current.hasRunAStream) return streamsOf(first.context).default;
  return current.streamFor(call, first, stream);
}

/** As `chooseStream`, for a call whose options may have arrays too. */
export function chooseStreamWithOptions(call: string, args: readonly unknown[], options?: StreamOptions): StreamState {
  return chooseStream(call, options ? [...args, ...Object.values(options)] : args, options);
}

/** The options that keep each part of a composed call on the stream that it was given. */
export function onStreamOf(options: StreamOptions | undefined): StreamOptions {
  return options?.stream === undefined ? {} : { stream: options.stream };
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
export function chooseStreamForNew(
  call: string,
  dtype: DType,
  options: CreateOptions | undefined,
  ...keys: string[]
): StreamState {
  if (typeof dtype === 'object' || typeof dtype === 'number') {
    const remedy = 'A shape is one list, and options come after the type, which may be undefined.';
    throw invalid(call, "an element type, such as 'float32'", dtype, remedy);
  }
  checkDType(call, dtype);
  checkOptions(call, options, [...keys, 'context', 'stream']);
  return current.chooseStream(call, options);
}

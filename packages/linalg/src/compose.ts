// The array package's `compose`, with what the solvers need on top. They make arrays of their own, so the operands' context is
// made current, which the array package's cheap calls do not pay for. And their launches depend on the `Overrides` in force.

import type { NDArray } from '@cu/array';
import { checkArray, compose as composeOperations, composeWhole as composeWholeOperations } from '@cu/array/internal';
import type { StreamOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import { currentOverrides } from './target.ts';

function composer(composeArrays: typeof composeOperations) {
  return <R>(
    call: string,
    arrays: readonly NDArray[],
    settings: readonly unknown[],
    options: StreamOptions | undefined,
    keys: readonly string[],
    body: (stream: StreamState) => R,
  ): R => {
    for (const x of arrays) checkArray(call, x);
    return composeArrays(call, [...arrays, ...settings, currentOverrides()], options, keys, (stream) =>
      options?.stream ? body(stream) : stream.context.borrowed.run(() => body(stream)),
    );
  };
}

/**
 * Checks a call's arrays and the keys of its options, and runs `body` in a scope. The arrays' context and the call's stream
 * are current there, so no operation of `body` needs to be told of them. `settings` must have all its other arguments, since a
 * later call that has the same is replayed.
 */
export const compose = composer(composeOperations);

/** As `compose`, for a call that does not fuse with a scope around it. */
export const composeWhole = composer(composeWholeOperations);

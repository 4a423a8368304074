// Calls that are made of other operations on arrays.

import type { NDArray } from '@cu/array';
import { checkArray, compose as composeOperations } from '@cu/array/internal';
import type { StreamOptions } from '@cu/context';

/**
 * Checks a call's arrays and the keys of its options, and runs `body` in a scope. The arrays' context and the call's stream
 * are current there, so no operation of `body` needs to be told of them.
 */
export function compose<R>(
  call: string,
  arrays: readonly NDArray[],
  options: StreamOptions | undefined,
  keys: readonly string[],
  body: () => R,
): R {
  for (const x of arrays) checkArray(call, x);
  return composeOperations(call, arrays, options, keys, ({ context }) =>
    options?.stream ? body() : context.borrowed.run(body),
  );
}

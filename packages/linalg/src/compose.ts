// Calls that are made of other operations on arrays.

import { type NDArray, scope } from '@cu/array';
import { checkArray, chooseStream } from '@cu/array/internal';
import { checkOptions } from '@cu/base';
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
  checkOptions(call, options, [...keys, 'stream']);
  for (const x of arrays) checkArray(call, x);
  const { context } = chooseStream(call, arrays, options);
  return (options?.stream ?? context.borrowed).run(() => scope(body));
}

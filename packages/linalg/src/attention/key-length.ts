// The option `keyLength`, and its check on the device.

import type { DType } from '@cu/array';
import { CheckArgument, foundLate, reportBadValue } from '@cu/array/internal';
import { cudaError } from '@cu/base';
import { type Pointer, type Value, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { call } from './problem.ts';

/** The error of a key length that is out of range. */
export function badKeyLength(given: number | bigint, keys: number, ...more: string[]) {
  return cudaError(
    'CU_INDEX_OUT_OF_RANGE',
    `${call} was given the key length ${given}, and has ${keys} keys.`,
    ...more,
  );
}

/** The argument for the slot of `clampKeyLength`. */
export function keyLengthCheck(dtype: DType, keys: number): CheckArgument {
  return new CheckArgument((bits) =>
    badKeyLength(dtype === 'uint64' ? bits : BigInt.asIntN(64, bits), keys, foundLate),
  );
}

/**
 * In a kernel: the count in range that is nearest to `length`. One that is out of range is reported, inside `guard` if only
 * some threads may write.
 */
export function clampKeyLength(
  length: AnyValue,
  keys: Value<'uint32'>,
  slot: Pointer<'uint64'>,
  guard = (report: () => void): void => report(),
): Value<'uint32'> {
  const given = length.to('int64');
  const count = given.max(0).min(keys.to('int64'));
  guard(() => when(count.ne(given), () => reportBadValue(slot, given.to('uint64'))));
  return count.to('uint32');
}

// Real numbers as unsigned integers in the same order, and back. Unlike the keys of a sort, these tell -0 from 0.

import { type DType, dtypes } from '@cu/base';
import { type ScalarType, select } from '@cu/kernel';
import { type AnyValue, unsignedOf } from '@cu/kernel/internal';
import type { Unsigned } from './table.ts';

/** The type of the ordinals of `dtype`. They have as many bits that matter as it has. */
export function ordinalType(dtype: DType): Unsigned {
  return dtypes[dtype].bytes > 4 ? 'uint64' : 'uint32';
}

/** The greatest ordinal. For floats it stands for a NaN, as 0 does. */
export function lastOrdinal(dtype: DType): bigint {
  return 2n ** BigInt(8 * dtypes[dtype].bytes) - 1n;
}

/** The place of a value among all of its type. A NaN is below or above all numbers, by its sign. */
export function ordinalOf(value: AnyValue): AnyValue {
  const { type } = value;
  if (type === 'bool') return value.to('uint32');
  const bits: AnyValue = value.bitsAs(unsignedOf(type)).to(ordinalType(type));
  return flipped(type, bits, bits.gt(lastOrdinal(type) / 2n));
}

/** The value that has this ordinal. */
export function fromOrdinal(type: ScalarType, ordinal: AnyValue): AnyValue {
  if (type === 'bool') return ordinal.and(1).ne(0);
  return flipped(type, ordinal, ordinal.le(lastOrdinal(type) / 2n))
    .to(unsignedOf(type))
    .bitsAs(type);
}

function flipped(type: ScalarType, bits: AnyValue, isNegative: AnyValue): AnyValue {
  const { kind } = dtypes[type];
  const all = lastOrdinal(type);
  if (kind === 'uint') return bits;
  const signFlipped = bits.xor(all / 2n + 1n);
  return kind === 'int' ? signFlipped : select(isNegative, bits.xor(all), signFlipped);
}

// How one number is checked and written.

import { bytesPerElement, dtypes, encodeHalf, isHalf, isInteger } from '@cu/base';
import type { DType } from '@cu/context';

/** Writes one kind of value. `write` returns false for a value that does not fit. */
export interface Encoder {
  /** What fits, for messages. */
  readonly takes: string;
  write(view: DataView, offset: number, value: unknown): boolean;
}

/** Numbers from here up round to infinity as a float32. */
export const float32Limit = 2 ** 128 - 2 ** 103;

/** Whole numbers of `size` bytes. Where the sign is not known, the range of both is taken. */
export function integers(size: number, sign: 'signed' | 'unsigned' | 'either'): Encoder {
  const half = 1n << BigInt(8 * size - 1);
  const [min, max] = [sign === 'unsigned' ? 0n : -half, sign === 'signed' ? half - 1n : 2n * half - 1n];
  const [least, most] = [
    Math.max(Number(min), Number.MIN_SAFE_INTEGER),
    Math.min(Number(max), Number.MAX_SAFE_INTEGER),
  ];
  return {
    takes: `a whole number from ${min} to ${max}${size > 4 ? ' (a bigint, past 2^53)' : ''}`,
    write(view, offset, value) {
      if (typeof value === 'number') {
        if (!Number.isInteger(value) || value < least || value > most) return false;
        if (size <= 8) return writeNumber(view, offset, size, value);
      } else if (typeof value !== 'bigint' || value < min || value > max) return false;
      if (size < 8) return writeNumber(view, offset, size, Number(value));
      view.setBigUint64(offset, BigInt(value), true);
      if (size > 8) view.setBigUint64(offset + 8, BigInt(value) >> 64n, true);
      return true;
    },
  };
}

function writeNumber(view: DataView, offset: number, size: number, value: number): true {
  if (size === 1) view.setInt8(offset, value);
  else if (size === 2) view.setInt16(offset, value, true);
  else view.setInt32(offset, value, true);
  if (size === 8) view.setInt32(offset + 4, Math.floor(value / 2 ** 32), true);
  return true;
}

/** `true`, `false`, 0 and 1. */
export const booleans: Encoder = {
  takes: 'true or false',
  write: (view, offset, value) =>
    (typeof value === 'boolean' || value === 0 || value === 1) && writeNumber(view, offset, 1, Number(value)),
};

/** The numbers of an element type. A float is rounded, but not to infinity. */
export function encoderOf(dtype: DType): Encoder {
  if (isInteger(dtype)) return integers(bytesPerElement(dtype), dtypes[dtype].kind === 'uint' ? 'unsigned' : 'signed');
  return {
    takes: dtype === 'float64' ? 'a number' : `a number that a ${dtype} can hold`,
    write(view, offset, value) {
      if (typeof value !== 'number') return false;
      if (isHalf(dtype)) {
        const bits = encodeHalf(dtype, value);
        return bits !== undefined && writeNumber(view, offset, 2, bits);
      }
      if (dtype === 'float64') view.setFloat64(offset, value, true);
      else if (Math.abs(value) >= float32Limit && Number.isFinite(value)) return false;
      else view.setFloat32(offset, value, true);
      return true;
    },
  };
}

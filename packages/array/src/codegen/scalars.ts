// Host items as arguments of a kernel, so that a new value compiles nothing.

import { type DType, dtypes, encodeHalf, invalid, isHalf, rangeOf } from '@cu/base';
import type { Item } from '../core/dtype.ts';
import { isComplex } from '../core/host-items.ts';

/**
 * Appends to `args` an argument for each of `partTypes(types)`. Items are converted as `cu.array` converts them, so an
 * integer that its dtype cannot hold is refused.
 */
export function scalarArguments(
  call: string,
  types: readonly DType[],
  items: readonly Item[],
  args: unknown[] = [],
): unknown[] {
  for (let index = 0; index < types.length; index++) {
    const dtype = types[index] as DType;
    const item = items[index] as Item;
    const { kind, part } = dtypes[dtype];
    if (typeof item !== 'object') {
      if (kind === 'complex') args.push(converted(call, item, part), 0);
      else args.push(converted(call, item, dtype));
    } else if (kind === 'complex' && isComplex(item)) {
      args.push(converted(call, item.re, part), converted(call, item.im, part));
    } else if (kind === 'bool' && isComplex(item)) args.push(item.re !== 0 || item.im !== 0);
    else throw invalid(call, `a value that ${dtype} can hold`, item);
  }
  return args;
}

function converted(call: string, item: number | bigint | boolean, dtype: DType): Item {
  const number = Number(item);
  if (dtype === 'float32') return Math.fround(number);
  if (dtype === 'float64') return number;
  if (dtype === 'bool') return number !== 0;
  if (isHalf(dtype)) {
    return encodeHalf(dtype, number) === undefined ? number * Number.POSITIVE_INFINITY : number;
  }
  const whole = typeof item === 'bigint' ? item : Math.trunc(number);
  const [least, end] = rangeOf(dtype);
  if (whole >= least && whole < end) return Number.isSafeInteger(Number(whole)) ? Number(whole) : BigInt(whole);
  throw invalid(call, `a value that ${dtype} can hold`, item, 'For other values, convert the array with astype().');
}

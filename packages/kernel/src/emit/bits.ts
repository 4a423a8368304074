// Shifts, and counts of bits.

import { convert } from './conversion.ts';
import { bitsOf, emit, operandText, Register, registerOf, wrapNarrow } from './instruction.ts';
import { noOperator, operate } from './operators.ts';
import { isInteger, valueTypes } from './types.ts';

/** Shifts by a count of any integer type. A count past the width shifts every bit out. */
export function shift(name: 'shl' | 'shr', value: Register, count: unknown): Register {
  const { type } = value;
  registerOf(name, value);
  if (!isInteger(type)) throw noOperator(name, type);
  const amount = count instanceof Register && isInteger(count.type) ? narrowCount(count) : count;
  const suffix = name === 'shl' ? bitsOf(type) : valueTypes[type].arithmetic;
  return wrapNarrow(emit(type, `${name}.${suffix}`, value, operandText(name, 'uint32', amount)));
}

/** Counts the bits that are set, or the zeros before the highest. */
export function countBits(name: 'popCount' | 'leadingZeros', value: Register): Register<'uint32'> {
  const { type } = value;
  registerOf(name, value);
  if (!isInteger(type) || valueTypes[type].bytes < 4) throw noOperator(name, type);
  return emit('uint32', `${name === 'popCount' ? 'popc' : 'clz'}.${bitsOf(type)}`, value);
}

function narrowCount(count: Register): Register {
  return convert(valueTypes[count.type].bytes === 8 ? operate('min', convert(count, 'uint64'), 64) : count, 'uint32');
}

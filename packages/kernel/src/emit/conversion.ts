// From one type to another: by value, or by bits.

import { roundToHalf, widenHalf } from './halves.ts';
import { emit, emitMove, type Register, registerOf, wrapNarrow } from './instruction.ts';
import { choose, compare, operate } from './operators.ts';
import { traceError } from './trace.ts';
import { checkType, isHalf, isInteger, isPacked, type ValueType, valueTypes } from './types.ts';

/** The value as a `type`. */
export function convert(value: Register, type: ValueType): Register {
  checkType('to', type);
  registerOf('to', value);
  const [from, to] = [valueTypes[value.type], valueTypes[type]];
  if (value.type === type) return emitMove(type, value);
  if (isPacked(value.type) || isPacked(type)) {
    throw traceError(
      `to cannot convert a ${value.type} to a ${type}.`,
      'Take a pair apart with unpack(), and make one with pack().',
    );
  }
  if (value.type === 'bool') return choose(type, value, 1, 0);
  if (type === 'bool') return compare('ne', value, 0);
  if (isHalf(value.type)) return type === 'float32' ? widenHalf(value) : convert(widenHalf(value), type);
  if (type === 'bfloat16') return roundToHalf(type, value.type === 'float32' ? value : roundToOdd(value));

  const suffixes = `${to.arithmetic}.${from.arithmetic}`;
  if (to.kind === 'float') {
    return emit(type, from.kind === 'float' && to.bytes > from.bytes ? `cvt.${suffixes}` : `cvt.rn.${suffixes}`, value);
  }
  if (from.kind === 'float') {
    return to.bytes < 4 ? convert(convert(value, 'int32'), type) : emit(type, `cvt.rzi.${suffixes}`, value);
  }
  return wrapNarrow(from.register === to.register ? emitMove(type, value) : emit(type, `cvt.${suffixes}`, value));
}

/** The bits of the value, as a `type` of the same size. */
export function reinterpret(value: Register, type: ValueType): Register {
  checkType('bitsAs', type);
  registerOf('bitsAs', value);
  if (valueTypes[type].bytes !== valueTypes[value.type].bytes || type === 'bool' || value.type === 'bool') {
    throw traceError(`bitsAs cannot take a ${value.type} for a ${type}.`, 'Both must be numbers of the same size.');
  }
  if (isHalf(type) && isInteger(value.type)) return emit(type, 'cvt.u16.u32', value);
  if (isHalf(value.type) && isInteger(type)) {
    return emit(type, `cvt.${valueTypes[type].arithmetic}.${valueTypes[type].memory}`, value);
  }
  return wrapNarrow(emitMove(type, value));
}

/** A float32 whose last bit says whether any were lost, so that rounding it again is as good as rounding once. */
function roundToOdd(value: Register): Register {
  const truncated = emit('float32', `cvt.rz.f32.${valueTypes[value.type].arithmetic}`, value);
  const isInexact = compare('ne', value, convert(truncated, value.type));
  return reinterpret(operate('or', reinterpret(truncated, 'uint32'), convert(isInexact, 'uint32')), 'float32');
}

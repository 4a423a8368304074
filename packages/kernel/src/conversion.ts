// From one type to another: by value, or by bits.

import { instruction, move, registerOf, wrapped } from './instruction.ts';
import { choose, compare } from './operators.ts';
import { traceError } from './trace.ts';
import { checkType, isHalf, isInteger, type ScalarType, scalarTypes } from './types.ts';
import type { AnyValue, Value } from './value.ts';

/** The value as a `type`. */
export function convert(value: Value, type: ScalarType): AnyValue {
  checkType('to', type);
  registerOf('to', value);
  const [from, to] = [scalarTypes[value.type], scalarTypes[type]];
  if (value.type === type) return move(type, value);
  if (value.type === 'bool') return choose(type, value, 1, 0);
  if (type === 'bool') return compare('ne', value, 0);
  if (isHalf(value.type)) return type === 'float32' ? widenHalf(value) : convert(widenHalf(value), type);
  if (type === 'bfloat16') return roundToBfloat16(value.type === 'float32' ? value : roundToOdd(value));

  const suffixes = `${to.arithmetic}.${from.arithmetic}`;
  if (to.kind === 'float') {
    return instruction(
      type,
      from.kind === 'float' && to.bytes > from.bytes ? `cvt.${suffixes}` : `cvt.rn.${suffixes}`,
      value,
    );
  }
  if (from.kind === 'float') {
    return to.bytes < 4 ? convert(convert(value, 'int32'), type) : instruction(type, `cvt.rzi.${suffixes}`, value);
  }
  return wrapped(from.register === to.register ? move(type, value) : instruction(type, `cvt.${suffixes}`, value));
}

/** The bits of the value, as a `type` of the same size. */
export function reinterpret(value: Value, type: ScalarType): AnyValue {
  checkType('bitsAs', type);
  registerOf('bitsAs', value);
  if (scalarTypes[type].bytes !== scalarTypes[value.type].bytes || type === 'bool' || value.type === 'bool') {
    throw traceError(`bitsAs cannot take a ${value.type} for a ${type}.`, 'Both must be numbers of the same size.');
  }
  if (isHalf(type) && isInteger(value.type)) return instruction(type, 'cvt.u16.u32', value);
  if (isHalf(value.type) && isInteger(type)) {
    return instruction(type, `cvt.${scalarTypes[type].arithmetic}.${scalarTypes[type].memory}`, value);
  }
  return wrapped(move(type, value));
}

function widenHalf(half: Value): Value<'float32'> {
  if (half.type === 'float16') return instruction('float32', 'cvt.f32.f16', half);
  return half.bitsAs('uint16').to('uint32').shl(16).bitsAs('float32');
}

/** Devices before sm_80 have no instruction for it. */
function roundToBfloat16(value: Value): Value<'bfloat16'> {
  const bits = value.bitsAs('uint32');
  const nearest = bits.add(0x7fff).add(bits.shr(16).and(1)).shr(16);
  return instruction('bfloat16', 'cvt.u16.u32', choose('uint32', value.ne(value), 0x7fff, nearest));
}

/** A float32 whose last bit says whether any were lost, so that rounding it again is as good as rounding once. */
function roundToOdd(value: Value): Value<'float32'> {
  const truncated = instruction('float32', `cvt.rz.f32.${scalarTypes[value.type].arithmetic}`, value);
  const isInexact = value.ne(truncated.to(value.type));
  return truncated.bitsAs('uint32').or(isInexact.to('uint32')).bitsAs('float32');
}

// Two 16-bit floats in one register. Every device gives the same bits, whether it has an instruction for the pair or not.

import { asFma, roundToHalf, widenHalf } from './halves.ts';
import { emit, emitMove, Register, registerOf } from './instruction.ts';
import { tracing } from './trace.ts';
import { halfOf, type PackedType, valueTypes } from './types.ts';

type Pair = Register<PackedType>;

/** The pair of two halves. The first has the lower bits, and so the lower address. */
export function packHalves(type: PackedType, low: Register, high: Register): Register {
  return emit(type, 'mov.b32', `{${registerOf('pack', low)}, ${registerOf('pack', high)}}`);
}

/** The pair that is nearest to two float32s. */
export function packRounded(type: PackedType, low: Register, high: Register): Register {
  const rounded = (value: Register): Register => roundToHalf(halfOf[type], value);
  return tracing('pack').byArchitecture(
    () => packHalves(type, rounded(low), rounded(high)),
    () => emit(type, `cvt.rn.${valueTypes[type].arithmetic}.f32`, high, low),
  );
}

/** The halves of a pair. */
export function unpackHalves(pair: Pair): [low: Register, high: Register] {
  const trace = tracing('unpack');
  const half = (): Register => new Register(halfOf[pair.type], trace.register('b16'), trace.scope);
  const [low, high] = [half(), half()];
  trace.emit('mov.b32', `{${low.register}, ${high.register}}`, registerOf('unpack', pair));
  return [low, high];
}

/** Applies an operator to pairs of one type. `onHalves` applies it to one half of each. */
export function operateOnPairs(
  name: string,
  operands: readonly Register[],
  onHalves: (...halves: Register[]) => Register,
): Register {
  const [a, b] = operands as [Pair, Pair];
  const { type } = a;
  const { arithmetic } = valueTypes[type];
  const isRounded = ['add', 'sub', 'mul', 'mulAdd'].includes(name);
  const direct = (): Register =>
    emit(type, `${name.replace('mulAdd', 'fma')}${isRounded ? '.rn' : ''}.${arithmetic}`, ...operands);
  const oneByOne = (): Register => {
    const halves = operands.map((operand) => unpackHalves(operand as Pair));
    const side = (at: 0 | 1): Register =>
      (name === 'mulAdd' ? fusedBfloat16 : onHalves)(...halves.map((both) => both[at]));
    return packHalves(type, side(0), side(1));
  };
  if (name === 'div') return oneByOne();
  if (type === 'float16x2' && name !== 'min' && name !== 'max') return direct();
  return tracing(name).byArchitecture(oneByOne, asFma(name, a, b) ?? direct);
}

/** `a * b + c`, rounded once. Of the float32s on either side of it, the odd one rounds as the exact result does. */
function fusedBfloat16(...halves: Register[]): Register {
  const widened = halves.map(widenHalf);
  const [below, above] = [emit('float32', 'fma.rm.f32', ...widened), emit('float32', 'fma.rp.f32', ...widened)];
  const isOdd = emit('bool', 'setp.ne.u32', emit('uint32', 'and.b32', emitMove('uint32', below), '1'), '0');
  return roundToHalf('bfloat16', emit('float32', 'selp.f32', below, above, isOdd));
}

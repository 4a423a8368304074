// The 16-bit floats. Whatever instructions an operator takes, its result has the bits that float32 arithmetic and one rounding
// give, on every device.

import type { Half } from '@cu/base';
import { emit, emitMove, type Register, registerFrom } from './instruction.ts';
import { tracing } from './trace.ts';
import { valueTypes } from './types.ts';

/** Applies an operator to halves of one type. `inFloat32` applies it to them once they are widened. */
export function operateOnHalves(
  name: string,
  operands: readonly Register[],
  inFloat32: (...widened: Register[]) => Register,
): Register {
  const [a, b] = operands as [Register<Half>, Register];
  const { type } = a;
  const widely = (): Register => roundToHalf(type, inFloat32(...operands.map(widenHalf)));
  if (type === 'float16') {
    if (name === 'div') return roundToHalf(type, divideWidened(widenHalf(a), widenHalf(b)));
    const opcode = float16Opcodes[name];
    return opcode ? emit(type, opcode, ...operands) : widely();
  }
  const direct = name === 'neg' || name === 'abs' ? () => emit(type, `${name}.bf16`, a) : asFma(name, a, b);
  return direct ? tracing(name).byArchitecture(widely, direct) : widely();
}

const float16Opcodes: Partial<Record<string, string>> = {
  add: 'add.rn.f16',
  sub: 'sub.rn.f16',
  mul: 'mul.rn.f16',
  neg: 'neg.f16',
  abs: 'abs.f16',
};

/** What emits a sum, a difference or a product of bfloat16s, or of pairs of them, on sm_80, which has only `fma` for them. */
export function asFma(name: string, a: Register, b: Register): (() => Register) | undefined {
  const { type } = a;
  const terms = { add: [a, 1, b], sub: [b, -1, a], mul: [a, b, -0] }[name];
  const opcode = `fma.rn.${valueTypes[type].arithmetic}`;
  return terms && (() => emit(type, opcode, ...terms.map((term) => registerFrom(name, type, term))));
}

/**
 * A quotient of two float16s that rounds to the right one, without the branch of `div.rn`. Nothing here leaves the range
 * of float32. The remainder is a NaN if an operand is special, and the first guess is then right.
 */
function divideWidened(a: Register, b: Register): Register {
  const float = (opcode: string, ...operands: Register[]): Register => emit('float32', opcode, ...operands);
  const inverse = float('rcp.approx.ftz.f32', b);
  const guess = float('mul.rn.f32', a, inverse);
  const remainder = float('fma.rn.f32', float('neg.f32', guess), b, a);
  const isInexact = emit('bool', 'setp.ne.f32', remainder, '0f00000000');
  return float('selp.f32', float('fma.rn.f32', remainder, inverse, guess), guess, isInexact);
}

/** A 16-bit float as a float32, which is exact. */
export function widenHalf(half: Register): Register<'float32'> {
  if (half.type === 'float16') return emit('float32', 'cvt.f32.f16', half);
  return emitMove('float32', emit('uint32', 'shl.b32', emit('uint32', 'cvt.u32.u16', half), '16'));
}

/** The 16-bit float that is nearest to a float32, or the even one of two. */
export function roundToHalf(type: Half, value: Register): Register {
  if (type === 'float16') return emit(type, 'cvt.rn.f16.f32', value);
  // The conversion of a pair runs at several times the rate of the single one.
  const asPair = (): Register => emit(type, 'cvt.u16.u32', emit('uint32', 'cvt.rn.bf16x2.f32', '0f00000000', value));
  return tracing('to').byArchitecture(() => roundByBits(value), asPair);
}

function roundByBits(value: Register): Register {
  const word = (opcode: string, ...operands: (Register | string)[]) => emit('uint32', opcode, ...operands);
  const bits = emitMove('uint32', value);
  const biased = word('add.u32', bits, `${0x7fff}`);
  const lastKeptBit = word('and.b32', word('shr.u32', bits, '16'), '1');
  const nearest = word('shr.u32', word('add.u32', biased, lastKeptBit), '16');
  const isNan = emit('bool', 'setp.neu.f32', value, value);
  return emit('bfloat16', 'cvt.u16.u32', word('selp.b32', `${0x7fff}`, nearest, isNan));
}

// Between the 16-bit floats and float32, in which their arithmetic is done. Devices before sm_80 have no instructions
// for bfloat16, so that is converted by its bits.

import { emit, emitMove, type Register } from './instruction.ts';

/** A 16-bit float as a float32, which is exact. */
export function widenHalf(half: Register): Register<'float32'> {
  if (half.type === 'float16') return emit('float32', 'cvt.f32.f16', half);
  return emitMove('float32', emit('uint32', 'shl.b32', emit('uint32', 'cvt.u32.u16', half), '16'));
}

/** The 16-bit float that is nearest to a float32, or the even one of two. */
export function roundToHalf(type: 'float16' | 'bfloat16', value: Register): Register {
  if (type === 'float16') return emit(type, 'cvt.rn.f16.f32', value);
  const word = (opcode: string, ...operands: (Register | string)[]) => emit('uint32', opcode, ...operands);
  const bits = emitMove('uint32', value);
  const biased = word('add.u32', bits, `${0x7fff}`);
  const lastKeptBit = word('and.b32', word('shr.u32', bits, '16'), '1');
  const nearest = word('shr.u32', word('add.u32', biased, lastKeptBit), '16');
  const isNan = emit('bool', 'setp.neu.f32', value, value);
  return emit(type, 'cvt.u16.u32', word('selp.b32', `${0x7fff}`, nearest, isNan));
}

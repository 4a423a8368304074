// Division of integers by a constant, by Granlund and Montgomery's multiplication. The driver's compiler does not do this,
// even for a power of two, and takes some twenty instructions for any `div`.

import { bitsOf, emit, type Register } from './instruction.ts';
import { valueTypes } from './types.ts';

/** The quotient, rounded toward zero, or the remainder, of a 32-bit or 64-bit integer by a positive constant of its type. */
export function divideByConstant(name: 'div' | 'rem', n: Register, divisor: bigint): Register {
  const { type } = n;
  const { kind, bytes, arithmetic } = valueTypes[type];
  const width = BigInt(8 * bytes);
  const op = (opcode: string, ...operands: (Register | bigint)[]): Register =>
    emit(
      type,
      `${opcode}.${opcode === 'and' ? bitsOf(type) : arithmetic}`,
      ...operands.map((each) =>
        typeof each === 'bigint' ? `0x${BigInt.asUintN(8 * bytes, each).toString(16)}` : each,
      ),
    );
  const isPowerOfTwo = (divisor & (divisor - 1n)) === 0n;
  /** The logarithm to base 2, rounded up. */
  const log = BigInt((2n * divisor - 1n).toString(2).length - 1);
  if (kind === 'uint' && isPowerOfTwo) return name === 'div' ? op('shr', n, log) : op('and', n, divisor - 1n);

  const unsigned = (): Register => {
    const high = op('mul.hi', n, (((1n << log) - divisor) << width) / divisor + 1n);
    return op('shr', op('add', high, op('shr', op('sub', n, high), 1n)), log - 1n);
  };
  const signed = (): Register => {
    const sign = op('shr', n, width - 1n);
    if (isPowerOfTwo) return op('shr', op('add', n, op('and', sign, divisor - 1n)), log);
    const high = op('mul.hi', n, (1n << (width + log - 1n)) / divisor + 1n);
    return op('sub', op('shr', op('add', n, high), log - 1n), sign);
  };
  const quotient = kind === 'uint' ? unsigned() : signed();
  return name === 'div' ? quotient : op('mad.lo', quotient, -divisor, n);
}

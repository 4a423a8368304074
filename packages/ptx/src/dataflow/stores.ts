// Which of a kernel's pointers it may store through.

import type { PtxFunction } from '../tree.ts';
import { sumsOf } from './addresses.ts';
import { valuesOf } from './definitions.ts';

/** These neither write to what a pointer or a handle stands for, nor pass it on. */
const readers = new Set('ld ldu tex tld4 suld setp isspacep prefetch prefetchu'.split(' '));

/** For each parameter of a kernel, whether its memory may be written. Any use that is not followed counts as a write. */
export function storesOf(kernel: PtxFunction): boolean[] {
  const values = valuesOf(kernel);
  const sums = sumsOf(kernel, values);
  let written = 0n;
  for (const value of values) {
    const { instruction, inputs } = value;
    if (!instruction || readers.has(instruction.opcode)) continue;
    // An asynchronous copy writes only through its first operand.
    const used = instruction.opcode === 'cp' ? inputs.slice(0, 1) : inputs;
    const followed = sums.get(value)?.bases ?? 0n;
    for (const input of used.flat()) written |= (sums.get(input)?.bases ?? 0n) & ~followed;
  }
  return kernel.params.map((_, index) => (written & (1n << BigInt(index))) !== 0n);
}

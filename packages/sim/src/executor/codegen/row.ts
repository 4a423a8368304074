import type { Operation } from './operation.ts';
import type { Type } from './types.ts';

/** One form of an instruction. */
export interface InstructionRow {
  readonly opcode: string;
  /** A modifier that makes it another instruction than the opcode's other rows are, as `st.async` is. */
  readonly variant: string | undefined;
  /** The types that it takes as its last. Empty for an instruction without one. */
  readonly types: readonly string[];
  /** The fewest and the most operands. */
  readonly arity: readonly [number, number];
  /** Writes its code. */
  readonly emit: (op: Operation, type: Type) => void;
}

/** Makes a row. `name` is an opcode, and may have a variant after a dot. `types` has spaces between its names. */
export function row(
  name: string,
  types: string,
  arity: number | [number, number],
  emit: InstructionRow['emit'],
): InstructionRow {
  const [opcode = '', variant] = name.split('.');
  return {
    opcode,
    variant,
    types: types.split(' ').filter(Boolean),
    arity: Array.isArray(arity) ? arity : [arity, arity],
    emit,
  };
}

/** The untyped widths of a register. */
export const BITS = 'b16 b32 b64';
/** The signed types of arithmetic. */
export const SIGNED = 's16 s32 s64';
/** The integer types of arithmetic. */
export const INTEGERS = `u16 u32 u64 ${SIGNED}`;
/** The 16-bit floats, single and paired. */
export const HALVES = 'f16 f16x2 bf16 bf16x2';
/** The floating-point types of arithmetic. */
export const FLOATS = `f32 f64 ${HALVES}`;

import type { Instruction } from '@cu/ptx';
import type { InstructionRow } from '../codegen/row.ts';
import { TYPES, type Type, U32 } from '../codegen/types.ts';
import { invalidPtx } from '../errors.ts';
import { BIT_ROWS } from './arithmetic/bits.ts';
import { COMPARISON_ROWS } from './arithmetic/comparison.ts';
import { CONVERSION_ROWS } from './arithmetic/conversion.ts';
import { FLOAT_ROWS } from './arithmetic/float.ts';
import { INTEGER_ROWS } from './arithmetic/integer.ts';
import { MOVE_ROWS } from './arithmetic/move.ts';
import { VIDEO_ROWS } from './arithmetic/video.ts';
import { ATOMIC_ROWS } from './atomic.ts';
import { CALL_ROWS } from './calls.ts';
import { CLUSTER_ROWS } from './cluster.ts';
import { CONTROL_ROWS } from './control.ts';
import { MEMORY_ROWS } from './memory.ts';
import { SYNC_ROWS } from './sync.ts';
import { ASYNC_COPY_ROWS } from './units/async-copy.ts';
import { BULK_ROWS } from './units/bulk.ts';
import { MATRIX_ROWS } from './units/matrix.ts';
import { MEMORY_BARRIER_ROWS } from './units/memory-barrier.ts';
import { TEXTURE_ROWS } from './units/texture.ts';
import { WARPGROUP_ROWS } from './units/warpgroup.ts';

/** The instructions that work out their first operand from the others, and do nothing else. */
const ARITHMETIC_ROWS = [
  BIT_ROWS,
  COMPARISON_ROWS,
  CONVERSION_ROWS,
  FLOAT_ROWS,
  INTEGER_ROWS,
  MOVE_ROWS,
  VIDEO_ROWS,
].flat();

const UNIT_ROWS = [ASYNC_COPY_ROWS, BULK_ROWS, MATRIX_ROWS, MEMORY_BARRIER_ROWS, TEXTURE_ROWS, WARPGROUP_ROWS].flat();
const ROWS = [
  ARITHMETIC_ROWS,
  ATOMIC_ROWS,
  CALL_ROWS,
  CLUSTER_ROWS,
  CONTROL_ROWS,
  MEMORY_ROWS,
  SYNC_ROWS,
  UNIT_ROWS,
].flat();

/** The other opcodes of PTX ISA 9.0. A module that has them loads, and only the kernels that use them are refused. */
const NOT_SIMULATED = `
  alloca brkpt clusterlaunchcontrol discard istypep multimem pmevent stackrestore stacksave suq sured tcgen05 txq`;

const rowsByOpcode = new Map<string, InstructionRow[]>(NOT_SIMULATED.match(/\w+/g)?.map((opcode) => [opcode, []]));
for (const row of ROWS) rowsByOpcode.set(row.opcode, [...(rowsByOpcode.get(row.opcode) ?? []), row]);

const arithmetic = new Set(ARITHMETIC_ROWS.map(({ opcode }) => opcode));

/** Whether an opcode works out its first operand from the others, and does nothing else. */
export function isArithmetic(opcode: string): boolean {
  return arithmetic.has(opcode);
}

/** The row for an instruction's opcode, variant and last type, if that is simulated. */
export function findRow({ opcode, modifiers }: Instruction): { row: InstructionRow; type: Type } | undefined {
  const name = modifiers.findLast((modifier) => TYPES.has(modifier));
  const rows = rowsByOpcode.get(opcode)?.filter(({ types }) => (name ? types.includes(name) : types.length === 0));
  const row =
    rows?.find(({ variant }) => variant && modifiers.includes(variant)) ?? rows?.find(({ variant }) => !variant);
  return row && { row, type: TYPES.get(name ?? '') ?? U32 };
}

/** Refuses an instruction that PTX does not have, or that has the wrong number of operands. */
export function checkForm(instruction: Instruction): void {
  const { opcode, operands, line } = instruction;
  if (!rowsByOpcode.has(opcode)) throw invalidPtx(line, `there is no instruction named ${opcode}`);
  const [fewest, most] = findRow(instruction)?.row.arity ?? [0, Infinity];
  if (operands.length < fewest || operands.length > most) {
    const wanted = fewest === most ? fewest : `${fewest} to ${most}`;
    throw invalidPtx(line, `${opcode} takes ${wanted} operands, and has ${operands.length}`);
  }
}

import type { Instruction } from '@cu/ptx';
import { DataFlow } from '../codegen/data-flow.ts';
import { type Linker, named, Operation } from '../codegen/operation.ts';
import type { Routine, Step } from '../codegen/routine.ts';
import { TaintTracker } from '../codegen/taint-tracker.ts';
import { PRED } from '../codegen/types.ts';
import { Writer } from '../codegen/writer.ts';
import { receiveRegisterParams } from '../instructions/calls.ts';
import { findRow, isArithmetic } from '../instructions/table.ts';
import type { Code } from '../runtime/code.ts';

/** Turns one function into JavaScript. */
export function compileRoutine(routine: Routine, linker: Linker): Code {
  const code = new Writer();
  const taints = linker.checks ? new TaintTracker(new DataFlow(routine, isArithmetic), code) : undefined;
  const { line } = routine.declaration;
  const ret: Instruction = { kind: 'instruction', line, guard: undefined, opcode: 'ret', modifiers: [], operands: [] };
  // Control may run off the end of a body, which is to return.
  const end: Step = { kind: 'step', instruction: ret, scope: routine.scope };

  receiveRegisterParams(new Operation(end, routine, linker, code, taints));
  for (const each of [...routine.body, end]) {
    if (each.kind === 'step') compileInstruction(each, new Operation(each, routine, linker, code, taints));
    else if (each.isTarget) code.place(each);
  }
  return code.finish(
    routine.frame,
    routine.declaration.kind === 'entry' && routine.callees.size === 0 && !routine.callsIndirectly,
  );
}

function compileInstruction(step: Step, op: Operation): void {
  const { guard } = op.instruction;
  const { row, type } = findRow(op.instruction) ?? op.unsupported();
  if (row.types.length > 0) op.modifiers.splice(op.modifiers.lastIndexOf(type.name), 1);
  const { taints } = op;
  const condition = ({ name, negated }: NonNullable<typeof guard>) => {
    const test = `${op.word(named(name), PRED)}${negated ? '===' : '!=='}0`;
    return taints?.guard(op.register(named(name)), test) ?? test;
  };
  const emit = () => row.emit(op, type);
  op.code.instruction(
    op.instruction.line,
    guard && (() => condition(guard)),
    taints ? () => taints.around(step, emit) : emit,
  );
  if (op.modifiers.length > 0) op.unsupported();
}

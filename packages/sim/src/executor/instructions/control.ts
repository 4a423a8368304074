import { notePoll } from '../codegen/location.ts';
import type { Operation } from '../codegen/operation.ts';
import { type InstructionRow, row } from '../codegen/row.ts';
import type { Thread } from '../runtime/thread.ts';

function pcOf(op: Operation, name: string): string {
  const label = op.scope.find(name);
  return label?.kind === 'label' ? op.code.pcOf(label) : op.invalid(`needs a label, and ${name} is none`);
}

function nameAt(op: Operation, index: number): string {
  const operand = op.operand(index);
  return operand.kind === 'name' ? operand.name : op.invalid('needs a label');
}

function trap(thread: Thread, line: number): never {
  return thread.fail('CUDA_ERROR_LAUNCH_FAILED', line, 'ran a trap instruction.', 'See why the kernel gives up there.');
}

function missTable(thread: Thread, line: number, index: number): never {
  const deed = `jumped to entry ${index >>> 0} of a table that is shorter.`;
  return thread.fail('CUDA_ERROR_INVALID_PC', line, deed, 'Check the index of the brx.idx.');
}

function branchByIndex(op: Operation): void {
  op.flag('idx');
  op.flag('uni');
  const table = op.scope.find(nameAt(op, 1));
  if (table?.kind !== 'branchtargets') op.invalid('needs a list of .branchtargets');
  const index = op.word(0);
  const targets = table.targets.map((name) => pcOf(op, name));
  op.code.jump(`[${targets.join()}][${index}]??${op.call(missTable, 't', op.instruction.line, index)}`);
}

/** Branches, and the ways in which a thread ends or rests. */
export const CONTROL_ROWS: InstructionRow[] = [
  row('bra', '', 1, (op) => {
    op.flag('uni');
    op.code.jump(pcOf(op, nameAt(op, 0)));
  }),
  row('brx', '', 2, branchByIndex),
  row('exit', '', 0, (op) => op.code.exit()),
  row('trap', '', 0, (op) => op.code.stop(`${op.call(trap, 't', op.instruction.line)};`)),
  row('nanosleep', 'u32', 1, (op) => {
    op.code.emit(`t.rest(${op.word(0)}>>>0);`);
    notePoll(op);
  }),
  // A launch never starts before those that it depends on have ended, so there is nothing to wait for.
  row('griddepcontrol', '', 0, (op) => op.ignore(/^(wait|launch_dependents)$/)),
];

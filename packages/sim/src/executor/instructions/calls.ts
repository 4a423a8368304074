// Arguments and results lie in local memory, and a call copies them between the caller's frame and the callee's.

import type { Operand, Variable } from '@cu/ptx';
import { numberOf } from '../address-space.ts';
import { inFrame, load, store } from '../codegen/location.ts';
import { type Linker, named, type Operation } from '../codegen/operation.ts';
import { type InstructionRow, row } from '../codegen/row.ts';
import { TYPES, type Type, U64 } from '../codegen/types.ts';
import { hex } from '../errors.ts';
import type { CallSite, Code } from '../runtime/code.ts';
import type { Thread } from '../runtime/thread.ts';
import type { Slot } from '../symbols/scope.ts';

/** A register or a constant that is passed in a slot. */
interface Scalar {
  readonly operand: Operand;
  readonly type: Type;
  readonly offset: number;
}

function storeAll(op: Operation, scalars: readonly Scalar[]): void {
  for (const { operand, type, offset } of scalars) store(op, inFrame(offset, type), type, op.read(operand, type));
}

function loadAll(op: Operation, scalars: readonly Scalar[]): void {
  for (const { operand, type, offset } of scalars) op.write(operand, type, load(op, inFrame(offset, type), type));
}

function typeOf(op: Operation, declaration: Variable | undefined): Type {
  const type = declaration?.vectorLength === 1 ? TYPES.get(declaration.type) : undefined;
  return type ?? op.unsupported('a vector or a 128-bit register as a parameter');
}

/** Those of a function's own parameters or results that are registers. */
function ownRegisters(op: Operation, which: 'params' | 'results'): Scalar[] {
  return op.routine.declaration[which].flatMap((declaration, index) => {
    const { offset } = op.routine.frame[which][index] as Slot;
    return declaration.space === 'reg'
      ? [{ operand: named(declaration.name), type: typeOf(op, declaration), offset }]
      : [];
  });
}

/** The start of a function: loads the parameters that are registers. */
export function receiveRegisterParams(op: Operation): void {
  loadAll(op, ownRegisters(op, 'params'));
}

/** The slots of a call's arguments or results. Those that are not variables take the spill area from `firstSpill`. */
function slotsOf(op: Operation, list: Operand | undefined, firstSpill: number, formals: readonly Variable[] = []) {
  const scalars: Scalar[] = [];
  const slots = (list?.kind === 'arguments' ? list.elements : []).map((operand, index): Slot => {
    const meaning = operand.kind === 'name' ? op.scope.find(operand.name) : undefined;
    if (meaning?.kind === 'variable') {
      if (meaning.space !== 'local') op.invalid(`cannot pass ${meaning.declaration.name}: copy it to a .param`);
      return { offset: meaning.address, byteCount: meaning.layout.byteCount };
    }
    const declaration = meaning?.kind === 'register' ? meaning.declaration : formals[index];
    const offset = op.routine.spillOffset + 8 * (firstSpill + index);
    scalars.push({ operand, type: declaration ? typeOf(op, declaration) : U64, offset });
    return { offset, byteCount: 8 };
  });
  return { slots, scalars };
}

function codeAt(thread: Thread, linker: Linker, line: number, lo: number, hi: number): Code {
  const callable = linker.functionAt(lo, hi);
  if (callable) return linker.codeOf(callable, line);
  const deed = `called ${hex(numberOf(lo, hi))}, which is no function of its module.`;
  return thread.fail('CUDA_ERROR_INVALID_PC', line, deed, "Check the pointer, or the object's type.");
}

function call(op: Operation): void {
  op.flag('uni');
  const { code, linker, instruction } = op;
  const { operands, line } = instruction;
  const at = op.operand(0).kind === 'arguments' ? 1 : 0;
  const target = op.operand(at);
  const meaning = target.kind === 'name' ? op.scope.find(target.name) : undefined;
  const callee = meaning?.kind === 'function' ? meaning : undefined;
  const results = slotsOf(op, operands[at - 1], 0);
  const params = slotsOf(op, operands[at + 1], results.slots.length, callee?.declaration.params);

  let found: string;
  if (callee) {
    const { declaration } = callee;
    if (declaration.kind === 'entry') op.invalid(`cannot call the kernel ${declaration.name}`);
    if (declaration.params.length !== params.slots.length) {
      op.invalid(`gives ${declaration.name} ${params.slots.length} of its ${declaration.params.length} arguments`);
    }
    // A function of the module is looked up as it is called, since it may be the one that is being compiled.
    const use = op.taints?.steering.useOf(operands.slice(0, at), op.scope);
    const codeOf = () => linker.codeOf(callee, line, use);
    found = declaration.body ? op.call(codeOf) : code.bind(codeOf());
  } else {
    const { lo, hi } = op.read(target, U64);
    found = op.call(codeAt, 't', code.bind(linker), line, lo, hi);
  }
  const site: CallSite = { line, params: params.slots, results: results.slots };
  storeAll(op, params.scalars);
  code.suspend(`t.call(${found},${code.bind(site)});`);
  loadAll(op, results.scalars);
}

function leave(op: Operation): void {
  op.flag('uni');
  storeAll(op, ownRegisters(op, 'results'));
  if (op.routine.declaration.kind === 'entry') op.code.exit();
  else op.code.stop('t.leave();');
}

/** Calls and returns. */
export const CALL_ROWS: InstructionRow[] = [row('call', '', [1, 4], call), row('ret', '', 0, leave)];

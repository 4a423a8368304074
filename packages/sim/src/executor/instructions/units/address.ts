import type { Operand } from '@cu/ptx';
import { type PointerSpace, WINDOWS } from '../../address-space.ts';
import { readBase, takeSpace } from '../../codegen/location.ts';
import type { Operation } from '../../codegen/operation.ts';
import { constant, U64, type Value } from '../../codegen/types.ts';
import type { Thread } from '../../runtime/thread.ts';
import { add } from '../arithmetic/words.ts';

/** Takes the state space of an instruction that reaches global and shared memory only. */
export function takePointerSpace(op: Operation): PointerSpace {
  const space = takeSpace(op) ?? 'generic';
  return space === 'local' || space === 'param' ? op.invalid(`cannot use .${space} memory`) : space;
}

/** The value of an address operand in a space, for a unit that makes its own accesses. */
export function readAddress(
  op: Operation,
  which: Operand | number,
  given: PointerSpace,
): Value & { space: PointerSpace } {
  const operand = op.operand(which);
  if (operand.kind !== 'address' || operand.rest.length > 0) op.invalid('has an operand that should be an address');
  const offset = constant(U64, operand.offset);
  if (operand.base === undefined) return { ...offset, space: given };
  const base = op.scope.find(operand.base);
  const start = readBase(op, operand.base);
  const space = base?.kind === 'variable' && base.space === 'shared' ? 'shared' : given;
  return { ...(operand.offset === 0n ? start : add(op, U64, start, offset)), space };
}

function missShared(thread: Thread, line: number, what: string): never {
  const deed = `used memory that is not shared for ${what}.`;
  return thread.fail('CUDA_ERROR_INVALID_ADDRESS_SPACE', line, deed, 'Declare it __shared__.');
}

/** An expression for an address that must be in shared memory, though it may be generic. */
export function readSharedAddress(op: Operation, which: number, what: string, given = takePointerSpace(op)): string {
  const { lo, hi, space } = readAddress(op, which, given);
  const miss = () => op.call(missShared, 't', op.instruction.line, op.code.bind(what));
  if (space !== 'shared') op.code.emit(`if(${hi}!==${WINDOWS.shared})${miss()};`);
  return lo;
}

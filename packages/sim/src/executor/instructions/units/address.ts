import type { PointerSpace } from '../../address-space.ts';
import { takeSpace } from '../../codegen/location.ts';
import { named, type Operation } from '../../codegen/operation.ts';
import { constant, U32, U64, type Value } from '../../codegen/types.ts';
import { add } from '../arithmetic/words.ts';

/** Takes the state space of an instruction that reaches global and shared memory only. */
export function takePointerSpace(op: Operation): PointerSpace {
  const space = takeSpace(op) ?? 'generic';
  return space === 'local' || space === 'param' ? op.invalid(`cannot use .${space} memory`) : space;
}

/** The value of an address operand in a space, for a unit that makes its own accesses. */
export function readAddress(op: Operation, which: number, given: PointerSpace): Value & { space: PointerSpace } {
  const operand = op.operand(which);
  if (operand.kind !== 'address' || operand.rest.length > 0) op.invalid(`needs an address as operand ${which + 1}`);
  const offset = constant(U64, operand.offset);
  if (operand.base === undefined) return { ...offset, space: given };
  const base = op.scope.find(operand.base);
  const start = op.read(named(operand.base), base?.kind === 'register' && base.bits < 64 ? U32 : U64);
  const space = base?.kind === 'variable' && base.space === 'shared' ? 'shared' : given;
  return { ...(operand.offset === 0n ? start : add(op, U64, start, offset)), space };
}

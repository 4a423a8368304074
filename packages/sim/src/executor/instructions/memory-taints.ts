import type { Location } from '../codegen/location.ts';
import type { Operation } from '../codegen/operation.ts';
import type { Type } from '../codegen/types.ts';
import { loadDoubt, storeDoubt } from '../runtime/local-taints.ts';
import type { Register } from '../symbols/scope.ts';

/** One element of a load or a store. */
export interface Element {
  readonly location: Location;
  readonly type: Type;
  readonly position: number;
  readonly register: Register | undefined;
}

const indexOf = ({ location, type, position }: Element) =>
  `${location.index}+${type.bits === 64 ? 2 * position : position}`;

/** Gives a loaded register its doubt: a new one if nothing had written the memory, or one that was put on the stack. */
export function doubtLoaded(op: Operation, element: Element): void {
  const { doubts } = op;
  const { location, position, register } = element;
  if (!register || !doubts?.flow.mayBeDoubtful(register)) return;
  const { view, watch, mayBeLocal } = location;
  const isOnlyCopied = doubts.flow.isOnlyCopied(register);
  const kept = op.call(loadDoubt, 't', view, indexOf(element), isOnlyCopied);
  const own = mayBeLocal ? `t.localDoubts===undefined?0:${kept}` : '0';
  const blank = `(${watch}.blanks&${1 << position})!==0?${watch}.doubt(t,${position},${isOnlyCopied})`;
  doubts.give(register, watch ? `${blank}:${own}` : own);
}

/** Puts a stored register's doubt on the stack with it, or confirms it. */
export function doubtStored(op: Operation, element: Element): void {
  if (!op.doubts) return;
  const { location, type, register } = element;
  const doubt = op.doubts.of(register);
  const reasons = [doubt !== '0' && `${doubt}!==0`, location.mayBeLocal && 't.localDoubts!==undefined'].filter(Boolean);
  const call = op.call(storeDoubt, 't', location.view, indexOf(element), type.bits / 8, doubt);
  if (reasons.length > 0) op.code.emit(`if(${reasons.join('||')})${call};`);
}

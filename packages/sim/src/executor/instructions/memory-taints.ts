import type { Location } from '../codegen/location.ts';
import type { Operation } from '../codegen/operation.ts';
import type { Type } from '../codegen/types.ts';
import { loadTaint, storeTaint } from '../runtime/local-taints.ts';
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

/** Gives a loaded register its taint: a new one if nothing had written the memory, or one that was put on the stack. */
export function taintLoaded(op: Operation, element: Element): void {
  const { taints } = op;
  const { location, position, register } = element;
  if (!register || !taints?.flow.mayBeTainted(register)) return;
  const { view, check, mayBeLocal } = location;
  const isOnlyCopied = taints.flow.isOnlyCopied(register);
  const kept = op.call(loadTaint, 't', view, indexOf(element), isOnlyCopied);
  const own = mayBeLocal ? `t.localTaints===undefined?0:${kept}` : '0';
  const blank = `(${check}.uninitialized&${1 << position})!==0?${check}.taint(t,${position},${isOnlyCopied})`;
  taints.give(register, check ? `${blank}:${own}` : own);
}

/** Puts a stored register's taint on the stack with it, or confirms it. */
export function taintStored(op: Operation, element: Element): void {
  if (!op.taints) return;
  const { location, type, register } = element;
  const taint = op.taints.of(register);
  const reasons = [taint !== '0' && `${taint}!==0`, location.mayBeLocal && 't.localTaints!==undefined'].filter(Boolean);
  const call = op.call(storeTaint, 't', location.view, indexOf(element), type.bits / 8, taint);
  if (reasons.length > 0) op.code.emit(`if(${reasons.join('||')})${call};`);
}

// Threads run one at a time and see every store at once, so orders and scopes change no result. They decide what is a race.

import { MemoryScope } from '../checks/sites.ts';
import type { Operation } from '../codegen/operation.ts';
import type { Thread } from '../runtime/thread.ts';

const SCOPES = ['cta', 'cluster', 'gpu', 'gl', 'sys'];

/** Takes the scope modifier, and returns its `MemoryScope`. The default is the device. */
export function takeScope(op: Operation): number {
  const scope = op.option(SCOPES);
  if (scope === 'cta') return MemoryScope.block;
  return scope === 'cluster' ? MemoryScope.cluster : MemoryScope.device;
}

/** Takes the order and the scope of an access, emits the fence of a release, and returns its `MemoryScope`. */
export function takeOrder(op: Operation, isAtomic: boolean): number {
  const memoryScope = takeScope(op);
  op.ignore(/^(weak|mmio)$/);
  // Code from before PTX had orders gets past the first cache with `.cg` and `.cv`.
  const order = op.option(['volatile', 'relaxed', 'acquire', 'release', 'acq_rel', 'cg', 'cv']);
  if (order === 'release' || order === 'acq_rel') emitFence(op, memoryScope);
  return isAtomic || order ? memoryScope : MemoryScope.none;
}

/** With checks on, lets the thread's later strong writes pass on what it has done so far. */
export function emitFence(op: Operation, memoryScope: number): void {
  if (op.linker.checks) op.code.emit(`${op.call(fence, 't', memoryScope)};`);
}

function fence({ order, block: { grid } }: Thread, memoryScope: number): void {
  order?.fence(memoryScope);
  if (memoryScope === MemoryScope.device && grid.sanitizer) grid.sanitizer.hasFenced = true;
}

// NCCL runs the calls of a group side by side, so one that uses memory which another writes gets arbitrary values.

import type { NDArray } from '@cu/array';
import { overlaps } from '@cu/array/internal';
import { cudaError } from '@cu/base';
import { addressOf, type Operation } from './operation.ts';

/** What a call gives or gets, and the hull of its addresses. */
interface Use {
  readonly operation: Operation;
  readonly x: NDArray;
  readonly isWrite: boolean;
  readonly start: number;
  readonly end: number;
}

/** Throws if a call of a group writes memory that another reads or writes. */
export function checkIndependent(operations: readonly Operation[]): void {
  if (operations.length < 2) return;
  const uses = operations.flatMap(usesOf).sort((a, b) => a.start - b.start);
  let open: Use[] = [];
  for (const use of uses) {
    open = open.filter(({ end }) => end > use.start);
    const rival = open.find((other) => conflict(use, other));
    if (rival) {
      const [writer, other] = rival.isWrite ? [rival, use] : [use, rival];
      throw cudaError(
        'CU_INVALID_ARGUMENT',
        `${writer.operation.call} of rank ${writer.operation.rank.rank} writes memory that ${other.operation.call} uses in the same group.`,
        "A group's calls run side by side. Put a call that needs a result in a later group; for an exchange, receive into other memory.",
      );
    }
    open.push(use);
  }
}

function usesOf(operation: Operation): Use[] {
  const { source, target } = operation.task;
  const use = (x: NDArray | undefined, isWrite: boolean): Use[] => {
    if (!x || x.size === 0) return [];
    const base = addressOf(x) - x.form.byteOffset;
    return [{ operation, x, isWrite, start: base + x.form.start, end: base + x.form.end }];
  };
  return [...use(source, false), ...use(target, true)];
}

/** For uses whose hulls meet. */
function conflict(a: Use, b: Use): boolean {
  if (a.operation === b.operation || !(a.isWrite || b.isWrite)) return false;
  return (a.x.isContiguous && b.x.isContiguous) || overlaps(a.x, b.x);
}

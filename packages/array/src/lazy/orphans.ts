// Frees the memory that the program has disposed of and recorded operations still read, by running those.

import { orphans, type Storage } from '../core/storage.ts';
import { minFreedBytes } from './batches.ts';
import { compute, flushWrites } from './flush.ts';
import type { Memory } from './memory.ts';
import { ownedAfter, recorded, type Value } from './value.ts';

/** Frees the orphans, if they add up to `minBytes`, but for those whose readers' results would take more memory than they do. */
export function freeOrphans(minBytes = minFreedBytes): void {
  if (orphans.byteCount < minBytes || recorded.isRunning) return;
  try {
    const due = [...orphans.all].flatMap(holdersOf);
    const values = due.filter(({ write }) => !write);
    flushWrites(
      due.flatMap(({ write }) => write ?? []),
      values,
    );
    compute(values);
  } catch {
    // This is not the caller's work. Whoever needs it meets the error again.
    for (const storage of orphans.all) orphans.delete(storage);
  }
}

/** The values to compute so that nothing reads an orphan. One that is better kept is forgotten, until that may have changed. */
function holdersOf(storage: Storage): Value[] {
  const orphan = storage.borrower as Memory | undefined;
  if (orphan && storage.allocation.context.isLive) {
    flushWrites(orphan.writes);
    const holders = ownedAfter(orphan.value.readers);
    const arrays = holders.filter(({ array }) => array);
    if (arrays.reduce((sum, value) => sum + savingOf(value, orphan), 0) <= orphan.byteLength) return holders;
    for (const value of arrays) value.outweighs = (value.outweighs ?? new Set()).add(orphan);
  }
  orphans.delete(storage);
  return [];
}

/** The memory that is saved while `value` is not stored, less that of the other orphans which are kept for that reason. */
function savingOf({ form, outweighs }: Value, orphan: Memory): number {
  let bytes = form.byteLength;
  for (const other of outweighs ?? []) if (other !== orphan && other.isLive) bytes -= other.byteLength;
  return Math.max(0, bytes);
}

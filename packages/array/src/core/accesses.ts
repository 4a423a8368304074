import { Access, holdKey, noteFlow } from '@cu/context/internal';
import type { NDArray } from './ndarray.ts';
import { regionOf } from './overlap.ts';
import type { Place } from './place.ts';

/** The arrays that a library's work reads, and those that it overwrites. */
export interface Accesses {
  readonly reads: readonly NDArray[];
  readonly writes: readonly NDArray[];
}

/** Orders the next work of `place` with the other work on its arrays, and passes their taints on. */
export function declareAccesses(place: Place, { reads, writes }: Accesses): void {
  for (const x of reads) x[holdKey].share.beforeKernel(place, Access.Read, x.form.start, x.form.end);
  for (const x of writes) x[holdKey].share.beforeKernel(place, Access.Write, x.form.start, x.form.end);
  noteFlow(place, { reads: reads.map(regionOf), writes: writes.map(regionOf) });
}

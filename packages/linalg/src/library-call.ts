import type { NDArray } from '@cu/array';
import type { Place } from '@cu/array/internal';
import { Access, holdKey } from '@cu/context/internal';
import type { StreamHandle } from '@cu/driver';

/** The arrays that a library is given. Its workspace is one that it writes. */
export interface Accesses {
  readonly reads: readonly NDArray[];
  readonly writes: readonly NDArray[];
}

/**
 * Has a library give `place` work, ordered with other work on its arrays as an operation on them is, and recorded if that is
 * a capture's. `calls` runs with the context current, and must set the library's stream. `placeOf` has checked the arrays.
 */
export function callLibrary(
  place: Place,
  { reads, writes }: Accesses,
  calls: (stream: StreamHandle | null) => void,
): void {
  for (const x of reads) x[holdKey].share.beforeKernel(place, Access.Read, x.form.start, x.form.end);
  for (const x of writes) x[holdKey].share.beforeKernel(place, Access.Write, x.form.start, x.form.end);
  place.beforeWork();
  // A library loads each of its kernels at the first call that needs it.
  place.context.withinSlow(() => calls(place.handle));
}

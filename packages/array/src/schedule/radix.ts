// Long rows: a radix sort, a byte of the key at a time, from the lowest. A row is cut into tiles. A pass counts the
// digits of each tile, sums the counts, and scatters the tiles, so no block of these kernels waits for another.

import { dtypes } from '@cu/base';
import type { DType } from '../core/dtype.ts';
import type { NDArray } from '../core/ndarray.ts';
import { allocate } from '../core/place.ts';
import { program } from './program.ts';
import { scannerOf } from '../ops/scan/methods.ts';
import { runScan } from './scan.ts';
import { type Job, lengthOf } from './sort.ts';
import { flipFor } from '../codegen/sort/keys.ts';
import { blockThreads, countKernel, radix } from '../codegen/sort/radix-pass.ts';
import { scatterKernel, tileSize } from '../codegen/sort/radix-scatter.ts';

/** Does a job that keeps whole rows. */
export function radixSort({ place, source, descending, values, indices }: Job): void {
  const { dtype, shape } = source;
  const length = lengthOf(source);
  const rows = source.size / length;
  const passes = dtypes[dtype].bytes;
  const carried = length > 2 ** 31 ? 'int64' : 'int32';
  const indexTypes = indices && ({ carried, result: indices.dtype } as const);

  const { tileLength, sharedBytes } = tileSize(dtype, indexTypes);
  const tiles = Math.ceil(length / tileLength);
  const size = { grid: rows * tiles, block: blockThreads };
  const count = program(`sort count ${dtype} ${tileLength}`, () => countKernel(dtype, tileLength));
  const cumsum = scannerOf('cumsum', 'int64', 'int64');
  const scatter = program(`sort scatter ${dtype} ${indexTypes?.carried} ${indexTypes?.result}`, () =>
    scatterKernel(dtype, indexTypes),
  );

  using counts = allocate(place, [rows, radix * tiles], 'int64');
  // Passes write to a spare array and to the result in turn. There is one pass, or an even number.
  const spare = (isNeeded: boolean, type: DType): NDArray | null => (isNeeded ? allocate(place, shape, type) : null);
  using evenValues = spare(passes > 1, dtype);
  using oddValues = spare(passes > 2 && !values, dtype);
  using evenIndices = spare(passes > 1 && indices !== undefined, carried);
  let [from, fromIndices]: (NDArray | null)[] = [source, null];
  for (let pass = 0; pass < passes; pass++) {
    const isLast = pass === passes - 1;
    const isEven = pass % 2 === 0 && !isLast;
    const to = isEven ? evenValues : (values ?? (isLast ? null : oddValues));
    const toIndices = isEven ? evenIndices : (indices ?? null);
    const common = [from, counts, length, tiles, pass, flipFor(descending)];
    count.launch(place, size, ...common);
    runScan(place, cumsum, [counts, counts], 1);
    scatter.launch(place, { ...size, sharedBytes }, ...common, to, to !== null, fromIndices, toIndices);
    [from, fromIndices] = [to, toIndices];
  }
}

// Long rows: a radix sort, a byte of the key at a time, from the lowest. A row is cut into chunks, one for each block.
// A pass counts the digits of each chunk, sums the counts, and scatters the chunks. No block ever waits for another.

import { type DType, dtypes } from '../dtype.ts';
import type { NDArray } from '../ndarray.ts';
import { allocate, limitsOf } from '../place.ts';
import { program } from '../program.ts';
import { scannerOf } from '../scan/cumulative.ts';
import { runScan } from '../scan/run-scan.ts';
import { type Job, lengthOf } from './job.ts';
import { flipFor } from './keys.ts';
import { countKernel, radix } from './radix-pass.ts';
import { scatterKernel, tileLength } from './radix-scatter.ts';

/** Many, so that blocks end together and neighbours write together; not more, since each has 2 KiB of counts. */
const chunksPerMultiprocessor = 64;

/** Does a job that keeps whole rows. */
export function radixSort({ place, source, descending, values, indices }: Job): void {
  const { dtype, shape } = source;
  const length = lengthOf(source);
  const rows = source.size / length;
  const passes = dtypes[dtype].bytes;
  // Between passes, indices are no wider than they must be.
  const carried = length > 2 ** 31 ? 'int64' : 'int32';
  const indexTypes = indices && ({ carried, result: indices.dtype } as const);

  const tile = tileLength(dtype, indexTypes);
  const chunkLength =
    tile * Math.ceil(source.size / tile / (chunksPerMultiprocessor * limitsOf(place).multiprocessors));
  const chunks = Math.ceil(length / chunkLength);
  const size = { grid: rows * chunks, block: radix };
  const count = program(`sort count ${dtype}`, () => countKernel(dtype));
  const scatter = program(`sort scatter ${dtype} ${indices && carried} ${indices?.dtype}`, () =>
    scatterKernel(dtype, indexTypes),
  );

  const summing = scannerOf('cumsum', 'int64', 'int64');

  using counts = allocate(place, [rows, radix * chunks], 'int64');
  const spare = (isNeeded: unknown, type: DType): NDArray | null => (isNeeded ? allocate(place, shape, type) : null);
  // Passes write to two arrays in turn, of which the last pass writes the results.
  using evenValues = spare(passes > 1, dtype);
  using oddValues = spare(passes > 2 && !values, dtype);
  using evenIndices = spare(passes > 1 && indices, carried);
  let [from, fromIndices]: (NDArray | null)[] = [source, null];
  for (let pass = 0; pass < passes; pass++) {
    const isLast = pass === passes - 1;
    const isEven = pass % 2 === 0 && !isLast;
    const to = isEven ? evenValues : (values ?? (isLast ? null : oddValues));
    const toIndices = isEven ? evenIndices : (indices ?? null);
    const common = [from, counts, length, chunks, chunkLength, pass, flipFor(descending)];
    count.launch(place, size, ...common);
    runScan(place, summing, [counts, counts], 1);
    scatter.launch(place, size, ...common, to, to !== null, fromIndices, toIndices);
    [from, fromIndices] = [to, toIndices];
  }
}

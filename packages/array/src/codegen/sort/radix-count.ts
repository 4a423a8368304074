// The first kernel of a radix sort. It counts the digits of every pass in one reading of the rows.

import { type DType, dtypes } from '@cu/base';
import { barrier, blockIdx, range, shared, type TracedKernel, threadIdx, warp, when } from '@cu/kernel';
import { libraryKernel } from '@cu/kernel/internal';
import { offsetElements } from '../element.ts';
import { inputParam } from '../params.ts';
import { keyOf, type Word } from './keys.ts';
import { blockThreads, radix, Stripe } from './radix-pass.ts';
import { sumInWarpUpTo } from './radix-ranks.ts';
import { RowState } from './radix-state.ts';

/** How many elements a block of the kernel loads at a time. */
export function countedAtOnce(dtype: DType): number {
  return (blockThreads * 32) / Math.max(4, dtypes[dtype].bytes);
}

/** Each row is cut into `parts` of `partLength`, one for each block. */
export function countKernel(dtype: DType): TracedKernel {
  const passes = dtypes[dtype].bytes;
  const step = countedAtOnce(dtype);
  return libraryKernel(
    'sort_count',
    [inputParam(dtype), 'uint64*', 'int64', 'uint32', 'uint32', 'uint32', 'uint32'],
    (source, state, length, tiles, flip, parts, partLength) => {
      const histograms = shared('uint32', passes * radix);
      range(threadIdx.x, passes * radix, blockThreads, (at) => histograms.set(at, 0));
      barrier();

      const [row, part] = [blockIdx.x.div(parts), blockIdx.x.rem(parts)];
      const start = part.to('int64').mul(partLength.to('int64'));
      const own = offsetElements(source, dtype, row.to('int64').mulAdd(length, start));
      const size = length.sub(start).min(partLength.to('int64')).to('uint32');
      range(threadIdx.x, size, step, (first) => {
        const stripe = new Stripe(first, blockThreads, step / blockThreads, size);
        for (const [index, element] of stripe.load(own, dtype).entries()) {
          const words = keyOf(element, flip).reverse();
          when(stripe.has(index), () => {
            for (let pass = 0; pass < passes; pass++) {
              const digit = (words[pass >> 2] as Word).shr(8 * (pass & 3)).and(radix - 1);
              histograms.offset(pass * radix).atomicAdd(digit, 1);
            }
          });
        }
      });
      barrier();

      // A warp takes each pass. The running sums of the parts add up to those of the row.
      const [pass, perLane] = [threadIdx.x.shr(5), radix / 32];
      when(pass.lt(passes), () => {
        const counts = histograms.load(threadIdx.x.mul(perLane), perLane);
        const total = counts.reduce((sum, count) => sum.add(count));
        const starts = new RowState(state, row, passes, tiles).startsOf(pass).offset(warp.lane.mul(perLane));
        let lower = sumInWarpUpTo(total).sub(total);
        for (const [at, count] of counts.entries()) {
          starts.atomicAdd(at, lower.to('uint64'));
          lower = lower.add(count);
        }
      });
    },
    { block: blockThreads },
  );
}

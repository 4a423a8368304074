// Random indices: permutations, and choices with or without weights. Each is made of plain draws, and so can be captured.

import type { Value } from '@cu/kernel';
import { positionType } from '../../codegen/addressing.ts';
import { argumentCheck } from '../../codegen/device-check.ts';
import { gumbel } from '../../codegen/random/continuous.ts';
import { integers } from '../../codegen/random/discrete.ts';
import { halfBits, shuffled, shuffleKeyCount } from '../../codegen/random/shuffle.ts';
import { countLeading } from '../../codegen/sort/search.ts';
import { bitsPerLimb } from '../../codegen/tally/fixed-point.ts';
import type { IndexDType } from '../../core/dtype.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { replayed } from '../../lazy/replay.ts';
import { scope } from '../../lazy/scope.ts';
import { checkOnDevice } from '../../schedule/data-check.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import { sortRows } from '../../schedule/sort.ts';
import { draw } from './draw.ts';
import { type Drawing, drawn } from './drawing.ts';

/** Fills a contiguous array, which is not empty, with indices below `length`. */
export function choose(
  drawing: Drawing,
  result: NDArray<IndexDType>,
  length: number,
  replace: boolean,
  weights?: NDArray,
): void {
  const { call, temporaries, sequence } = drawing;
  if (weights) chooseByWeight(drawing, result, replace, weights);
  else if (replace) draw(temporaries.stream, result, sequence, integers(call, result.dtype, 0, length));
  else permute(drawing, result, length);
}

/** The start of a permutation of `length`. */
function permute(drawing: Drawing, result: NDArray<IndexDType>, length: number): void {
  const { dtype, size } = result;
  const keys = drawn(drawing, [shuffleKeyCount], 'uint32', integers(drawing.call, 'uint32'));
  const types = [`${dtype}*`, 'const uint32*', 'uint64', 'uint32', 'uint32'] as const;
  launchGridStride(drawing.temporaries.stream, {
    name: 'permutation',
    count: size,
    indexType: positionType(size),
    groups: { arrays: paramGroup(types, [result, keys, length, ...halfBits(length)]) },
    trace({ arrays: [results, words, end, lowBits, highBits] }, each) {
      const loaded = Array.from({ length: shuffleKeyCount }, (_, index) => words.at(index));
      each(
        (position) => () =>
          results.set(position, shuffled(position.to('uint64'), end, loaded, lowBits, highBits).to(dtype)),
      );
    },
  });
}

function chooseByWeight(drawing: Drawing, result: NDArray<IndexDType>, replace: boolean, weights: NDArray): void {
  const { call, temporaries, on } = drawing;
  const { stream } = temporaries;
  const needed = replace ? 1 : result.size;
  const noise = replace
    ? drawn(drawing, [result.size], 'uint64', integers(call, 'uint64'))
    : drawn(drawing, weights.shape, 'float64', gumbel('float64'));
  replayed(call, stream, [result, weights, noise, replace], () => {
    using areUsable = scope(() => {
      const areProper = weights.ge(0, on).logicalAnd(weights.isFinite(on), on).all(on);
      return areProper.logicalAnd(weights.gt(0, on).sum(on).ge(needed, on), on);
    });
    if (replace) searchTotals(drawing, result, weights, noise);
    else {
      // With Gumbel noise, the order of the logarithms is that of choosing one after another.
      using source = scope(() => weights.astype('float64', on).log(on).add(noise, on));
      using indices = result.reshape(-1);
      sortRows({ stream, source, descending: true, indices });
    }
    const problem = `${call} needs weights that are finite and not negative, with at least ${needed} above 0.`;
    checkOnDevice(stream, result, areUsable, argumentCheck(problem));
    return result;
  });
}

/** The running totals are integers, since those of floats can fall, and so could choose a weight of 0. */
function searchTotals(drawing: Drawing, result: NDArray<IndexDType>, weights: NDArray, words: NDArray): void {
  const { temporaries, on } = drawing;
  const { dtype, size } = result;
  using totals = scope(() => {
    const wide = weights.astype('float64', on);
    const scaled = wide.div(wide.max(on), on).mul(2 ** bitsPerLimb(weights.size), on);
    return scaled.round(on).astype('uint64', on).cumsum(on);
  });
  const indexType = positionType(Math.max(size, totals.size));
  const types = [`${dtype}*`, 'const uint64*', 'const uint64*', indexType] as const;
  launchGridStride(temporaries.stream, {
    name: 'choice',
    count: size,
    indexType,
    groups: { arrays: paramGroup(types, [result, words, totals, totals.size - 1]) },
    trace({ arrays: [results, random, sums, last] }, each) {
      const total = sums.at(last);
      each((position) => {
        const point: Value<'uint64'> = random.at(position).mulHigh(total);
        return () =>
          results.set(
            position,
            countLeading(last.add(1), (place) => sums.at(place).le(point))
              .min(last)
              .to(dtype),
          );
      });
    },
  });
}

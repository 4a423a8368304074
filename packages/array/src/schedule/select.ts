// The elements that would be at some places of each row if it were sorted.

import { dtypes } from '@cu/base';
import { blockIdx, type ScalarType } from '@cu/kernel';
import { positionType } from '../codegen/addressing.ts';
import { chooseKernel, chooseThreads, digitBits, digitCount, digitEntries } from '../codegen/sort/radix-select.ts';
import { lastOrdinal, ordinalType } from '../codegen/tally/ordinals.ts';
import { counting } from '../codegen/tally/table.ts';
import type { NDArray } from '../core/ndarray.ts';
import { paramGroup } from './grid-stride.ts';
import { program } from './program.ts';
import { maxMergeLength, sortRows } from './sort.ts';
import { tally } from './tally.ts';
import { Temporaries } from './temporaries.ts';

/** Each rank costs every element a comparison, and every block 8 KiB of shared memory. */
const maxRanks = 16;
/** Bounds the tables, which each row has for each rank. */
const maxRanksAtOnce = 2 ** 13;
/** A row shorter than this for each rank would spend longer on its tables than on a sort. */
const minLengthPerRank = digitCount;

/** Some elements of each row, in ascending order. If the row has a NaN, so does the last column. */
export interface Ranked {
  readonly values: NDArray;
  columnOf(rank: number): number;
}

/** Finds some ranks of each row of a contiguous matrix of real numbers, which is not empty. */
export function selectRanks(temporaries: Temporaries, source: NDArray, wanted: readonly number[]): Ranked {
  const { dtype } = source;
  const [rows, length] = source.shape as [number, number];
  const ranks = [...new Set(wanted)].sort((a, b) => a - b);
  if (length <= maxMergeLength(dtype) || ranks.length > Math.min(maxRanks, length / minLengthPerRank)) {
    const values = temporaries.empty(source.shape, dtype);
    sortRows({ stream: temporaries.stream, source, descending: false, values });
    return { values, columnOf: (rank) => rank };
  }
  // Repeating the last rank leaves few counts of them, and so few kernels.
  while (!Number.isInteger(Math.log2(ranks.length))) ranks.push(ranks.at(-1) as number);
  const items = ranks.flatMap((rank) => [0, rank]);
  const start = temporaries.upload('select', { shape: [items.length], items }, 'uint64');
  const values = temporaries.empty([rows, ranks.length], dtype);
  const step = maxRanksAtOnce / ranks.length;
  for (let row = 0; row < rows; row += step) {
    using own = new Temporaries(temporaries.stream);
    const band = (x: NDArray): NDArray => own.add(x.slice([row, row + step]));
    radixSelect(own, band(source), start, band(values));
  }
  return { values, columnOf: (rank) => ranks.indexOf(rank) };
}

function radixSelect(temporaries: Temporaries, source: NDArray, start: NDArray, values: NDArray): void {
  const { stream } = temporaries;
  const type = source.dtype as ScalarType;
  const [[rows, length], [, rankCount]] = [source.shape, values.shape] as [[number, number], [number, number]];
  const indexType = positionType(length);
  const choose = program(`select digit ${type} ${indexType}`, () => chooseKernel(type, indexType));
  let states = temporaries.copy(temporaries.broadcast(start, [rows, start.size]));
  for (let unknownBits = 8 * dtypes[type].bytes; unknownBits > 0; unknownBits -= digitBits) {
    using ofPass = new Temporaries(stream);
    const shift = Math.max(0, unknownBits - digitBits);
    const known = lastOrdinal(type) + 1n - 2n ** BigInt(unknownBits);
    const slotCount = 1 + digitCount * (known === 0n ? 1 : rankCount);
    const types = [`const ${type}*`, 'uint64', 'const uint64*', ordinalType(type), 'uint32'] as const;
    const tables = tally(ofPass, {
      name: 'select_count',
      count: length,
      indexType,
      rule: counting,
      dtype: indexType,
      slotCount,
      rows,
      depth: rankCount > 4 ? 4 : 8,
      perMultiprocessor: rankCount <= 2 && dtypes[type].bytes <= 4 ? 2 : 1,
      groups: { pass: paramGroup(types, [source, length, states, known, shift], rankCount) },
      trace({ pass: [all, rowLength, prefixes, knownBits, digitShift] }, each) {
        const row = all.offset(blockIdx.y.to('uint64').mul(rowLength));
        const entryOf = digitEntries(type, rankCount, prefixes, knownBits, digitShift);
        each((position) => {
          const value = row.at(position);
          return () => entryOf(value);
        });
      },
    });
    const next = temporaries.empty(states.shape, 'uint64');
    const size = { grid: [rankCount, rows] as const, block: chooseThreads };
    choose.launch(stream, size, tables, slotCount, states, next, values, rankCount, shift);
    states = next;
  }
}

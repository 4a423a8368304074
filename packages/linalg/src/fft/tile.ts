// A tile is the lines that one block transforms. It goes through rounds, in each of which a thread reads the points of a few
// butterflies into registers and writes their results. The first round reads global memory and the last writes it. Between
// rounds, the points are in shared memory.

import { dtypes } from '@cu/base';
import { warpSize } from '@cu/kernel/internal';
import { balancedFactors } from './factors.ts';
import type { ComplexDType } from './stage.ts';

/** What tiles are sized by. */
export interface Tuning {
  /** The most shared memory for a block. */
  readonly sharedBytes: number;
  /** The size of a tile, unless its lines or runs need more. */
  readonly tileBytes: number;
  /** How many adjacent bytes a tile has of strided lines, if they fit in `roomyBytes`. */
  readonly runBytes: number;
  readonly roomyBytes: number;
  /** Rather than have shorter runs than this, a transform takes another pass. */
  readonly minRunBytes: number;
}

/** One step of Stockham's FFT, which joins short transforms into longer ones in their final order. */
export interface Round {
  /** `real` has the butterflies of a real signal's spectrum instead. `filter` first multiplies by a table and conjugates. */
  readonly kind: 'plain' | 'filter' | 'real';
  /** With 1, the round only moves points, so that global memory is accessed in long runs. */
  readonly radix: number;
  /** The length of the transforms that it joins. */
  readonly span: number;
  /** Butterflies in a line. */
  readonly count: number;
  /** Neighbouring threads take the same butterfly of this many lines, and then the next butterfly. */
  readonly interleave: number;
}

/** All that a block does. */
export interface Tile {
  readonly length: number;
  readonly lines: number;
  readonly threads: number;
  /** How many blocks a multiprocessor should have the registers for. */
  readonly residents: number;
  readonly rounds: readonly Round[];
}

/** The lines of a pass. */
export interface Lines {
  readonly dtype: ComplexDType;
  readonly length: number;
  readonly count: number;
  /** How many lines in a row have their points side by side in memory, in the input and in the output. */
  readonly adjacent: readonly [input: number, output: number];
}

/** What a pass does besides one complex transform: a real round before or after it, or a second one after a filter. */
export type Extra = 'realBefore' | 'realAfter' | 'filter';

/** A thread holds this many points, or one butterfly of a larger prime. */
const threadPoints = 16;
/** So that a thread has 64 registers, if its points take 32 of them. */
const multiprocessorThreads = 1024;
const maxResidents = 16;
/** A round that would access global memory in shorter runs goes through shared memory. */
const directRunBytes = 64;

const floorPowerOfTwo = (x: number): number => 2 ** Math.max(0, Math.floor(Math.log2(x)));

/** The tile for a pass, unless the lines are too long for a block. */
export function chooseTile(lines: Lines, tuning: Tuning, extra?: Extra): Tile | undefined {
  const { dtype, length, count, adjacent } = lines;
  const { bytes } = dtypes[dtype];
  if (length * bytes > tuning.sharedBytes) return undefined;
  const radices = balancedFactors(length, (radix) => radix <= threadPoints);
  const maxThreads = multiprocessorThreads / (bytes / 8) / ((radices[0] as number) > threadPoints ? 2 : 1);
  const threadsFor = (tileLines: number): number => {
    const needs = radices.map((radix) => (tileLines * length) / radix / Math.max(1, Math.floor(threadPoints / radix)));
    return Math.ceil(Math.max(...needs) / warpSize) * warpSize;
  };

  // A few adjacent lines are one stretch of memory, if a tile has all of them.
  const group = adjacent[1] * bytes < tuning.runBytes ? adjacent[1] : 1;
  const groupsFor = (runBytes: number): number =>
    2 ** Math.ceil(Math.log2(Math.max(1, Math.min(Math.max(...adjacent), runBytes / bytes) / group)));
  const groupsIn = (tileBytes: number): number => floorPowerOfTwo(tileBytes / (group * length * bytes));
  const least = groupsFor(tuning.minRunBytes);
  const wanted = Math.max(
    groupsIn(tuning.tileBytes),
    Math.min(groupsFor(tuning.runBytes), groupsIn(tuning.roomyBytes)),
  );
  const useful = 2 ** Math.ceil(Math.log2(count / group));
  for (let groups = Math.max(least, Math.min(wanted, useful)); groups >= least; groups /= 2) {
    const tileLines = groups * group;
    const threads = threadsFor(tileLines);
    if (threads > maxThreads || tileLines * (length + 1) * bytes > tuning.sharedBytes) continue;
    // These two would spill registers at full occupancy.
    const share = extra === 'filter' || extra === 'realBefore' ? 0.75 : 1;
    const residents = Math.min(maxResidents, Math.ceil(share * Math.floor(maxThreads / threads)));
    return { length, lines: tileLines, threads, residents, rounds: roundsOf(lines, tileLines, radices, extra) };
  }
  return undefined;
}

/** The tile of a pass that has only the real round, in which each butterfly is a line. */
export const realTile: Tile = {
  length: 1,
  lines: 512,
  threads: 256,
  residents: 4,
  rounds: [{ kind: 'real', radix: 2, span: 1, count: 1, interleave: 512 }],
};

function roundsOf({ dtype, length, adjacent }: Lines, tileLines: number, radices: number[], extra?: Extra): Round[] {
  const [first, last] = adjacent.map((run) => (tileLines % run === 0 ? run : tileLines)) as [number, number];
  const transform = (kind: Round['kind']) =>
    radices.map((radix, index) => {
      const span = radices.slice(0, index).reduce((a, b) => a * b, 1);
      return { kind: index === 0 ? kind : 'plain', radix, span, count: length / radix };
    });
  const real = { kind: 'real', radix: 2, span: 1, count: Math.floor(length / 2) + 1 } as const;
  const move = { kind: 'plain', radix: 1, span: 1, count: length } as const;
  const rounds = transform('plain');
  if (extra === 'filter') rounds.push(...transform('filter'));
  if (extra === 'realBefore') rounds.unshift(real);
  if (extra === 'realAfter') rounds.push(real);

  const isScattered = ({ kind, radix, count }: Omit<Round, 'interleave'>, interleave: number): boolean =>
    kind !== 'real' && radix > 1 && interleave < tileLines && count * interleave * dtypes[dtype].bytes < directRunBytes;
  if (isScattered(rounds[0] as Round, first)) rounds.unshift(move);
  if (isScattered(rounds.at(-1) as Round, last) || (rounds.length === 1 && first !== last)) rounds.push(move);
  return rounds.map((round, index) => ({ ...round, interleave: index === rounds.length - 1 ? last : first }));
}

// How a tile kernel runs on one architecture: its warps, their registers, and the way that each tile is loaded.
//
// Consumer warps hold the tiles and compute. From sm_80 on, producer warps run the same loops ahead of them and only load.

import { type Arch, targetOf } from '../../emit/architectures.ts';
import { traceError } from '../../emit/trace.ts';
import { warpSize } from '../../language/warp.ts';
import { dependentRegisters } from './dependence.ts';
import type { LayoutClass } from './layout.ts';
import type { Survey } from './survey.ts';

/**
 * How a tile kernel uses a multiprocessor. None of them changes which tiles it computes.
 *
 * These options can change the order in which a reduction combines elements. Each warp needs a multiple of 16 rows and
 * 16 columns. `stages` is from 1 to 16, and `blocksPerMultiprocessor` is at most 4. `multicast` is ignored if the two
 * blocks' loops differ, if a variable outlives a tile, or if a function of elements writes to memory.
 */
export interface TileOptions {
  /** How many warps hold each tile: 1, 2, 4, 8 or 12. By default it depends on the sizes of the tiles. */
  readonly warps?: number;
  /** The most tiles that a `load` in a loop has on their way or in use. By default as many as fit, up to 8. */
  readonly stages?: number;
  /** How many blocks share a multiprocessor's registers and shared memory. By default 1. */
  readonly blocksPerMultiprocessor?: number;
  /** On sm_90, has blocks take rows of tiles in pairs, and read once from memory what both of them load. */
  readonly multicast?: boolean;
}

/** How a tile is loaded. All but the first go into shared memory. */
export type Loading =
  /** Into the consumers' registers. */
  | 'direct'
  /** By the consumers, who wait for it. */
  | 'inline'
  /** By the producers' threads. */
  | 'threads'
  /** By the copy engine. */
  | 'tensor'
  /** By the copy engine, half from each block of a pair. */
  | 'multicast'
  /** By the copy engine, but by the producers' threads where the array has been cut short. */
  | 'mixed';

/** All that is decided before the final tracing of a tile kernel. */
export interface Plan {
  readonly arch: Arch;
  /** The consumer warps, as a grid over each tile. */
  readonly warpRows: number;
  readonly warpColumns: number;
  readonly consumerWarps: number;
  readonly producerWarps: number;
  /** Whether all producers have work, and not only the first. */
  readonly hasThreadCopies: boolean;
  /** What `setmaxnreg` gives to a thread of each role. */
  readonly registers: { readonly consumer: number; readonly producer: number } | undefined;
  readonly usesWgmma: boolean;
  /** For each of the survey's loads. */
  readonly loadings: readonly Loading[];
  readonly clusterBlocks: 1 | 2;
  readonly blocksPerMultiprocessor: number;
  readonly maxStages: number;
  readonly maxSharedBytes: number;
  /** How many pieces of a tile each warp may have on their way out. */
  readonly storeBuffers: number;
}

/** How many warps issue a `wgmma` together. */
export const warpgroupWarps = 4;
/** The rows, and the columns, of the least part of a tile that a warp has. */
export const unit = 16;
/** The largest piece of a tile that a warp hands to the copy engine. */
export const storeBufferBytes = unit * 128;

/** The driver keeps this much shared memory for each block. */
const reservedBytes = 1024;

/** `classes` are those of the kernel's arrays. */
export function planFor(survey: Survey, classes: readonly LayoutClass[], arch: Arch, options: TileOptions): Plan {
  const { blocksPerMultiprocessor = 1 } = options;
  const hasWgmmaFactors = (['float16', 'bfloat16', 'int8', 'uint8'] as const).some((type) => survey.factors.has(type));
  const warpgroups =
    arch === 90 && hasWgmmaFactors ? warpgroupsFor(survey, options.warps, blocksPerMultiprocessor) : undefined;
  const [warpRows, warpColumns] = warpgroups ? [warpgroups * warpgroupWarps, 1] : warpGridFor(survey, options.warps);
  const consumerWarps = warpRows * warpColumns;

  const wantsPairs = options.multicast && arch === 90 && survey.rowIndexes.length > 0 && survey.mayRepeatTiles;
  const differing = wantsPairs ? dependentRegisters(survey.uniformLines, survey.rowIndexes) : undefined;
  const deepest = Math.max(...survey.loads.map(({ depth }) => depth));
  const loadings = survey.loads.map((load): Loading => {
    const mayRunAhead = arch >= 80 && !survey.stored.includes(load.array);
    // Shared memory is kept for the innermost loop.
    if (!load.needsShared && (!mayRunAhead || load.depth < deepest)) return 'direct';
    if (!mayRunAhead) return 'inline';
    if (arch < 90 || !classes[load.array]?.isAligned) return 'threads';
    if (load.isTruncated) return 'mixed';
    return differing && !load.registers.some((name) => differing.has(name)) ? 'multicast' : 'tensor';
  });
  const hasProducers = loadings.some((loading) => loading !== 'inline' && loading !== 'direct');
  const hasThreadCopies = loadings.includes('threads') || loadings.includes('mixed');
  const registers =
    arch === 90 && hasProducers ? shareRegisters(consumerWarps, blocksPerMultiprocessor, hasThreadCopies) : undefined;

  const maxSharedBytes =
    Math.floor((targetOf(arch).maxSharedBytes + reservedBytes) / blocksPerMultiprocessor) - reservedBytes;
  const loadedBytes = survey.loads
    .filter((_, index) => loadings[index] !== 'direct')
    .reduce((sum, { byteLength, depth }) => sum + byteLength * (depth === deepest ? (options.stages ?? 4) : 1), 0);
  const spareBytes = maxSharedBytes - reservedBytes - loadedBytes;
  return {
    arch,
    warpRows,
    warpColumns,
    consumerWarps,
    producerWarps: hasThreadCopies || registers ? warpgroupWarps : Number(hasProducers),
    hasThreadCopies,
    registers,
    usesWgmma: warpgroups !== undefined,
    loadings,
    clusterBlocks: loadings.includes('multicast') ? 2 : 1,
    blocksPerMultiprocessor,
    maxStages: options.stages ?? 8,
    maxSharedBytes,
    storeBuffers: Math.max(1, Math.min(4, Math.floor(spareBytes / (consumerWarps * storeBufferBytes)))),
  };
}

/** Whether every tile in registers can be dealt out to this many warps along an axis. */
function divides({ inRegisters }: Survey, axis: 0 | 1, warps: number): boolean {
  return inRegisters.every(({ shape }) => shape[axis] === 1 || shape[axis] % (unit * warps) === 0);
}

function warpgroupsFor(survey: Survey, warps: number | undefined, blocks: number): number | undefined {
  const counts = warps === undefined ? [3, 2, 1] : [warps / warpgroupWarps];
  // The compiler wants room for all the operands of one instruction in what a thread has at the launch.
  const leastRegisters = Math.max(...survey.inRegisters.map(({ shape }) => shape[1])) / 2 + 32;
  // CUDA 12.0's compiler also fails where the sums of several instructions have to be spilled.
  const mostElements = Math.max(...survey.inRegisters.map(({ shape }) => shape[0] * shape[1]));
  return counts.find(
    (count) =>
      Number.isInteger(count) &&
      divides(survey, 0, count * warpgroupWarps) &&
      mostElements / (count * warpgroupWarps * warpSize) + 32 < 256 &&
      registersAtLaunch((count + 1) * warpgroupWarps, blocks) >= leastRegisters,
  );
}

/** The grid whose warps have the squarest parts of the largest tile, since they then read least of the factors. */
function warpGridFor(survey: Survey, warps: number | undefined): [rows: number, columns: number] {
  const weightOf = ({ shape, bytes }: Survey['inRegisters'][number]): number =>
    shape[0] * shape[1] * Math.max(4, bytes);
  const largest = survey.inRegisters.toSorted((a, b) => weightOf(b) - weightOf(a))[0] ?? { shape: [1, 1], bytes: 4 };
  const [rows, columns] = largest.shape;
  const wantsEight = weightOf(largest) >= (survey.needsWholeRows ? 32 << 10 : 64 << 10);
  for (const count of warps === undefined ? [...(wantsEight ? [8] : []), 4, 2, 1] : [warps]) {
    const [best] = (survey.needsWholeRows ? [1] : [1, 2, 4, 8])
      .filter((across) => count % across === 0 && divides(survey, 0, count / across) && divides(survey, 1, across))
      .map((across): [number, number] => [count / across, across])
      .sort((a, b) => rows / a[0] + columns / a[1] - (rows / b[0] + columns / b[1]));
    if (best) return best;
  }
  throw traceError(
    `The tiles of this kernel cannot be dealt out to ${warps} warps.`,
    `Each warp needs a multiple of ${unit} rows and ${unit} columns of each tile. Leave "warps" out, or use larger tiles.`,
  );
}

const roundDown = (registers: number): number => 8 * Math.floor(registers / 8);
const registersAtLaunch = (warps: number, blocks: number): number => roundDown(2 ** 16 / (warps * warpSize * blocks));

/** A launch gives all threads the same count of registers. The producers then pass on those that they do not need. */
function shareRegisters(consumerWarps: number, blocks: number, hasThreadCopies: boolean): Plan['registers'] {
  const warps = consumerWarps + warpgroupWarps;
  const atLaunch = registersAtLaunch(warps, blocks);
  const producer = hasThreadCopies ? 56 : 32;
  const consumer = Math.min(240, roundDown((atLaunch * warps - producer * warpgroupWarps) / consumerWarps));
  if (consumerWarps % warpgroupWarps !== 0 || consumer <= atLaunch) return undefined;
  return { consumer, producer: roundDown((atLaunch * warps - consumer * consumerWarps) / warpgroupWarps) };
}

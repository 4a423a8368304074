// The order in which a reduction goes through memory. With the tiling, this fixes the order of the arithmetic, so both
// look only at shapes, strides and sizes of elements: never at an address, nor at the device.

import { dtypes } from '@cu/base';
import type { Axis } from '../ir/affine.ts';
import { type Analysis, bytesOf, countOf, distanceOf, type Loop, stepOf, type Vector } from '../ir/analysis.ts';
import { dependsOn, type MemoryAccess, ofKind, type Reduce, type Store } from '../ir/expr.ts';
import { type Stage, stagesOf } from './stages.ts';

/** The loops of a reduction, each list from the slowest in memory to the fastest. */
export interface ReduceLoopNest {
  readonly stages: readonly Stage[];
  readonly finalStores: readonly Store[];
  readonly bandStores: readonly Store[];
  readonly kept: readonly Loop[];
  readonly reduced: readonly Loop[];
  /** Whether the elements of a vector go to one result. If not, they go to one each. */
  readonly isAlongRows: boolean;
  readonly vector: Vector;
  /** How many positions the kept loops have, and the reduced ones. The loops that have the vector count in vectors. */
  readonly width: number;
  readonly depth: number;
  /** Whether a row may have elements outside its whole vectors, and how many it has if the first vector is at its start. */
  readonly hasEdges: boolean;
  readonly tailLength: number;
  /** How many vectors a thread loads before it uses the first. */
  readonly batchLength: number;
}

/** Below this many elements, a kernel of several passes is kept short and general, since its launch takes all the time. */
export const smallRowsSize = 2 ** 10;
/** From this many on, it is fitted closely to the length of its rows, although each new length may then compile. */
export const largeRowsSize = 2 ** 20;

/** The longest row that a block keeps in registers: if it is made of whole vectors, and if not. */
export const [maxRegisterRowLength, maxOddRowLength] = [2 ** 15, 2 ** 13];
/** In a shorter row, aligning the vectors would leave too many elements over. */
const minLedLength = 512;

const vectorBytes = 16;
const sectorBytes = 32;
/** What a thread keeps in registers: the loads of a batch, the code for its elements, and the accumulators of a vector. */
const limits = {
  batchBytes: 64,
  batchLength: 8,
  batchElements: 32,
  batchInstructions: 1024,
  accumulatorBytes: 64,
};

/** The loops for a body that has reductions. */
export function reduceLoopNestOf(analysis: Analysis): ReduceLoopNest {
  const { body } = analysis;
  const { stages, finalStores, bandStores } = stagesOf(analysis);
  const accesses = [...new Set(stages.flatMap(({ exprs, stores }) => [...ofKind(exprs, 'load'), ...stores]))];
  const order = memoryOrder([...body.kept, ...body.reduced], accesses);
  const kept = analysis.loopsOver(order.filter((axis) => body.kept.includes(axis)));
  const reduced = analysis.loopsOver(order.filter((axis) => body.reduced.includes(axis)));
  const [keptCount, reducedCount] = [countOf(kept), countOf(reduced)];

  const repeated = accesses.filter(({ index }) => dependsOn(index, body.reduced));
  // Short rows with other results' elements between them are read better as if they were columns.
  const innerRow = order.slice(order.findLastIndex((axis) => body.kept.includes(axis)) + 1);
  const widest = Math.max(1, ...accesses.map(bytesOf));
  const areScattered = reduced.length > 1 && countOf(innerRow) * widest < sectorBytes;
  // Where all results read the same elements, as for distances to centres, a warp that takes many results loads each once.
  const areShared = keptCount >= reducedCount && repeated.every(({ index }) => !dependsOn(index, body.kept));
  const isAlongRows = keptCount === 1 || (body.reduced.includes(order.at(-1) as Axis) && !areScattered && !areShared);

  const { axis, length, merged } = (isAlongRows ? reduced : kept).at(-1) as Loop;
  const moving = accesses.filter(({ index }) => stepOf(index, axis) !== 0);
  const hasRuns = moving.some(({ index }) => Math.abs(stepOf(index, axis)) === 1);
  const fullLength = hasRuns ? vectorBytes / Math.max(...moving.map(bytesOf)) : 1;
  const size = stages.length > 1 ? keptCount * reducedCount : Number.POSITIVE_INFINITY;
  // The length ignores alignment, so that the order of the arithmetic does not depend on an address.
  const fitsRegisters =
    stages.length > 1 && length <= (length % fullLength === 0 ? maxRegisterRowLength : maxOddRowLength);
  const allowsEdges = isAlongRows && reduced.length === 1 && length >= 8 * fullLength && !fitsRegisters;
  const accumulatorBytes = accumulatorBytesOf(stages.flatMap(({ reduces }) => reduces));
  const fits = (candidate: number): boolean =>
    (allowsEdges || length % candidate === 0) &&
    (isAlongRows || candidate * accumulatorBytes <= limits.accumulatorBytes) &&
    size >= (candidate === fullLength ? smallRowsSize : largeRowsSize) &&
    analysis.allowsVector({ axis, length: candidate, merged });
  let vectorLength = fullLength;
  while (vectorLength > 1 && !fits(vectorLength)) vectorLength /= 2;

  const hasEdges = allowsEdges && vectorLength > 1;
  const first = moving.find(({ index }) => stepOf(index, axis) === 1 && dependsOn(index, body.kept));
  const isUneven = first && body.kept.some((each) => first.index.strideOf(each) % vectorLength !== 0);
  const lead = hasEdges && isUneven && analysis.isAffine && length >= minLedLength ? first : undefined;

  const loaded = isAlongRows ? moving : repeated;
  const bytesPerVector = vectorLength * loaded.reduce((sum, access) => sum + bytesOf(access), 0);
  const room = Math.min(
    limits.batchBytes / bytesPerVector,
    limits.batchElements / vectorLength,
    limits.batchInstructions / (vectorLength * analysis.cost),
    size < smallRowsSize ? 1 : limits.batchLength,
  );
  return {
    stages,
    finalStores,
    bandStores,
    kept,
    reduced,
    isAlongRows,
    vector: { axis, length: vectorLength, merged, lead },
    width: isAlongRows ? keptCount : keptCount / vectorLength,
    depth: isAlongRows ? Math.floor(reducedCount / vectorLength) : reducedCount,
    hasEdges,
    tailLength: length % vectorLength,
    batchLength: 2 ** Math.max(Math.floor(Math.log2(room)), 0),
  };
}

/** The bytes of registers that one accumulator of each of these takes. */
export function accumulatorBytesOf(reduces: readonly Reduce[]): number {
  const fields = reduces.flatMap(({ reducer }) => reducer.fold.fields);
  return fields.reduce((sum, dtype) => sum + Math.max(4, dtypes[dtype].bytes), 0);
}

/** The axes by their strides, from the slowest to the fastest. One along which nothing moves counts as the slowest. */
function memoryOrder(axes: readonly Axis[], accesses: readonly MemoryAccess[]): Axis[] {
  const costOf = (axis: Axis): number =>
    accesses.reduce((sum, access) => sum + distanceOf(access.index, axis) * bytesOf(access), 0) || Number.MAX_VALUE;
  return axes.toSorted((a, b) => costOf(b) - costOf(a) || a.id - b.id);
}

// Which neighbouring elements a thread of a map takes together.

import type { Axis } from '../ir/affine.ts';
import {
  type Analysis,
  bytesOf,
  countOf,
  type Loop,
  runsOf,
  stepOf,
  type Vector,
  vectorAccessOf,
} from '../ir/analysis.ts';
import type { MemoryAccess, Store } from '../ir/expr.ts';

/** From this size on there are more threads than a device runs at once. */
export const largeSize = 2 ** 21;

/** A thread with about this many instructions hides its loads well, and more would only take longer to compile. */
const maxInstructions = 640;

/** The most positions that a thread should take. */
export function countWithinLimit({ cost }: Analysis): number {
  return 2 ** Math.max(0, Math.floor(Math.log2(maxInstructions / cost)));
}

/** How many elements a thread takes where it cannot load and store them as a vector. */
export function scalarCountOf(analysis: Analysis): number {
  return Math.min(8, 16 / Math.max(...analysis.body.stores.map(bytesOf)), countWithinLimit(analysis));
}

/** A vector of up to `most` elements that stays within a row, if every store can take one whole. */
export function alignedVectorOf(analysis: Analysis, loops: readonly Loop[], most = 16): Vector | undefined {
  const { axis, length: rowLength, merged } = loops.at(-1) as Loop;
  const { stores } = analysis.body;
  const length = Math.min(vectorLengthOf(analysis, axis), most);
  if (length === 1 || (loops.length > 1 && rowLength % length !== 0)) return undefined;
  // With one loop, the first thread can take fewer elements, so that the others' are aligned.
  const first = stores[0] as Store;
  const start = first.buffer.misalignment / bytesOf(first) + first.index.offset;
  const vector = { axis, length, merged, head: loops.length === 1 && analysis.isAffine ? start % length : 0 };
  const inRuns = runsOf(stores, vector).flatMap(({ accesses, chunkLength }) => (chunkLength >= length ? accesses : []));
  const areStoresWhole = stores.every((store) => vectorAccessOf(store, vector) === 'vector' || inRuns.includes(store));
  return areStoresWhole && analysis.allowsVector(vector) ? vector : undefined;
}

function vectorLengthOf(analysis: Analysis, axis: Axis): number {
  const moving = analysis.accesses.filter(({ index }) => stepOf(index, axis) !== 0);
  return Math.min(16 / Math.max(...moving.map(bytesOf)), Math.max(4, countWithinLimit(analysis)));
}

/** For rows of odd lengths, as with a bias: a vector for the accesses that go straight through memory, if most do. */
export function crossingVectorOf(analysis: Analysis, loops: readonly Loop[]): Vector | undefined {
  if (loops.length === 1 || countOf(loops) < largeSize || !analysis.isAffine) return undefined;
  const { axis } = loops.at(-1) as Loop;
  const merged = analysis.body.kept.filter((each) => each !== axis);
  const vector = { axis, length: vectorLengthOf(analysis, axis), merged, crossesRows: true };
  const dense = denseAccessesOf(analysis, loops);
  // A warp's other accesses are a vector apart, and so take the cache longer than without vectors.
  const others = analysis.accesses.filter((access) => !dense.includes(access) && stepOf(access.index, axis) !== 0);
  const isWhole = (access: MemoryAccess): boolean =>
    dense.includes(access) && vectorAccessOf(access, vector) === 'vector';
  const pays = vector.length > 1 && others.length < dense.length;
  return pays && [...analysis.body.stores, ...dense].every(isWhole) ? vector : undefined;
}

/** The accesses whose index counts the positions of the loops. */
export function denseAccessesOf({ accesses }: Analysis, loops: readonly Loop[]): MemoryAccess[] {
  return accesses.filter(({ index }) =>
    loops.every(({ axis }, at) => index.strideOf(axis) === countOf(loops.slice(at + 1))),
  );
}

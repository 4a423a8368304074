// The kernel that takes the positions of its loops in order.

import { blockIdx, constant, range, threadIdx, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import type { Element } from '../element.ts';
import type { Axis } from '../ir/affine.ts';
import {
  type Analysis,
  bytesOf,
  countOf,
  type Loop,
  noVector,
  runsOf,
  stepOf,
  type Vector,
  vectorAccessOf,
} from '../ir/analysis.ts';
import { draftKernel, Frame, type KernelDraft } from '../ir/evaluate.ts';
import type { Load, MemoryAccess, Store } from '../ir/expr.ts';
import { type LoopParams, Signature } from '../ir/signature.ts';

const block = 256;

/** Up to this size the launch is all the time there is, so the shortest kernel, which compiles soonest, is the best. */
const smallSize = 4096;
/** From this size on there are more threads than a device runs at once. */
const largeSize = 2 ** 21;

/** A thread with about this many instructions hides its loads well, and more would only take longer to compile. */
const maxInstructions = 640;

/** How many vectors a thread takes if each must first wait for its index. */
const lookupDepth = 4;

/**
 * A thread takes one aligned vector of up to 16 bytes if the stores allow that, and else several elements. Those are a block
 * apart, so that a warp's are neighbours.
 */
export function linearKernel(analysis: Analysis, loops: readonly Loop[]): KernelDraft {
  const size = countOf(loops);
  const vector =
    (size > smallSize && (alignedVectorOf(analysis, loops) ?? crossingVectorOf(analysis, loops))) || noVector;
  const { length: width, head = 0 } = vector;
  const depth = size > smallSize && !vector.crossesRows ? depthOf(analysis, width, size) : 1;
  const axes = loops.map(({ axis }) => axis);
  const signature = new Signature(analysis, axes, vector);
  const [sizeSlot, headSlot, loopParams] = [signature.add(size), signature.add(head), signature.addLoops(loops)];
  const span = block * width;
  const dense = vector.crossesRows ? denseAccessesOf(analysis, loops) : [];
  signature.note(
    'linear',
    depth,
    dense.map((access) => analysis.accesses.indexOf(access)),
  );
  return draftKernel(signature, { grid: Math.ceil((size + head) / (span * depth)), block }, block, (root) => {
    const [type, size] = [signature.offsetType, root.param(sizeSlot)];
    const thread: AnyValue = blockIdx.x.to(type).mulAdd(block * depth, threadIdx.x.to(type));
    const first = width > 1 ? thread.mul(width).sub(root.param(headSlot)) : thread;
    const starts = Array.from({ length: depth }, (_, i) => (i === 0 ? first : first.add(i * span)));
    const visitAt = (positions: readonly AnyValue[], count: number): void => {
      if (count > 1 && vector.crossesRows)
        visitAcrossRows(analysis, dense, positions[0] as AnyValue, count, root, loopParams);
      else
        visit(
          analysis,
          positions.map((position) => root.at(root.coordinates(loopParams, position), count)),
        );
    };
    // Where every row is made of whole vectors, so is the array.
    const hasParts = width > 1 && (loops.length === 1 || vector.crossesRows === true);
    const edgeAt = (start: AnyValue): void =>
      hasParts ? range(start.max(0), start.add(width).min(size), (at) => visitAt([at], 1)) : visitAt([start], width);
    const edge = (): void => (depth > 1 ? range(first, size, span, edgeAt) : edgeAt(first));
    const isInside = (starts.at(-1) as AnyValue).add(width).le(size);
    when(
      hasParts ? isInside.and(first.ge(0)) : isInside,
      () => visitAt(starts, width),
      hasParts || depth > 1 ? edge : undefined,
    );
  });
}

function depthOf(analysis: Analysis, width: number, size: number): number {
  const room = Math.max(1, countWithinLimit(analysis) / width);
  if (width === 1) return Math.min(8, 16 / Math.max(...analysis.body.stores.map(bytesOf)), room);
  const looksUp = analysis.variables.some(({ kind }) => kind === 'lookup');
  return looksUp && size >= largeSize ? Math.min(lookupDepth, room) : 1;
}

/** Computes and stores all of a map in some frames. */
export function visit({ exprs, body }: Analysis, frames: readonly Frame[]): void {
  Frame.prefetch(frames, exprs);
  Frame.store(frames, body.stores);
}

/** The most positions that a thread should take. */
function countWithinLimit({ cost }: Analysis): number {
  return 2 ** Math.max(0, Math.floor(Math.log2(maxInstructions / cost)));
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
function crossingVectorOf(analysis: Analysis, loops: readonly Loop[]): Vector | undefined {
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
function denseAccessesOf({ accesses }: Analysis, loops: readonly Loop[]): MemoryAccess[] {
  return accesses.filter(({ index }) =>
    loops.every(({ axis }, at) => index.strideOf(axis) === countOf(loops.slice(at + 1))),
  );
}

/** As `visit`. Only `dense` are taken as vectors, and any other index is worked out for each element. */
function visitAcrossRows(
  { body, exprs }: Analysis,
  dense: readonly MemoryAccess[],
  position: AnyValue,
  width: number,
  root: Frame,
  loops: LoopParams,
): void {
  // For those accesses, the whole array may as well be in its first row.
  const zero: AnyValue = constant(position.type, 0);
  const whole = root.at(
    loops.axes.map((axis) => [axis, axis === loops.axes.at(-1) ? position : zero]),
    width,
  );
  const frames = Array.from({ length: width }, (_, at) => root.at(root.coordinates(loops, position.add(at)), 1));
  for (const expr of exprs) {
    if (
      (expr.kind !== 'load' && expr.kind !== 'position') ||
      dense.includes(expr as Load) ||
      expr.index.terms.length === 0
    )
      continue;
    whole.provide(
      expr,
      frames.map((frame) => frame.evaluate(expr)[0]?.[0] as Element),
    );
  }
  Frame.store([whole], body.stores);
}

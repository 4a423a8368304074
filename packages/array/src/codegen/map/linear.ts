// The kernel that takes the positions of its loops in order.

import { blockIdx, range, threadIdx, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import {
  type Analysis,
  bytesOf,
  countOf,
  type Loop,
  noVector,
  stepOf,
  type Vector,
  vectorAccessOf,
} from '../ir/analysis.ts';
import { draftKernel, Frame, type KernelDraft } from '../ir/evaluate.ts';
import type { Store } from '../ir/expr.ts';
import { Signature } from '../ir/signature.ts';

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
  const vector = (size > smallSize && vectorOf(analysis, loops)) || noVector;
  const { length: width, head = 0 } = vector;
  const depth = size > smallSize ? depthOf(analysis, width, size) : 1;
  const axes = loops.map(({ axis }) => axis);
  const signature = new Signature(analysis, axes, vector);
  const [sizeSlot, headSlot, loopParams] = [signature.add(size), signature.add(head), signature.addLoops(loops)];
  const span = block * width;
  signature.note('linear', depth);
  return draftKernel(signature, { grid: Math.ceil((size + head) / (span * depth)), block }, block, (root) => {
    const [type, size] = [signature.offsetType, root.param(sizeSlot)];
    const thread: AnyValue = blockIdx.x.to(type).mulAdd(block * depth, threadIdx.x.to(type));
    const first = width > 1 ? thread.mul(width).sub(root.param(headSlot)) : thread;
    const starts = Array.from({ length: depth }, (_, i) => (i === 0 ? first : first.add(i * span)));
    const visitAt = (positions: readonly AnyValue[], count: number): void => {
      const frames = positions.map((position) => root.at(root.coordinates(loopParams, position), count));
      visit(analysis, frames);
    };
    // Only a single loop can begin or end in the middle of a vector.
    const hasParts = width > 1 && loops.length === 1;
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

function vectorOf(analysis: Analysis, loops: readonly Loop[]): Vector | undefined {
  const { axis, length: rowLength, merged } = loops.at(-1) as Loop;
  const { stores } = analysis.body;
  const moving = analysis.accesses.filter(({ index }) => stepOf(index, axis) !== 0);
  const length = Math.min(16 / Math.max(...moving.map(bytesOf)), Math.max(4, countWithinLimit(analysis)));
  if (length === 1 || (loops.length > 1 && rowLength % length !== 0)) return undefined;
  // With one loop, the first thread can take fewer elements, so that the others' are aligned.
  const first = stores[0] as Store;
  const start = first.buffer.misalignment / bytesOf(first) + first.index.offset;
  const vector = { axis, length, merged, head: loops.length === 1 && analysis.isAffine ? start % length : 0 };
  const areStoresWhole = stores.every((store) => vectorAccessOf(store, vector) === 'vector');
  return areStoresWhole && analysis.allowsVector(vector) ? vector : undefined;
}

// The two kernels that take the positions of their loops in order: by aligned vectors, or by single elements.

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

/** A thread with about this many instructions hides its loads well, and more would only take longer to compile. */
const maxInstructions = 640;

/** The kernel that gives each thread up to 16 bytes of every store, if the stores allow that. */
export function vectorKernel(analysis: Analysis, loops: readonly Loop[]): KernelDraft | undefined {
  const size = countOf(loops);
  const vector = size > smallSize ? vectorOf(analysis, loops) : undefined;
  if (!vector) return undefined;
  const { length: width, head = 0 } = vector;
  const signature = signatureOf(analysis, loops, vector);
  const [sizeSlot, headSlot, loopParams] = [signature.add(size), signature.add(head), signature.addLoops(loops)];
  const launch = { grid: Math.ceil((size + head) / (block * width)), block };
  signature.note('vectors');
  return draftKernel(signature, launch, block, (root) => {
    const type = signature.offsetType;
    const thread: AnyValue = blockIdx.x.to(type).mulAdd(block, threadIdx.x.to(type));
    const start = thread.mul(width).sub(root.param(headSlot));
    const [end, size] = [start.add(width), root.param(sizeSlot)];
    const at = (position: AnyValue, count: number): void =>
      visit(analysis, [root.at(root.coordinates(loopParams, position), count)]);
    const edge = (): void => range(start.max(0), end.min(size), (position) => at(position, 1));
    when(start.ge(0).and(end.le(size)), () => at(start, width), loops.length === 1 ? edge : undefined);
  });
}

/** The kernel that serves any loops. A thread's positions are a block apart, so that a warp's are neighbours. */
export function elementKernel(analysis: Analysis, loops: readonly Loop[]): KernelDraft {
  const size = countOf(loops);
  const bytes = Math.max(...analysis.body.stores.map(bytesOf));
  const depth = size <= smallSize ? 1 : Math.min(8, 16 / bytes, countWithinLimit(analysis));
  const signature = signatureOf(analysis, loops, noVector);
  const [sizeSlot, loopParams] = [signature.add(size, signature.indexType), signature.addLoops(loops)];
  signature.note('elements', depth);
  return draftKernel(signature, { grid: Math.ceil(size / (block * depth)), block }, block, (root) => {
    const [type, size] = [signature.indexType, root.param(sizeSlot)];
    const first: AnyValue = blockIdx.x.to(type).mulAdd(block * depth, threadIdx.x.to(type));
    const positions = Array.from({ length: depth }, (_, i) => (i === 0 ? first : first.add(i * block)));
    const frameAt = (position: AnyValue): Frame => root.at(root.coordinates(loopParams, position));
    const edge = (): void => range(first, size, block, (position) => visit(analysis, [frameAt(position)]));
    const whole = (): void => visit(analysis, positions.map(frameAt));
    when((positions.at(-1) as AnyValue).lt(size), whole, depth > 1 ? edge : undefined);
  });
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

function signatureOf(analysis: Analysis, loops: readonly Loop[], vector: Vector): Signature {
  const axes = loops.map(({ axis }) => axis);
  return new Signature(analysis, axes, vector);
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

// The kernel that takes the positions of its loops in order.

import { blockIdx, range, threadIdx, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { type Analysis, countOf, type Loop, noVector } from '../ir/analysis.ts';
import { draftKernel, type Frame, type KernelDraft } from '../ir/evaluate.ts';
import { Signature } from '../ir/signature.ts';
import {
  alignedVectorOf,
  countWithinLimit,
  crossingVectorOf,
  denseAccessesOf,
  largeSize,
  scalarCountOf,
} from './vectors.ts';
import { visit, visitAcrossRows } from './visit.ts';

const block = 256;

/** Up to this size the launch is all the time there is, so the shortest kernel, which compiles soonest, is the best. */
const smallSize = 4096;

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
      const frameAt = (position: AnyValue): Frame => root.at(root.coordinates(loopParams, position), count);
      if (count > 1 && vector.crossesRows) visitAcrossRows(signature, dense, root, loopParams, first);
      else visit(analysis, positions.map(frameAt));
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
  if (width === 1) return scalarCountOf(analysis);
  const room = Math.max(1, countWithinLimit(analysis) / width);
  const looksUp = analysis.variables.some(({ kind }) => kind === 'lookup');
  return looksUp && size >= largeSize ? Math.min(lookupDepth, room) : 1;
}

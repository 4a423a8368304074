// The kernel for long rows that no aligned vector suits, as in stencils. A thread's elements are in one row and a warp apart,
// so each access works out one address, and reaches all of them at constant distances from it.

import { blockIdx, range, threadIdx, when } from '@cu/kernel';
import { type AnyValue, warpSize } from '@cu/kernel/internal';
import { type Analysis, countOf, type Loop, noVector, runsOf } from '../ir/analysis.ts';
import { draftKernel, type KernelDraft } from '../ir/evaluate.ts';
import { ofKind } from '../ir/expr.ts';
import { Signature } from '../ir/signature.ts';
import { alignedVectorOf, crossingVectorOf, scalarCountOf } from './vectors.ts';
import { visit } from './visit.ts';

const block = 256;
/** A smaller map gains nothing. The last segment of a row is taken element by element, so a row must have several. */
const [minSize, minSegments] = [2 ** 20, 8];

/** That kernel, if it suits the body. */
export function spreadKernel(analysis: Analysis, loops: readonly Loop[]): KernelDraft | undefined {
  const [across, length] = [loops.at(-1), scalarCountOf(analysis)];
  if (!across || loops.length === 1 || length === 1 || countOf(loops) < minSize) return undefined;
  if (across.length < minSegments * length * warpSize || !analysis.isAffine) return undefined;
  if (runsOf(ofKind(analysis.exprs, 'load'), noVector).length > 0) return undefined;
  if (alignedVectorOf(analysis, loops) ?? crossingVectorOf(analysis, loops)) return undefined;

  const { axis } = across;
  const segments = loops.with(-1, { axis, length: Math.ceil(across.length / (length * warpSize)) });
  const axes = loops.map((loop) => loop.axis);
  const signature = new Signature(analysis, axes, { axis, length, spacing: warpSize });
  const [count, rowLength] = [signature.add(countOf(segments)), signature.add(across.length)];
  const segmentParams = signature.addLoops(segments);

  return draftKernel(signature, { grid: Math.ceil((countOf(segments) * warpSize) / block), block }, block, (root) => {
    const type = signature.offsetType;
    const position: AnyValue = blockIdx.x
      .to(type)
      .mulAdd(block / warpSize, threadIdx.x.shr(Math.log2(warpSize)).to(type));
    when(position.lt(root.param(count)), () => {
      const coordinates = root.coordinates(segmentParams, position);
      const [, segment] = coordinates.pop() as [unknown, AnyValue];
      const [row, end] = [root.at(coordinates), root.param(rowLength)];
      const first = segment.mulAdd(length * warpSize, threadIdx.x.and(warpSize - 1).to(type));
      when(
        first.add((length - 1) * warpSize).lt(end),
        () => visit(analysis, [row.at([[axis, first]], length)]),
        () => range(first, end, warpSize, (column) => visit(analysis, [row.at([[axis, column]])])),
      );
    });
  });
}

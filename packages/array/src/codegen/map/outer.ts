// The kernel for maps like outer products and tables of distances, most of whose loads are the same in every row. A thread
// makes those once, and then goes down several rows.

import { blockIdx, range, threadIdx, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { type Analysis, countOf, type Loop, noVector, stepOf } from '../ir/analysis.ts';
import { draftKernel, type KernelDraft } from '../ir/evaluate.ts';
import { dependsOn, isGuarded, type MemoryAccess, ofKind } from '../ir/expr.ts';
import { Signature } from '../ir/signature.ts';
import { alignedVectorOf } from './vectors.ts';
import { visit } from './visit.ts';

const block = 256;
/** A smaller map has too few threads to spare any, and shorter rows would not fill a warp. */
const [minSize, minRowLength] = [2 ** 20, 128];
/** A thread takes more rows once there are this many threads, within these bounds. */
const [enoughThreads, minRows, maxRows] = [2 ** 18, 4, 32];
/** The most elements that a thread keeps from row to row. */
const maxKept = 32;

/** That kernel, if it suits the body. */
export function outerKernel(analysis: Analysis, loops: readonly Loop[]): KernelDraft | undefined {
  const [across, size] = [loops.at(-1), countOf(loops)];
  if (!across || size < minSize || across.length < minRowLength) return undefined;
  const moves = ({ index }: MemoryAccess): boolean => stepOf(index, across.axis) !== 0;
  const loads = ofKind(analysis.exprs, 'load').filter((load) => moves(load) && !isGuarded(load));
  const keptAlong = (loop: Loop): number => loads.filter((load) => !dependsOn(load, axesOf(loop))).length;
  const candidates = loops.slice(0, -1).filter(({ length }) => length >= minRows);
  const [down] = candidates.sort((a, b) => keptAlong(b) - keptAlong(a));
  const keptCount = down ? keptAlong(down) : 0;
  if (!down || 2 * keptCount <= analysis.accesses.filter(moves).length || keptCount > maxKept) return undefined;

  const vector = alignedVectorOf(analysis, loops, 2 ** Math.floor(Math.log2(maxKept / keptCount))) ?? noVector;
  const rows = Math.min(Math.max(Math.floor(size / vector.length / enoughThreads), minRows), maxRows);
  const bands = loops.map((loop) =>
    loop === down ? { axis: down.axis, length: Math.ceil(down.length / rows) } : loop,
  );
  const signature = new Signature(
    analysis,
    loops.map(({ axis }) => axis),
    vector,
  );
  const [count, bandParams] = [signature.add(countOf(bands)), signature.addLoops(bands)];
  const [height, bandHeight] = [signature.add(down.length), signature.add(rows)];
  signature.note('outer', loops.indexOf(down));

  const grid = Math.ceil(countOf(bands) / vector.length / block);
  return draftKernel(signature, { grid, block }, block, (root) => {
    const type = signature.offsetType;
    const position: AnyValue = blockIdx.x.to(type).mulAdd(block, threadIdx.x.to(type)).mul(vector.length);
    when(position.lt(root.param(count)), () => {
      const coordinates = root.coordinates(bandParams, position);
      const [[, band]] = coordinates.splice(loops.indexOf(down), 1) as [[unknown, AnyValue]];
      const column = root.at(coordinates, vector.length);
      column.hoist(analysis.exprs, axesOf(down));
      const first = band.mul(root.param(bandHeight));
      const end = first.add(root.param(bandHeight)).min(root.param(height));
      range(first, end, (row) => visit(analysis, [column.at([[down.axis, row]])]));
    });
  });
}

function axesOf({ axis, merged = [] }: Loop): Loop['axis'][] {
  return [axis, ...merged];
}

// What a thread of a map does at its positions.

import { constant } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import type { Element } from '../element.ts';
import type { Analysis } from '../ir/analysis.ts';
import { Frame } from '../ir/evaluate.ts';
import { type MemoryAccess, ofKind } from '../ir/expr.ts';
import type { LoopParams, Signature } from '../ir/signature.ts';

/** Computes and stores all of a map in some frames. */
export function visit({ exprs, body }: Analysis, frames: readonly Frame[]): void {
  Frame.prefetch(frames, exprs);
  Frame.store(frames, body.stores);
}

/** As `visit`, for a vector that crosses rows. Only `dense` are taken whole: any other index is worked out for each element. */
export function visitAcrossRows(
  { analysis, vector }: Signature,
  dense: readonly MemoryAccess[],
  root: Frame,
  loops: LoopParams,
  position: AnyValue,
): void {
  // For those accesses, the whole array may as well be in its first row.
  const zero: AnyValue = constant(position.type, 0);
  const inFirstRow = loops.axes.map((axis) => [axis, axis === vector.axis ? position : zero] as const);
  const whole = root.at(inFirstRow, vector.length);
  const frames = Array.from({ length: whole.width }, (_, at) => root.at(root.coordinates(loops, position.add(at)), 1));
  const loads = ofKind(analysis.exprs, 'load').filter((load) => !dense.includes(load));
  for (const expr of [...loads, ...ofKind(analysis.exprs, 'position')]) {
    if (expr.index.terms.length === 0) continue;
    const elements = frames.map((frame) => frame.evaluate(expr)[0]?.[0] as Element);
    whole.provide(expr, elements);
  }
  Frame.store([whole], analysis.body.stores);
}

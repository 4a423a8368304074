// Shapes in a fused function, which is traced once for all of them.

import { cudaError } from '@cu/base';
import { broadcastShapes, type Shape, sameShape, showShape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';

/** A shape that is known only at a call: what the arrays in some slots broadcast to. Each slot is a bit. */
export type SymbolicShape = bigint;

/** An operation whose result depends on its own shape, since it counts positions. */
export interface IndexUse {
  readonly call: string;
  readonly extent: SymbolicShape;
}

/** The actual shape, given the operands of a call by slot. */
export function shapeIn(call: string, extent: SymbolicShape, operands: readonly unknown[]): Shape {
  const arrays = operands.filter((_, slot) => (extent >> BigInt(slot)) & 1n) as NDArray[];
  return broadcastShapes(
    call,
    arrays.map(({ shape }) => shape),
  );
}

/** Throws unless `dot` of arrays of these shapes is a plain sum of products. */
export function checkVectors(shapes: readonly Shape[]): void {
  const [a, b] = shapes as [Shape, Shape];
  if (a.length <= 1 && sameShape(a, b)) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `array.dot can close a fused function only for vectors of one length, and was given ${shapes.map(showShape).join(' and ')}.`,
    'For a sum of products along any axes, write a.mul(b).sum({ axis }).',
  );
}

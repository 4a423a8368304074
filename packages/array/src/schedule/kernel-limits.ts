import { dtypes } from '@cu/base';
import type { Index } from '../codegen/ir/affine.ts';
import { type Expr, indicesOf, ofKind, variablesOf } from '../codegen/ir/expr.ts';

/** A device takes 4 KiB of parameters. This leaves room for a kernel's own sizes. */
const maxParamBytes = 3200;
/** Longer kernels take too long to compile, and run out of registers. */
const [maxExprs, maxReduces] = [640, 16];

/** Whether one kernel can have these expressions, and stores at these indices. */
export function isWithinLimits(exprs: readonly Expr[], storeIndices: readonly Index[] = []): boolean {
  const own = [...storeIndices, ...exprs.flatMap(indicesOf)];
  const derived = [...variablesOf(own)].filter(({ kind }) => kind !== 'axis');
  const indices = [...own, ...derived.flatMap((variable) => ('source' in variable ? [variable.source] : []))];
  const sums = new Map(indices.map(({ stridesKey, terms }) => [stridesKey, terms.length + 1]));
  const strideCount = [...sums.values()].reduce((sum, count) => sum + count, 0);
  const scalarBytes = ofKind(exprs, 'scalar').reduce((sum, { dtype }) => sum + Math.max(8, dtypes[dtype].bytes), 0);
  const pieceCount = ofKind(exprs, 'choice').reduce((sum, { pieces }) => sum + pieces.length, 0);
  const paramBytes = scalarBytes + 8 * (indices.length + strideCount + pieceCount + 3 * derived.length);
  // A kernel has one slot to report a bad index in.
  const checks = new Set(ofKind(exprs, 'validity').map(({ variable }) => variable.lookup));
  const isShort = exprs.length <= maxExprs && ofKind(exprs, 'reduce').length <= maxReduces;
  return paramBytes <= maxParamBytes && isShort && checks.size <= 1;
}

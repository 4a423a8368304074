import { dtypes } from '@cu/base';
import type { Index } from '../codegen/ir/affine.ts';
import { Analysis, countOf, instructionsIn } from '../codegen/ir/analysis.ts';
import { dependsOn, type Expr, indexingOf, type KernelBody, ofKind } from '../codegen/ir/expr.ts';
import { smallRowsSize } from '../codegen/reduce/loop-nest.ts';
import { stagesOf } from '../codegen/reduce/stages.ts';

/** A device takes 4 KiB of parameters. This leaves room for a kernel's own sizes. */
const maxParamBytes = 3200;
/** Longer kernels take too long to compile, and run out of registers. */
const [maxExprs, maxReduces] = [640, 16];
/** The instructions that passes may repeat at each position. A cut costs a store and a load, or for a small kernel a launch. */
const [maxRepeated, maxRepeatedIfSmall] = [160, 640];

/** Whether one kernel can have these expressions, and stores at these indices. */
export function isWithinLimits(exprs: readonly Expr[], storeIndices: readonly Index[] = []): boolean {
  const { variables, indices } = indexingOf(exprs, storeIndices);
  const derived = variables.filter(({ kind }) => kind !== 'axis');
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

/** Whether the passes of a kernel repeat so much of each other's work that it is better cut in two. */
export function repeatsTooMuch(body: KernelBody): boolean {
  const analysis = new Analysis(body);
  const inLoops = stagesOf(analysis).stages.map(({ exprs }) => exprs.filter((expr) => dependsOn(expr, body.reduced)));
  const repeated = instructionsIn(inLoops.flat()) - instructionsIn([...new Set(inLoops.flat())]);
  return repeated > (countOf([...body.kept, ...body.reduced]) < smallRowsSize ? maxRepeatedIfSmall : maxRepeated);
}

// Products by sm_90's `wgmma`, which four warps issue together, and which reads its factors from shared memory by itself.

import { statement } from '../../emit/instruction.ts';
import { requireTarget } from '../../language/target.ts';
import { instruction, type Value } from '../../language/value.ts';
import { constant } from '../../language/variable.ts';
import { braced } from '../../language/words.ts';
import { SharedTile } from '../memory/shared-tile.ts';
import { distributionOf } from '../plan/distribution.ts';
import { unit, warpgroupWarps } from '../plan/plan.ts';
import type { Count } from '../plan/program.ts';
import { operandTypes, type Product, packedPiece, stepBytes, sumsOfPiece } from './factors.ts';

/** Whether the instruction can read a factor. Of single bytes, it needs those of one sum to be neighbours. */
export function suitsWgmma(factor: Product['a']): boolean {
  if (!(factor instanceof SharedTile)) return true;
  return factor.elementBytes === 2 || (factor.elementBytes === 1 && factor.isRowMajor && factor.spanBytes >= stepBytes);
}

/** Gives the descriptors of the parts of a factor, which start `down` rows after `firstRow` and at a step of the sum. */
function descriptorsOf(factor: SharedTile, firstRow: Count): (down: number, step: number) => Value<'uint64'> {
  const { isRowMajor, spanBytes, spanLength, panelBytes, elementBytes } = factor;
  const rowBytes = isRowMajor ? spanBytes : panelBytes / spanLength;
  const offsetOf = (step: number): number =>
    isRowMajor
      ? Math.floor((step * stepBytes) / spanBytes) * panelBytes + ((step * stepBytes) % spanBytes)
      : step * (stepBytes / elementBytes) * spanBytes;
  // Addresses and distances count 16 bytes. The low word has the start and the distance between panels; the high word
  // has the distance between groups of eight lines, and the swizzle.
  const start = firstRow.mulAdd(rowBytes, factor.base).and(0x3ffff).shr(4);
  const low = start.or(((isRowMajor ? 16 : panelBytes) / 16) * 2 ** 16);
  const high = constant('uint32', (8 * spanBytes) / 16 + (8 - Math.log2(spanBytes)) * 2 ** 30);
  return (down, step) =>
    instruction('uint64', 'mov.b64', braced([low.add((down * rowBytes + offsetOf(step)) / 16), high]));
}

/** It waits for the result. The tensor cores are then kept busy by the other warpgroups of the multiprocessor. */
export function multiplyByWgmma({ program, type, a, b, sums, isFresh }: Product): void {
  requireTarget('tile.dot', 'sm_90a');
  const distribution = distributionOf(program);
  const [columns, terms] = b.shape;
  const depth = stepBytes / b.elementBytes;
  const [factor, sum] = operandTypes[type] as [string, string];
  const opcode = `wgmma.mma_async.sync.aligned.m64n${columns}k${depth}.${sum}.${factor}.${factor}`;
  const transposes = [a, b].flatMap((each) => (each instanceof SharedTile ? [each.isRowMajor ? '0' : '1'] : []));
  const modifiers = b.elementBytes === 2 ? ['1', '1', ...transposes] : [];

  const groupRows = unit * warpgroupWarps;
  const rowStep = unit * (program.plan?.warpRows as number);
  const left = a instanceof SharedTile && descriptorsOf(a, distribution.warp.div(warpgroupWarps).mul(groupRows));
  const right = descriptorsOf(b, constant('uint32', 0));
  // Every register must be ready before the fence.
  const products = Array.from({ length: terms / depth }, (_, step) =>
    Array.from({ length: sums.length / 2 }, (_, down) => [
      braced(Array.from({ length: columns / 8 }, (_, across) => sumsOfPiece(sums, down, across)).flat()),
      left ? left(down * rowStep, step) : braced(packedPiece(a as Exclude<typeof a, SharedTile>, down, step)),
      right(0, step),
      isFresh && step === 0 ? '0' : '1',
    ]),
  );
  statement('wgmma.fence.sync.aligned');
  for (const operands of products.flat()) statement(opcode, ...operands, ...modifiers);
  statement('wgmma.commit_group.sync.aligned');
  statement('wgmma.wait_group.sync.aligned', '0');
}

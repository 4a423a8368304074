// Products by `mma`, for which each warp loads pieces of the factors into registers.

import { statement } from '../../emit/instruction.ts';
import type { ScalarType } from '../../emit/types.ts';
import { textOf } from '../../language/access.ts';
import { type AnyValue, instruction } from '../../language/value.ts';
import { braced, fresh, toWords } from '../../language/words.ts';
import { SharedTile } from '../memory/shared-tile.ts';
import { type Distribution, distributionOf, type Lines } from '../plan/distribution.ts';
import { clearIfFresh, operandTypes, type Product, packedPiece, stepBytes, sumsOfPiece } from './factors.ts';

/** Which half of a piece's 16 rows each of its four registers is in, and which half of its terms. */
const halves = {
  left: [0, 1, 2, 3].map((index) => [index & 1, index >> 1] as const),
  right: [0, 1, 2, 3].map((index) => [index >> 1, index & 1] as const),
};

/** How many terms one step of the sum has. */
const depthOf = (elementBytes: number): number => Math.max(8, stepBytes / elementBytes);

/** Whether `arch` has an instruction for factors of this type with this many terms. */
export function suitsMma(arch: number, type: ScalarType, { elementBytes, shape }: SharedTile): boolean {
  return type in operandTypes && arch >= (type === 'float16' ? 75 : 80) && shape[1] % depthOf(elementBytes) === 0;
}

/** Gives the registers of the warp's piece number `index` of a factor, at a step of the sum. */
function piecesOf(
  { lane, quad, inQuad }: Distribution,
  factor: SharedTile,
  side: keyof typeof halves,
  { first, steps }: Lines,
): (index: number, step: number) => AnyValue[] {
  const { elementBytes, isRowMajor, type } = factor;
  const depth = depthOf(elementBytes);
  const rounded = (values: AnyValue[]): AnyValue[] =>
    type === 'float32' ? values.map((value) => instruction('uint32', 'cvt.rna.tf32.f32', value.bitsAs(type))) : values;

  if (elementBytes === 2 || (isRowMajor && elementBytes < 8)) {
    // Each eight lanes give the addresses of one register's eight lines of 16 bytes.
    const [low, high, line] = [lane.shr(3).and(1), lane.shr(4), lane.and(7)];
    const [row, term] =
      side === 'left' ? [low.mulAdd(8, first), high.mul(depth / 2)] : [high.mulAdd(8, first), low.mul(depth / 2)];
    const at = isRowMajor ? factor.around(row.add(line), term) : factor.around(row, term.add(line));
    return (index, step) => {
      const words = fresh('uint32', 4);
      const address = textOf(at(steps[index] as number, step * depth).addressOf('tile.dot', 0));
      statement(`ldmatrix.sync.aligned.m8n8.x4${isRowMajor ? '' : '.trans'}.shared.b16`, braced(words), address);
      return rounded(words);
    };
  }
  if (elementBytes === 8) {
    // Any order of the terms will do, if both factors have it. In this one, no two lanes' loads meet in a bank.
    const term = inQuad.and(1).mulAdd(3, inQuad.shr(1).mul(12));
    const ats = [0, 1, 4, 5].map((bits) => factor.around(first.add(quad), term.xor(bits)));
    return (index, step) =>
      halves[side].map(([down, along]) => {
        const at = ats[2 * (step % 2) + along] as (typeof ats)[0];
        return at((steps[index] as number) + 8 * down, 16 * Math.floor(step / 2)).at(0);
      });
  }
  const inRegister = depth / 8;
  const at = factor.around(first.add(quad), inQuad.mul(inRegister));
  return (index, step) =>
    rounded(
      halves[side].map(([down, along]) => {
        const [row, term] = [(steps[index] as number) + 8 * down, step * depth + (along * depth) / 2];
        const values = Array.from({ length: inRegister }, (_, next) => at(row, term + next).at(0));
        return (inRegister === 1 ? values : toWords(values))[0] as AnyValue;
      }),
    );
}

/** Emits the product of 16 rows by 8 columns. Older architectures have only smaller shapes of some types. */
function multiplyPieces(
  arch: number,
  type: ScalarType,
  depth: number,
  sums: AnyValue[],
  a: AnyValue[],
  b: AnyValue[],
): void {
  const [factor, sum] = operandTypes[type] as [string, string];
  const emit = (shape: string, d: AnyValue[], x: AnyValue[], y: AnyValue[]): void =>
    statement(`mma.sync.aligned.${shape}.row.col.${sum}.${factor}.${factor}.${sum}`, ...[d, x, y, d].map(braced));
  if (arch >= (type === 'float64' ? 90 : 80)) {
    emit(`m16n8k${depth}`, sums, a, b);
    return;
  }
  for (const half of [0, 1]) {
    const [x, y] = [a.slice(2 * half, 2 * half + 2), b.slice(half, half + 1)];
    if (type !== 'float64') emit('m16n8k8', sums, x, y);
    else for (const down of [0, 1]) emit('m8n8k4', sums.slice(2 * down, 2 * down + 2), x.slice(down, down + 1), y);
  }
}

/** Emits a product of factors for which `suitsMma` holds. */
export function multiplyByMma(product: Product): void {
  const { program, type, a, b, sums } = product;
  const distribution = distributionOf(program);
  const [columns, terms] = b.shape;
  const depth = depthOf(b.elementBytes);
  const ownColumns = distribution.warpColumns(columns);
  const left =
    a instanceof SharedTile
      ? piecesOf(distribution, a, 'left', distribution.warpRows(a.shape[0]))
      : (down: number, step: number) => packedPiece(a, down, step);
  const right = piecesOf(distribution, b, 'right', ownColumns);
  clearIfFresh(product);
  for (let step = 0; step < terms / depth; step++) {
    const lefts = Array.from({ length: sums.length / 2 }, (_, down) => left(down, step));
    for (const index of ownColumns.steps.keys()) {
      const pieces = right(index, step);
      for (const half of [0, 1]) {
        for (const [down, piece] of lefts.entries()) {
          const own = sumsOfPiece(sums, down, 2 * index + half);
          multiplyPieces(program.plan?.arch as number, type, depth, own, piece, pieces.slice(2 * half, 2 * half + 2));
        }
      }
    }
  }
}

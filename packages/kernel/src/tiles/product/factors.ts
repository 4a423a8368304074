// What the three ways to multiply tiles have in common.

import type { ScalarType } from '../../emit/types.ts';
import { pack } from '../../language/packed.ts';
import type { AnyValue } from '../../language/value.ts';
import type { Variable } from '../../language/variable.ts';
import type { Elements, SharedTile } from '../memory/shared-tile.ts';
import type { TileProgram } from '../plan/program.ts';

/** A thread's sums, by its rows and then its columns. */
export type Sums = readonly (readonly Variable[])[];

/** `sums += a b` */
export interface Product {
  readonly program: TileProgram;
  readonly type: ScalarType;
  /** Only tensor cores take registers, and only of 16-bit floats. */
  readonly a: SharedTile | Elements;
  /** Transposed, so that the rows of both factors run along the sum. */
  readonly b: SharedTile;
  readonly sums: Sums;
  /** Whether `sums` are yet to be set, and stand for zeros. */
  readonly isFresh: boolean;
}

/** One instruction of a tensor core takes this many bytes of each row, but for float64. */
export const stepBytes = 32;

/** PTX's names of the types of factors and sums. */
export const operandTypes: Partial<Record<ScalarType, readonly [factor: string, sum: string]>> = {
  float16: ['f16', 'f32'],
  bfloat16: ['bf16', 'f32'],
  float32: ['tf32', 'f32'],
  float64: ['f64', 'f64'],
  int8: ['s8', 's32'],
  uint8: ['u8', 's32'],
};

/** The four sums that a thread has in a piece of 16 rows by 8 columns, in the order of the instructions. */
export function sumsOfPiece(sums: Sums, down: number, across: number): Variable[] {
  return sums.slice(2 * down, 2 * down + 2).flatMap((row) => row.slice(2 * across, 2 * across + 2));
}

/** The registers of a left factor's piece of 16 by 16 halves. They are two neighbouring pieces of sums, packed. */
export function packedPiece(elements: Elements, down: number, step: number): AnyValue[] {
  return [0, 2].flatMap((pair) =>
    elements.slice(2 * down, 2 * down + 2).map((row) => {
      const [low, high] = row.slice(4 * step + pair) as [AnyValue, AnyValue];
      return pack(`${low.type as 'float16' | 'bfloat16'}x2`, low, high);
    }),
  );
}

/** Gives fresh sums their zeros. */
export function clearIfFresh({ sums, isFresh }: Product): void {
  if (isFresh) for (const sum of sums.flat()) sum.set(0);
}

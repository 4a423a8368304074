// An epilogue on the tiles of a kernel for tensor cores.

import type { DType } from '@cu/array';
import { type Element, partCount } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import { type Tile, type TracedArray, tile, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { type EpilogueVariant, evaluateEpilogue, type Variation, variationOf } from '../problem/epilogue.ts';
import type { MatrixEpilogue, Product } from '../problem/product.ts';
import type { Tiling } from './tiling.ts';

export type TileEpilogue = EpilogueVariant<Variation>;

/** Where an operand's tile is, if it has rows and columns. */
interface Place {
  readonly array: TracedArray;
  readonly index: readonly Value<'uint32'>[];
}

/** How many of a thread's elements are traced together. Divisions take one branch for them all. */
const groupLength = 16;
/** The most that a block keeps in registers of whole tiles of operands, and of their rows while it multiplies. */
const [maxTileBytes, maxEarlyBytes] = [128 << 10, 512];

export function tileEpilogueOf({ formula, name, operands }: MatrixEpilogue): TileEpilogue {
  return { formula, name, operands: operands.map(variationOf) };
}

/** Whether tiles can hold the types of a product's epilogue, and its operands leave room in the registers. */
export function fitsTiles({ c, epilogue }: Product, { rows, columns, multicast }: Tiling): boolean {
  const { formula, operands, isInPlace } = epilogue as MatrixEpilogue;
  // The spare block of the last pair repeats its partner's loads, which would race with that one's stores.
  if (isInPlace && multicast && Math.ceil(c.rows / rows) % 2 === 1) return false;
  if ([...formula.inputs, ...formula.outputs].some((dtype) => partCount(dtype) > 1)) return false;
  const whole = operands.filter(({ rowStride, columnStride }) => rowStride !== 0 && columnStride !== 0);
  return rows * columns * whole.reduce((sum, { dtype }) => sum + dtypes[dtype].bytes, 0) <= maxTileBytes;
}

/** Loads the small operands, so that they arrive during the product. Returns what makes the result of the tile of sums. */
export function beginEpilogue(
  epilogue: TileEpilogue,
  { rows, columns }: Tiling,
  places: readonly Place[],
  scalars: readonly unknown[],
): (sums: Tile) => Tile {
  const load = ({ hasRows, hasColumns }: Variation, at: number): Tile => {
    const { array, index } = places[at] as Place;
    const [i, j] = index.slice(-2) as [Value<'uint32'>, Value<'uint32'>];
    const corner = [...index.slice(0, -2), hasRows ? i : 0, hasColumns ? j : 0];
    return array.load(corner, [hasRows ? rows : 1, hasColumns ? columns : 1]);
  };
  let room = maxEarlyBytes;
  const early = epilogue.operands.map((operand, at) => {
    if (operand.hasRows && operand.hasColumns) return undefined;
    if (operand.hasColumns) room -= columns * dtypes[epilogue.formula.inputs[at + 1] as DType].bytes;
    return room >= 0 ? load(operand, at) : undefined;
  });
  return (sums) => {
    const tiles = epilogue.operands.map((operand, at) => early[at] ?? load(operand, at));
    return mapInGroups([sums, ...tiles], (positions) => evaluateEpilogue(epilogue, positions, scalars));
  };
}

/** As `tile.map`, with a function that is given several of a thread's positions at once. */
function mapInGroups(tiles: readonly Tile[], fn: (positions: Element[][]) => Element[]): Tile {
  const positions: Element[][] = [];
  // This emits nothing. The second map then visits the same positions in the same order.
  const first = tile.map(tiles, (...values) => {
    positions.push(values.slice(0, tiles.length));
    return values[0] as AnyValue;
  });
  const results: Element[] = [];
  return first.map(() => {
    if (results.length === 0) results.push(...fn(positions.splice(0, groupLength)));
    return results.shift() as AnyValue;
  });
}

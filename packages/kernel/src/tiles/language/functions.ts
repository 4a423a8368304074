// `tile`: the operations that make tiles, or take several.

import { invalid } from '@cu/base';
import { checkType, isPacked, type ScalarType } from '../../emit/types.ts';
import type { Index } from '../../language/pointer.ts';
import type { Value } from '../../language/value.ts';
import { variable } from '../../language/variable.ts';
import { distributionOf } from '../plan/distribution.ts';
import { type Count, TileProgram } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';
import { broadcast, checkShape, inRegisters, mapElements, onConsumers } from './contents.ts';
import { type DotOptions, dotTiles, type SumType } from './dot.ts';
import { type ForEachOptions, forEachTile } from './for-each.ts';
import { lengthOf } from './indexes.ts';
import { contentsOf, Tile, type TileOperand, TileVariable } from './tile.ts';

type ValuesOf<Tiles extends readonly Tile[]> = { -readonly [I in keyof Tiles]: Value<Tiles[I]['type']> };

/** The functions of a tile kernel. */
export interface TileFunctions {
  /** Calls `body` once in the launch for each combination of indexes below `counts`, in whichever block is due. */
  forEach<const C extends readonly Index[]>(
    counts: C,
    body: (...indexes: { -readonly [I in keyof C]: Value<'uint32'> }) => void,
    options?: ForEachOptions,
  ): void;
  /** How many tiles of this side cover a length. */
  count(length: Index, side: number): Value<'uint32'>;
  /** A tile that can be set. */
  variable<T extends ScalarType>(type: T, shape: TileShape, initial: NoInfer<TileOperand<T>>): TileVariable<T>;
  /** The tile of what `fn` gives for each position. */
  from<T extends ScalarType>(
    shape: TileShape,
    fn: (row: Value<'uint32'>, column: Value<'uint32'>) => Value<T>,
  ): Tile<T>;
  /** The tile of what `fn` makes of the elements of several, which are broadcast, and of their position. */
  map<const Tiles extends readonly Tile[], T extends ScalarType>(
    tiles: Tiles,
    fn: (...args: [...ValuesOf<Tiles>, row: Value<'uint32'>, column: Value<'uint32'>]) => Value<T>,
  ): Tile<T>;
  /**
   * The matrix product, on tensor cores where the device and the type allow. It is float32 for floats of up to 32 bits,
   * and int32 for integers.
   */
  dot<T extends ScalarType>(a: Tile<T>, b: Tile<NoInfer<T>>, options?: DotOptions): Tile<SumType<T>>;
}

/** The functions of a tile kernel. See `tileKernel`. */
export const tile: TileFunctions = {
  forEach: (counts, body, options) => forEachTile(counts, body as (...indexes: Count[]) => void, options),

  count(length, side) {
    const call = 'tile.count';
    if (!(Number.isInteger(side) && side >= 1)) throw invalid(call, 'a constant side of at least 1', side);
    const whole = lengthOf(call, length);
    return whole.div(side).add(whole.rem(side).min(1));
  },

  variable(type, shape, initial) {
    const call = 'tile.variable';
    checkType(call, type);
    if (isPacked(type)) throw invalid(call, 'the type of one number', type);
    checkShape(call, shape);
    const contents = onConsumers(call, [], (program) => {
      const [rows, columns] = distributionOf(program).linesOf(shape);
      const zero = (type === 'bool' ? false : 0) as never;
      const elements = rows.steps.map(() =>
        columns.steps.map(() => variable(type, initial instanceof Tile ? zero : initial)),
      );
      return inRegisters(program, shape, elements);
    });
    const result = new TileVariable<typeof type>(contents);
    if (initial instanceof Tile) result.set(initial);
    return result;
  },

  from(shape, fn) {
    const call = 'tile.from';
    checkShape(call, shape);
    const checked = TileProgram.current(call).functionFor(call, fn);
    return new Tile(mapElements(call, shape, [], (_, row, column) => checked(row, column)));
  },

  map(tiles, fn) {
    const call = 'tile.map';
    if (!Array.isArray(tiles) || tiles.length === 0) throw invalid(call, 'a list of tiles', tiles);
    const sources = Array.from(tiles, (each) => contentsOf(call, each));
    const checked = TileProgram.current(call).functionFor(call, fn) as (...args: Value[]) => unknown;
    const shape = broadcast(call, sources);
    return new Tile(mapElements(call, shape, sources, (values, row, column) => checked(...values, row, column)));
  },

  dot: (a, b, options) =>
    new Tile(dotTiles('tile.dot', contentsOf('tile.dot', a), contentsOf('tile.dot', b), undefined, options)),
};

// An array parameter of a tile kernel.

import { inspect } from 'node:util';
import { invalid } from '@cu/base';
import { traceError } from '../../emit/trace.ts';
import type { ScalarType } from '../../emit/types.ts';
import type { Index } from '../../language/pointer.ts';
import type { Value } from '../../language/value.ts';
import { constant, select } from '../../language/variable.ts';
import { cornerAt, type GlobalArray, loadIf, positionOf } from '../memory/global-array.ts';
import { loadTile } from '../memory/load.ts';
import { storeElements } from '../memory/store.ts';
import { type Count, TileProgram } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';
import { Contents, checkShape, elementsOf, inRegisters, onConsumers, showShape } from './contents.ts';
import { countOf, lengthOf } from './indexes.ts';
import { contentsOf, Tile } from './tile.ts';

/** A list with one item for each of `N` axes. */
export type PerAxis<V, N extends number, Sofar extends V[] = []> = number extends N
  ? readonly V[]
  : Sofar['length'] extends N
    ? Readonly<Sofar>
    : PerAxis<V, N, [...Sofar, V]>;

/** An array of `N` axes, with any strides, that a tile kernel only reads. A vector is taken for one row. */
export class ConstTracedArray<T extends ScalarType = ScalarType, N extends number = number> {
  /** The type of its elements. */
  readonly type: T;
  /** The length of each axis. */
  readonly shape: PerAxis<Value<'uint32'>, N>;
  readonly #program: TileProgram;
  readonly #array: GlobalArray;
  readonly #rank: number;

  /** @internal */
  constructor(program: TileProgram, array: GlobalArray, rank: number) {
    this.type = array.type as T;
    this.shape = Object.freeze(array.lengths.slice(-rank)) as PerAxis<Count, N>;
    this.#program = program;
    this.#array = array;
    this.#rank = rank;
  }

  /**
   * Cuts the last two axes into tiles of `shape`, and gives the one at `index`, with zeros where it reaches outside the
   * array. So those two indexes count tiles, and the others elements. In a loop, later tiles are loaded ahead.
   */
  load(index: PerAxis<Index, N>, shape: TileShape): Tile<T> {
    const call = 'array.load';
    const program = TileProgram.current(call);
    checkShape(call, shape);
    const position = positionOf(this.indexesOf(call, index), shape);
    program.survey.read.add(this.#array.number);
    const source = loadTile(program, { array: this.#readable(), position, shape });
    return new Tile('shared' in source ? new Contents(this.type, shape, source) : inRegisters(program, shape, source));
  }

  /** One element, or zero outside the array. */
  at(...index: PerAxis<Index, N> & readonly Index[]): Value<T> {
    this.#program.noteElementRead(this.#array.number);
    const { first, counts } = cornerAt(this.#readable(), this.indexesOf('array.at', index));
    return loadIf(counts[0].min(counts[1]).gt(0), first)[0] as Value<T>;
  }

  /** The same array, as if an axis ended at `length`. What is in memory after that is never looked at. */
  truncate(axis: number, length: Index): this {
    const call = 'array.truncate';
    if (!(Number.isInteger(axis) && axis >= -this.#rank && axis < this.#rank)) {
      throw invalid(call, `an axis from ${-this.#rank} to ${this.#rank - 1}`, axis);
    }
    const array = this.#array;
    const fromEnd = axis < 0 ? axis : axis - this.#rank;
    const lengths = array.lengths.with(fromEnd, lengthOf(call, length).min(array.lengths.at(fromEnd) as Count));
    const Kind = this.constructor as typeof ConstTracedArray;
    return new Kind(this.#program, { ...array, lengths, isTruncated: true }, this.#rank) as unknown as this;
  }

  /** @internal */
  get array(): GlobalArray {
    return this.#array;
  }

  /** @internal */
  indexesOf(call: string, index: unknown): Count[] {
    if (!Array.isArray(index) || index.length !== this.#rank) {
      throw invalid(call, `an index for each of the array's ${this.#rank} axes`, index);
    }
    const indexes = Array.from(index, (each) => countOf(call, each));
    return this.#rank === 1 ? [constant('uint32', 0), ...indexes] : indexes;
  }

  /** @internal */
  [inspect.custom](): string {
    return `TracedArray <${this.type}${'[]'.repeat(this.#rank)}>`;
  }

  /** A block that repeats the tile of its pair must not read what that one writes, so it sees such an array as empty. */
  #readable(): GlobalArray {
    const { hasOwnTile, survey } = this.#program;
    const array = this.#array;
    if (!hasOwnTile || !survey.stored.includes(array.number)) return array;
    return { ...array, lengths: array.lengths.map((length) => select(hasOwnTile, length, 0)) };
  }
}

/** An array that a tile kernel can also write. */
export class TracedArray<T extends ScalarType = ScalarType, N extends number = number> extends ConstTracedArray<T, N> {
  /** Writes the tile at `index`, which counts as for `load`. What is outside the array is left out. */
  store(index: PerAxis<Index, N>, tile: Tile<T>): void {
    const call = 'array.store';
    const contents = contentsOf(call, tile);
    const { type, shape } = contents;
    if (type !== this.type) {
      throw traceError(`${call} cannot put ${type} in an array of ${this.type}.`, `Write tile.to('${this.type}').`);
    }
    if ((this.shape as readonly Count[]).length === 1 && shape[0] > 1) {
      throw traceError(
        `${call} cannot put a ${showShape(shape)} tile in a vector.`,
        'A vector takes one row: see tile.transpose().',
      );
    }
    const position = positionOf(this.indexesOf(call, index), shape);
    onConsumers(call, [contents], (program) =>
      storeElements(program, { array: this.array, position, shape }, elementsOf(program, contents)),
    );
  }
}

Object.defineProperty(ConstTracedArray.prototype, 'store', {
  value(): never {
    throw traceError('store cannot write to a const array.', 'Declare the parameter without "const".');
  },
});

// The methods of tiles.

import { inspect } from 'node:util';
import { invalid } from '@cu/base';
import { checkInScope, traceError } from '../../emit/trace.ts';
import type { ScalarType } from '../../emit/types.ts';
import type { AnyValue, Operand, Value } from '../../language/value.ts';
import type { Variable } from '../../language/variable.ts';
import { elementAt } from '../memory/shared-tile.ts';
import { type Count, TileProgram } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';
import { broadcast, Contents, elementsOf, mapElements, onConsumers, sharedOf, showShape } from './contents.ts';
import { type DotOptions, dotTiles } from './dot.ts';
import { reduceTile } from './reduce.ts';

/** A tile, whose shape is broadcast, or one value for all elements. */
export type TileOperand<T extends ScalarType> = Tile<T> | Operand<T>;

/** The contents of what should be a tile. */
export function contentsOf(call: string, tile: unknown): Contents {
  if (tile instanceof Tile) return tile.contents;
  throw invalid(call, 'a tile', tile);
}

/**
 * A small matrix that a whole block has, in its registers or its shared memory.
 *
 * Each side of a tile is 1, or a multiple of 16 up to 256. A side of 1 is broadcast. Types are never converted
 * implicitly. Transposing a tile that does not come straight from `load` goes through shared memory. The function of
 * `map` may branch, loop and call `at`.
 */
export class Tile<T extends ScalarType = ScalarType> {
  /** The type of its elements. */
  readonly type: T;
  /** Its rows and its columns. */
  readonly shape: TileShape;
  /** @internal */
  readonly contents: Contents;

  /** @internal */
  constructor(contents: Contents) {
    this.type = contents.type as T;
    this.shape = contents.shape;
    this.contents = contents;
  }

  /** The tile of what `fn` makes of each element. `row` and `column` count from the tile's own corner. */
  map<U extends ScalarType>(fn: (value: Value<T>, row: Value<'uint32'>, column: Value<'uint32'>) => Value<U>): Tile<U> {
    const call = 'tile.map';
    const checked = TileProgram.current(call).functionFor(call, fn);
    const each = ([value]: AnyValue[], row: Count, column: Count): unknown => checked(value as Value<T>, row, column);
    return new Tile(mapElements(call, this.shape, [this.contents], each));
  }

  /** Converts each element, as `value.to` does. */
  to<U extends ScalarType>(type: U): Tile<U> {
    return new Tile(mapElements('tile.to', this.shape, [this.contents], ([value]) => value?.to(type)));
  }

  /** `this + other` */
  add(other: TileOperand<T>): Tile<T> {
    return this.#apply('add', other);
  }

  /** `this - other` */
  sub(other: TileOperand<T>): Tile<T> {
    return this.#apply('sub', other);
  }

  /** `this * other`, element by element. */
  mul(other: TileOperand<T>): Tile<T> {
    return this.#apply('mul', other);
  }

  /** `this / other` */
  div(other: TileOperand<T>): Tile<T> {
    return this.#apply('div', other);
  }

  /** The lesser of each two elements. */
  minimum(other: TileOperand<T>): Tile<T> {
    return this.#apply('min', other, 'tile.minimum');
  }

  /** The greater of each two elements. */
  maximum(other: TileOperand<T>): Tile<T> {
    return this.#apply('max', other, 'tile.maximum');
  }

  /**
   * Combines the elements of each column (axis 0) or each row (axis 1), into a tile of one row or one column. They come in
   * a fixed order, which depends on the device, so `combine` must not care about order.
   */
  reduce(axis: 0 | 1, combine: (a: Value<T>, b: Value<T>) => Value<T>): Tile<T> {
    const call = 'tile.reduce';
    return new Tile(reduceTile(call, this.contents, axis, TileProgram.current(call).functionFor(call, combine)));
  }

  /** The sum of each column (axis 0) or each row (axis 1), added in the tile's own type. */
  sum(axis: 0 | 1): Tile<T> {
    return new Tile(reduceTile('tile.sum', this.contents, axis, (a, b) => a.add(b)));
  }

  /** The least of each column (axis 0) or each row (axis 1). */
  min(axis: 0 | 1): Tile<T> {
    return new Tile(reduceTile('tile.min', this.contents, axis, (a, b) => a.min(b)));
  }

  /** The greatest of each column (axis 0) or each row (axis 1). */
  max(axis: 0 | 1): Tile<T> {
    return new Tile(reduceTile('tile.max', this.contents, axis, (a, b) => a.max(b)));
  }

  /** Its rows as columns. For a tile that comes straight from `load`, that costs nothing. */
  transpose(): Tile<T> {
    const call = 'tile.transpose';
    const { contents } = this;
    const { loaded } = contents;
    // This is no use of a loaded tile, whose memory the result goes on reading.
    const shared = onConsumers(call, loaded ? [] : [contents], (program) => {
      checkInScope(call, 'a tile', contents.scope);
      return sharedOf(program, contents).transposed();
    });
    return new Tile(new Contents(this.type, shared.shape, { shared, afterUse: () => loaded?.afterUse() }));
  }

  /** @internal */
  [Symbol.toPrimitive](): never {
    throw traceError('A tile was used as a JavaScript value.', 'Write a.add(b) for a + b, or use a.map().');
  }

  /** @internal */
  [inspect.custom](): string {
    return `Tile <${this.type}, ${showShape(this.shape)}>`;
  }

  #apply(name: 'add' | 'sub' | 'mul' | 'div' | 'min' | 'max', other: TileOperand<T>, call = `tile.${name}`): Tile<T> {
    const tiles = other instanceof Tile ? [this.contents, other.contents] : [this.contents];
    const shape = broadcast(call, tiles);
    return new Tile(mapElements(call, shape, tiles, ([a, b = other]) => a?.[name](b as AnyValue)));
  }
}

/** A tile that can be set, which is how one leaves a branch or goes round a loop. Each use reads what it holds then. */
export class TileVariable<T extends ScalarType = ScalarType> extends Tile<T> {
  /** `this = value` */
  set(value: TileOperand<T>): void {
    const call = 'tile.set';
    const source = value instanceof Tile ? value.contents : undefined;
    if (source && `${broadcast(call, [this.contents, source])}` !== `${this.shape}`) {
      throw traceError(`${call} cannot put a ${showShape(source.shape)} tile in a ${showShape(this.shape)} variable.`);
    }
    onConsumers(call, source ? [this.contents, source] : [this.contents], (program) => {
      const elements = source && elementsOf(program, source);
      for (const [i, row] of (this.contents.elements as Variable<T>[][]).entries()) {
        for (const [j, each] of row.entries()) each.set(elements ? elementAt(elements, i, j) : (value as Operand<T>));
      }
    });
  }

  /** `this += a b`, on tensor cores where the device and the type allow. Its own type must be that of `tile.dot(a, b)`. */
  addProduct<F extends ScalarType>(a: Tile<F>, b: Tile<NoInfer<F>>, options?: DotOptions): void {
    const call = 'tile.addProduct';
    dotTiles(call, contentsOf(call, a), contentsOf(call, b), this.contents, options);
  }
}

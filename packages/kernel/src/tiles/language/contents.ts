// Where a tile's elements are, and how an operation gets them in the form that it needs.

import { invalid } from '@cu/base';
import { checkInScope, type TraceScope, traceError, tracing } from '../../emit/trace.ts';
import { isPacked, type ScalarType, valueTypes } from '../../emit/types.ts';
import { type AnyValue, Value } from '../../language/value.ts';
import type { Loaded } from '../memory/load.ts';
import { spill } from '../memory/scratch.ts';
import { type Elements, elementAt, type SharedTile } from '../memory/shared-tile.ts';
import { distributionOf } from '../plan/distribution.ts';
import { unit } from '../plan/plan.ts';
import { type Count, TileProgram } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';

const maxSide = 256;

/** A tile, without the methods that users call. It has `elements` in registers, or else is `loaded`. */
export class Contents {
  readonly type: ScalarType;
  readonly shape: TileShape;
  readonly elements: Elements | undefined;
  readonly loaded: Loaded | undefined;
  readonly scope: TraceScope = tracing('tile').scope;

  constructor(type: ScalarType, shape: TileShape, source: Elements | Loaded) {
    this.type = type;
    this.shape = Object.freeze([...shape] as const);
    this.elements = 'shared' in source ? undefined : source;
    this.loaded = 'shared' in source ? source : undefined;
  }
}

/** Throws unless `shape` is one that a tile can have. */
export function checkShape(call: string, shape: unknown): asserts shape is TileShape {
  const isSide = (side: number): boolean => side === 1 || (side > 0 && side <= maxSide && side % unit === 0);
  if (
    Array.isArray(shape) &&
    shape.length === 2 &&
    [...shape].every((side) => typeof side === 'number' && isSide(side))
  )
    return;
  throw invalid(call, `a tile's rows and columns, each 1 or a multiple of ${unit} up to ${maxSide}`, shape);
}

/** A shape, for a message. */
export const showShape = ([rows, columns]: TileShape): string => `[${rows}, ${columns}]`;

/** Has the consumers run an operation that reads these tiles. */
export function onConsumers<R>(call: string, tiles: readonly Contents[], body: (program: TileProgram) => R): R {
  const program = TileProgram.current(call);
  for (const { scope } of tiles) checkInScope(call, 'a tile', scope);
  return program.as('consumer', () => {
    const result = body(program);
    for (const { loaded } of tiles) loaded?.afterUse();
    return result;
  });
}

/** A tile in registers. */
export function inRegisters({ plan, survey }: TileProgram, shape: TileShape, elements: Elements): Contents {
  const { type } = elementAt(elements, 0, 0);
  if (!plan) survey.inRegisters.push({ shape, bytes: valueTypes[type as ScalarType].bytes });
  return new Contents(type, shape, elements);
}

/** This thread's elements. */
export function elementsOf(program: TileProgram, { shape, elements, loaded }: Contents): Elements {
  if (elements) return elements;
  const read = (loaded as Loaded).shared.read(...distributionOf(program).linesOf(shape));
  return inRegisters(program, shape, read).elements as Elements;
}

/** The tile in shared memory, where it is copied if need be. */
export function sharedOf(program: TileProgram, { type, shape, elements, loaded }: Contents): SharedTile {
  if (loaded?.site) loaded.site.needsShared = true;
  return loaded?.shared ?? spill(program, type, shape, elements as Elements);
}

/** The shape that these broadcast to. */
export function broadcast(call: string, tiles: readonly Contents[]): TileShape {
  const shapes = tiles.map(({ shape }) => shape);
  const sideOf = (axis: 0 | 1): number => Math.max(...shapes.map((shape) => shape[axis]));
  const result = [sideOf(0), sideOf(1)] as const;
  if (shapes.every((shape) => shape.every((side, axis) => side === 1 || side === result[axis]))) return result;
  throw traceError(`${call} cannot broadcast tiles of the shapes ${shapes.map(showShape).join(' and ')}.`);
}

/** What a user's function has returned for an element. */
export function checkElement(call: string, result: unknown): AnyValue {
  // A variable may be set again.
  if (result instanceof Value && !isPacked(result.type)) return 'set' in result ? result.to(result.type) : result;
  throw invalid(
    call,
    'a function that returns a traced value',
    result,
    "Give a number a type, as in constant('float32', 1).",
  );
}

/** The tile that has what `fn` makes of the elements of `tiles` at each position. */
export function mapElements(
  call: string,
  shape: TileShape,
  tiles: readonly Contents[],
  fn: (values: AnyValue[], row: Count, column: Count) => unknown,
): Contents {
  return onConsumers(call, tiles, (program) => {
    const lines = distributionOf(program).linesOf(shape);
    const [rows, columns] = lines.map(({ first, steps }) => steps.map((step) => first.add(step))) as [Count[], Count[]];
    const sources = tiles.map((tile) => elementsOf(program, tile));
    const resultAt = (i: number, j: number): AnyValue => {
      const values = sources.map((source) => elementAt(source, i, j));
      return checkElement(call, fn(values, rows[i] as Count, columns[j] as Count));
    };
    const results = program.onElements(call, shape.includes(1), () =>
      rows.map((_, i) => columns.map((_, j) => resultAt(i, j))),
    );
    return inRegisters(program, shape, results);
  });
}

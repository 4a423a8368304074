// An array in global memory as a kernel addresses it, with the test of what lies inside it.

import { statement } from '../../emit/instruction.ts';
import { type ScalarType, valueTypes } from '../../emit/types.ts';
import { textOf } from '../../language/access.ts';
import type { ConstPointer } from '../../language/pointer.ts';
import { type AnyValue, Value } from '../../language/value.ts';
import { constant, select, variable } from '../../language/variable.ts';
import { braced, fromWords, toWords } from '../../language/words.ts';
import { inMemoryOrder } from '../plan/layout.ts';
import type { Count } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';
import type { ArraySpec, Descriptor } from './descriptor.ts';

type Stride = Value<'int64'>;

/** An array parameter, with the registers that describe it. */
export interface GlobalArray extends ArraySpec {
  /** Its number among the kernel's arrays. */
  readonly number: number;
  readonly descriptor: Descriptor;
  /** Its element [0, 0, ...]. */
  readonly first: ConstPointer;
  readonly lengths: readonly Count[];
  readonly strides: readonly Stride[];
  /** Whether `lengths` may be less than those in its tensor maps. */
  readonly isTruncated: boolean;
}

/** The part of an array from one element on, along its last two axes. */
export interface Corner {
  readonly first: ConstPointer;
  /** How many rows and columns there are from it on. If it is outside the array, one of them is 0. */
  readonly counts: readonly [Count, Count];
  readonly strides: readonly [Stride, Stride];
}

/** The position of the first element of a tile. One that 32 signed bits cannot hold is outside any array. */
export function positionOf(index: readonly Count[], shape: TileShape): Count[] {
  const sides = [...index.slice(2).map(() => 1), ...shape];
  return index.map((each, axis) => {
    const side = sides[axis] as number;
    return each.min(Math.floor(maxLength / side) + 1).mul(side);
  });
}

/** The longest axis. A tile that starts past its end still has coordinates that the copy engine takes. */
export const maxLength = 2 ** 31 - 1024;

/** The part of an array from the element at `position` on. */
export function cornerAt({ first, lengths, strides }: GlobalArray, position: readonly Count[]): Corner {
  const left = lengths.map((length, axis) => length.sub(length.min(position[axis] as Count)));
  const [rows, columns] = left.slice(-2) as [Count, Count];
  const offset = position.reduce(
    (sum: Stride, index, axis) => index.to('int64').mulAdd(strides[axis] as Stride, sum),
    constant('int64', 0),
  );
  return {
    first: first.offset(offset),
    counts: [left.slice(0, -2).reduce((count, each) => select(each.gt(0), count, 0), rows), columns],
    strides: strides.slice(-2) as [Stride, Stride],
  };
}

/** The same corner, with its outer lines as rows. */
export function cornerInMemoryOrder({ first, counts, strides }: Corner, isRowMajor: boolean): Corner {
  return {
    first,
    counts: inMemoryOrder(isRowMajor, counts) as [Count, Count],
    strides: inMemoryOrder(isRowMajor, strides) as [Stride, Stride],
  };
}

/** `steps` times a stride further on. */
export function stepped(pointer: ConstPointer, steps: Count | number, stride: Stride): ConstPointer {
  if (steps === 0) return pointer;
  return pointer.offset(typeof steps === 'number' ? stride.mul(steps) : steps.to('int64').mul(stride));
}

/** Emits a load or a store of `registers`, with no branch, so that the compiler can have several under way at once. */
function accessIf(
  isInside: Value<'bool'>,
  kind: 'ld' | 'st',
  pointer: ConstPointer,
  registers: readonly AnyValue[],
): void {
  const { memory } = valueTypes[(registers[0] as AnyValue).type as ScalarType];
  const opcode = `@${isInside.register} ${kind}.global.${registers.length > 1 ? `v${registers.length}.` : ''}${memory}`;
  const operands = [
    registers.length > 1 ? braced(registers) : (registers[0] as AnyValue),
    textOf(pointer.addressOf(kind, 0)),
  ];
  statement(opcode, ...(kind === 'ld' ? operands : operands.reverse()));
}

/** `count` neighbouring elements, or zeros unless `isInside`. */
export function loadIf(isInside: Value<'bool'>, pointer: ConstPointer, count = 1): AnyValue[] {
  const byteCount = count * valueTypes[pointer.type].bytes;
  const words = Array.from({ length: Math.ceil(byteCount / 4) }, (): AnyValue => variable(wordTypeOf(byteCount), 0));
  accessIf(isInside, 'ld', pointer, words);
  return fromWords(
    pointer.type,
    words.map((word) => word.to('uint32')),
    count,
  );
}

/** Stores neighbouring elements if `isInside`. */
export function storeIf(isInside: Value<'bool'>, pointer: ConstPointer, values: readonly AnyValue[]): void {
  const type = wordTypeOf(values.length * valueTypes[pointer.type].bytes);
  accessIf(
    isInside,
    'st',
    pointer,
    toWords(values).map((word) => new Value(type, word.register, word.scope)),
  );
}

const wordTypeOf = (byteCount: number) => `uint${8 * Math.min(4, byteCount)}` as 'uint8' | 'uint16' | 'uint32';

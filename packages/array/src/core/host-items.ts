// Elements on the host: between JavaScript's values, nested or not, and the typed arrays that are copied.

import { constants } from 'node:buffer';
import {
  cudaError,
  type DType,
  decodeHalf,
  dtypeOf,
  dtypes,
  encodeHalf,
  hostDType,
  invalid,
  isHalf,
  isInteger,
  rangeOf,
  show,
} from '@cu/base';
import { hostArrayOf, isHolder } from '@cu/context/internal';
import { newHostArray } from '@cu/driver/internal';
import type { Complex, HostData, Item } from './dtype.ts';
import { maxAxes, type Shape, showShape, sizeOf } from './layout.ts';
import { checkFlattenable } from './nesting-limit.ts';
import { promote } from './promotion.ts';

/** A `T`, or lists of them to any depth. */
export type Nested<T> = T | Nested<T>[];

/** As `Nested`, for what is only read. A row may be a typed array. */
export type NestedInput<T> = T | readonly NestedInput<T>[] | (ArrayLike<T> & ArrayBufferView);

/** Lists, to any depth, of the typed arrays `A`. */
export type NestedRows<A> = readonly (A | NestedRows<A>)[];

/** The dtype and the length of a buffer that holds `size` elements. */
export function bufferSpecOf(dtype: DType, size: number) {
  const { kind, bytes, part } = dtypes[dtype];
  return { dtype: part, length: kind === 'complex' ? 2 * size : size, byteLength: size * bytes };
}

/** A typed array for `size` elements. */
export function newHostData<D extends DType>(call: string, dtype: D, size: number): HostData<D, ArrayBuffer> {
  const parts = bufferSpecOf(dtype, size);
  if (parts.length > constants.MAX_LENGTH) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} cannot hold ${size} ${dtype} elements on the host: a typed array has at most ${constants.MAX_LENGTH} numbers.`,
      'Read it in parts, with slice(), or write it to a file with cu.save.',
    );
  }
  return newHostArray(call, parts) as HostData<D, ArrayBuffer>;
}

/** Whether `value` is a complex number. */
export function isComplex(value: unknown): value is Complex {
  return typeof (value as Complex | null | undefined)?.re === 'number' && typeof (value as Complex).im === 'number';
}

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

/** The shape of nested lists, and their items in logical order. */
export function flatten(call: string, nested: unknown): { shape: Shape; items: ArrayLike<unknown> } {
  const shape: number[] = [];
  let first = nested;
  for (; isList(first); first = first[0]) {
    if (shape.push(first.length) > maxAxes) throw invalid(call, `lists that nest at most ${maxAxes} deep`, nested);
  }
  if (shape.length === 1 && ArrayBuffer.isView(nested)) return { shape, items: nested as Uint8Array };
  checkFlattenable(call, shape, first);
  const items = new Array<unknown>(sizeOf(shape));
  let count = 0;
  const path: number[] = [];
  const visit = (value: unknown, axis: number): void => {
    const length = isList(value) ? value.length : undefined;
    if (length !== shape[axis]) throw ragged(call, shape, path.slice(0, axis), length);
    if (length === undefined) {
      if (value === undefined) throw notAnItem(call, value);
      items[count++] = value;
      return;
    }
    for (let index = 0; index < length; index++) {
      path[axis] = index;
      visit((value as ArrayLike<unknown>)[index], axis + 1);
    }
  };
  visit(nested, 0);
  return { shape, items };
}

function ragged(call: string, shape: Shape, path: readonly number[], length: number | undefined): Error {
  const describe = (count: number | undefined): string => (count === undefined ? 'an item' : `a list of ${count}`);
  return cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} was given ragged lists: the first of each depth make the shape ${showShape(shape)}.`,
    `At ${showShape(path)} there should be ${describe(shape[path.length])}, and there is ${describe(length)}.`,
  );
}

function notAnItem(call: string, value: unknown): Error {
  const remedy = isHolder(value, 'NDArray') ? ['To join arrays, use cu.stack or cu.concatenate.'] : [];
  return invalid(call, 'numbers, bigints, booleans or { re, im }', value, ...remedy);
}

/** The type that holds all of these items: the first of complex128, float64, int64 and bool that one of them asks for. */
export function dtypeOfItems(items: ArrayLike<unknown>): DType {
  let dtype: DType = items.length === 0 ? 'float64' : 'bool';
  for (let index = 0; index < items.length; index++) {
    const type = typeof items[index];
    if (type === 'object') return 'complex128';
    if (type === 'number') dtype = 'float64';
    else if (type === 'bigint' && dtype === 'bool') dtype = 'int64';
  }
  return dtype;
}

/** The type that holds nested lists that `flatten` has taken. A row that is a typed array asks for its own type. */
export function dtypeOfNested(nested: unknown, depth: number): DType {
  if (depth === 0) return dtypeOfItems([nested]);
  const asked = new Set<DType>();
  const visit = (list: ArrayLike<unknown>, left: number): void => {
    if (left === 1) asked.add(dtypeOf(list) ?? dtypeOfItems(list));
    else for (let index = 0; index < list.length; index++) visit(list[index] as ArrayLike<unknown>, left - 1);
  };
  visit(nested as ArrayLike<unknown>, depth);
  return promote(...asked);
}

/**
 * Converts items as `numpy.array` does. A float is rounded, to infinity if need be, and loses its fraction as an integer;
 * an integer that the type cannot hold is refused, and so is a complex number as anything else.
 */
export function encodeItems<D extends DType>(call: string, items: ArrayLike<unknown>, dtype: D): HostData<D> {
  const data = newHostData(call, dtype, items.length);
  const parts = data as { [index: number]: number | bigint };
  const isOfPairs = dtypes[dtype].kind === 'complex';
  const encode = encoderOf(dtype);
  for (let index = 0; index < items.length; index++) {
    const item = items[index];
    const isReal = typeof item === 'number' || typeof item === 'bigint' || typeof item === 'boolean';
    if (!isReal && !isComplex(item)) throw notAnItem(call, item);
    if (isOfPairs) {
      parts[2 * index] = isReal ? Number(item) : item.re;
      parts[2 * index + 1] = isReal ? 0 : item.im;
      continue;
    }
    const part = isReal ? encode(item) : undefined;
    if (part === undefined) throw invalid(call, `values that ${dtype} can hold`, item);
    parts[index] = part;
  }
  return data;
}

function encoderOf(dtype: DType): (item: number | bigint | boolean) => number | bigint | undefined {
  const { kind, bytes } = dtypes[dtype];
  if (kind === 'bool') return (item) => (Number(item) === 0 ? 0 : 1);
  if (isHalf(dtype)) {
    return (item) => encodeHalf(dtype, Number(item)) ?? encodeHalf(dtype, Number(item) * Number.POSITIVE_INFINITY);
  }
  if (!isInteger(dtype)) return Number;
  const [least, end] = rangeOf(dtype);
  return (item) => {
    const whole = typeof item === 'bigint' ? item : Math.trunc(Number(item));
    if (!(whole >= least && whole < end)) return undefined;
    return bytes === 8 ? BigInt(whole) : Number(whole);
  };
}

/** Reads the element at an index of `data`. With `asNumber`, a 64-bit integer is a number, or refused if it is not safe. */
export function decoderOf(call: string, data: HostData, dtype: DType, asNumber = false): (index: number) => Item {
  const numbers = data as Float64Array;
  if (dtype === 'bool') return (index) => data[index] !== 0;
  if (isHalf(dtype)) return (index) => decodeHalf(dtype, numbers[index] as number);
  if (dtypes[dtype].kind === 'complex') {
    return (index) => ({ re: numbers[2 * index] as number, im: numbers[2 * index + 1] as number });
  }
  if (!asNumber || (dtype !== 'int64' && dtype !== 'uint64')) return (index) => data[index] as number | bigint;
  return (index) => {
    if (Number.isSafeInteger(Number(data[index]))) return Number(data[index]);
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} cannot give ${show(data[index])} as a number, which is exact only below 2^53.`,
      "Leave out { as: 'number' }, to get bigints.",
    );
  };
}

/** Nested lists of this shape. */
export function nest<T>(shape: Shape, itemAt: (index: number) => T): Nested<T> {
  let next = 0;
  const build = (axis: number): Nested<T> =>
    axis === shape.length ? itemAt(next++) : Array.from({ length: shape[axis] as number }, () => build(axis + 1));
  return build(0);
}

/**
 * Throws if `host` could be meant either as values to convert to `dtype` or as its raw elements: 16-bit integers for a
 * half, and floats of a complex type's own precision for that type.
 */
export function checkUnambiguous(call: string, host: unknown, dtype: DType): void {
  const { kind, part } = dtypes[dtype];
  if (kind !== 'complex' && !isHalf(dtype)) return;
  const own = hostArrayOf(call, host).dtype;
  if (own !== hostDType(part)) return;
  const raw = isHalf(dtype) ? 'bits' : 'pairs of re and im';
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} was given ${own} data for ${dtype}, which could be values to convert or ${raw}.`,
    `To convert values, use cu.array(data).astype('${dtype}').`,
    `For ${raw}, as data() gives, use cu.fromBytes(data, '${dtype}').`,
    ...(call === 'cu.array' ? [] : ['Either array can then be given to assign() or put().']),
  );
}

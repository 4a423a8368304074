// An element of an array, inside a kernel.

import { type DType, isInteger } from '@cu/base';
import {
  type ConstPointer,
  constant,
  type Index,
  type LoadOptions,
  type Pointer,
  type ScalarType,
  type StoreOptions,
  select,
  type Variable,
  variable,
} from '@cu/kernel';
import { type AnyValue, statement, Value } from '@cu/kernel/internal';
import { type PartOf, partCount, partType } from '../core/dtype.ts';

/** A complex number in a kernel. */
export interface ComplexValue {
  readonly re: AnyValue;
  readonly im: AnyValue;
}

/** An element of any dtype. */
export type Element = AnyValue | ComplexValue;

/** How an element of dtype `D` looks in a kernel: a `Value`, or for a complex dtype `{ re, im }` of them. */
export type ValueOf<D> = D extends ScalarType
  ? Value<D>
  : { readonly re: Value<PartOf<D & DType>>; readonly im: Value<PartOf<D & DType>> };

/** Whether what a user's function has returned is an element. */
export function isElement(value: unknown): value is Element {
  if (value instanceof Value) return true;
  const { re, im, ...others } = Object(value);
  const arePaired = re instanceof Value && im instanceof Value && re.type === im.type;
  return arePaired && ['float32', 'float64'].includes(re.type) && Object.keys(others).length === 0;
}

/** The dtype that an element has. */
export function dtypeOfElement(element: Element): DType {
  if (!isComplexValue(element)) return element.type;
  return element.re.type === 'float32' ? 'complex64' : 'complex128';
}

/** Whether it has two parts. */
export function isComplexValue(element: Element): element is ComplexValue {
  return 're' in element;
}

/** The values that it is made of. */
export function partsOf(element: Element): AnyValue[] {
  return isComplexValue(element) ? [element.re, element.im] : [element];
}

/** The element that is made of one or two values. */
export function elementOf([re, im]: readonly AnyValue[]): Element {
  return im ? { re: re as AnyValue, im } : (re as AnyValue);
}

/** The elements of these dtypes whose parts, one after another, are `parts`. */
export function elementsOf(types: readonly DType[], parts: readonly unknown[]): Element[] {
  const left = [...parts] as AnyValue[];
  return types.map((dtype) => elementOf(left.splice(0, partCount(dtype))));
}

/** Does the same to each part, as a shuffle does. */
export function mapParts(element: Element, fn: (part: AnyValue, index: number) => AnyValue): Element {
  return elementOf(partsOf(element).map(fn));
}

/** A pointer to the element at `index`. */
export function offsetElements<P extends ConstPointer>(pointer: P, dtype: DType, index: Index): P {
  // Twice, since a doubled index could wrap.
  return partCount(dtype) === 1 ? pointer.offset(index) : pointer.offset(index).offset(index);
}

/** Loads `count` elements in a row. Their address must be a multiple of their size, or of 16 bytes. */
export function loadElements(
  pointer: ConstPointer,
  dtype: DType,
  index: Index,
  count: number,
  options?: LoadOptions,
): Element[] {
  const width = partCount(dtype);
  const parts: AnyValue[] = offsetElements(pointer, dtype, index).load(0, count * width, options);
  return Array.from({ length: count }, (_, i) => elementOf(parts.slice(i * width, (i + 1) * width)));
}

/** Loads one element. */
export function loadElement(pointer: ConstPointer, dtype: DType, index: Index, options?: LoadOptions): Element {
  return loadElements(pointer, dtype, index, 1, options)[0] as Element;
}

/** Has the L2 cache fetch the line that `pointer` is in. */
export function prefetchLine(pointer: ConstPointer): void {
  const { base, byteOffset } = pointer.addressOf('prefetch', 0);
  statement('prefetch.global.L2', `[${base.register}+${byteOffset}]`);
}

/** Stores elements in a row, aligned as for `loadElements`. */
export function storeElements(
  pointer: Pointer,
  dtype: DType,
  index: Index,
  elements: readonly Element[],
  options?: StoreOptions,
): void {
  offsetElements(pointer, dtype, index).store(0, elements.flatMap(partsOf), options);
}

/** A real constant as an element of `dtype`. */
export function constantElement(dtype: DType, value: number | bigint): Element {
  const type = partType(dtype);
  const re = constant(type, type === 'bool' ? Boolean(value) : value);
  return partCount(dtype) === 1 ? re : { re, im: constant(type, 0) };
}

const fromIntegers = new WeakSet<AnyValue>();

/** Whether it was converted from an integer. A float32 then is at most 2^64 in size, and is neither a fraction nor -0. */
export function isFromInteger(value: AnyValue): boolean {
  return fromIntegers.has(value);
}

/** Converts as NumPy's `astype` does: a complex number becomes a real one by losing its imaginary part. */
export function convertElement(element: Element, dtype: DType): Element {
  const type = partType(dtype);
  const [re, im] = partsOf(element).map((part) => part.to(type)) as [AnyValue, AnyValue?];
  if (isInteger(dtypeOfElement(element))) fromIntegers.add(re);
  if (partCount(dtype) === 2) return { re, im: im ?? constant(type, 0) };
  return im && type === 'bool' ? re.or(im) : re;
}

/** `condition ? ifTrue : ifFalse` */
export function selectElement(condition: Value<'bool'>, ifTrue: Element, ifFalse: Element): Element {
  return elementOf(selectEach(condition, partsOf(ifTrue), partsOf(ifFalse)));
}

/** An element that `setElement` can change. */
export function elementVariable(initial: Element): Element {
  return mapParts(initial, (part) => variable(part.type, part));
}

/** Sets what `elementVariable` made. */
export function setElement(target: Element, value: Element): void {
  setEach(partsOf(target), partsOf(value));
}

/** How a thread gets a vector: in one aligned access, as one element that is broadcast, or element by element. */
export type VectorAccess = 'vector' | 'broadcast' | 'scalar';

/** `condition ? ifTrue : ifFalse`, for lists of values. */
export function selectEach(
  condition: Value<'bool'>,
  ifTrue: readonly AnyValue[],
  ifFalse: readonly AnyValue[],
): AnyValue[] {
  return ifTrue.map((value, index) => select(condition, value, ifFalse[index] as AnyValue));
}

/** Sets each of some variables, to values that are none of those variables. */
export function setEach(variables: readonly AnyValue[], values: readonly AnyValue[]): void {
  for (const [index, target] of variables.entries()) (target as Variable).set(values[index] as AnyValue);
}

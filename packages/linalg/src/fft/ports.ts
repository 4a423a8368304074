// How a pass reads and writes global memory. Padding, cutting, scaling, conjugation and Bluestein's products all happen here.

import { type ComplexValue, mapParts } from '@cu/array/internal';
import { type ConstPointer, constant, type Pointer, select, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { conjugate } from './butterfly.ts';
import { multiply } from './roots.ts';

/** What the code of one side of a pass depends on. */
export interface Port {
  /**
   * A point is a `complex` element, a `real` one, or a `pair` of real ones. A `hermitian` input has only the frequencies
   * that are not negative.
   */
  readonly form: 'complex' | 'real' | 'pair' | 'hermitian';
  /** Whether the array ends before the transform does. Points past it are read as zeros, and not written. */
  readonly isShort: boolean;
  /** Points are multiplied by this table as they are written, or by its conjugate as they are read. */
  readonly table?: Table | undefined;
}

/** Bluestein's chirp, and its spectrum. */
export type Table = 'chirp' | 'filter';

/** One signal or spectrum in a kernel. Offsets count floats. */
export interface Signal<P extends ConstPointer> {
  readonly pointer: P;
  readonly start: AnyValue;
  readonly stride: AnyValue;
  /** Of the array, in its elements. */
  readonly length: AnyValue;
  readonly table: ConstPointer | undefined;
}

/** The complex number that is `offset` floats past `pointer`. */
export function loadComplex(pointer: ConstPointer, offset: AnyValue | number): ComplexValue {
  const [re, im] = pointer.load(offset, 2);
  return { re, im };
}

/** Point `n` of a transform of `points`, whose imaginary part is multiplied by `sign`. */
export function readPoint(
  port: Port,
  signal: Signal<ConstPointer>,
  n: AnyValue,
  { points, sign }: { readonly points: AnyValue; readonly sign: AnyValue },
): ComplexValue {
  const { pointer, start, stride, length, table } = signal;
  // Loads are not branched around, so that all of a thread's are in flight together.
  const offsetOf = (at: AnyValue) => (port.isShort ? at.min(length.sub(1)) : at).mulAdd(stride, start);
  const orZero = (at: AnyValue, part: AnyValue) => (port.isShort ? select(at.lt(length), part, 0) : part);
  const realAt = (at: AnyValue) => orZero(at, pointer.at(offsetOf(at)));
  const complexAt = (at: AnyValue) =>
    mapParts(loadComplex(pointer, offsetOf(at)), (part) => orZero(at, part)) as ComplexValue;
  const forms = {
    complex: () => complexAt(n),
    real: () => ({ re: realAt(n), im: constant(sign.type, 0) }),
    pair: () => ({ re: realAt(n.mul(2)), im: realAt(n.mulAdd(2, 1)) }),
    hermitian() {
      const mirror = points.sub(n);
      const { re, im } = complexAt(port.isShort ? select(mirror.gt(0), n.min(mirror), length) : n.min(mirror));
      return { re, im: select(n.eq(0).or(n.eq(mirror)), 0, select(mirror.lt(n), im.neg(), im)) };
    },
  };
  const { re, im } = forms[port.form]();
  const point = { re, im: im.mul(sign) };
  return table ? multiply(point, conjugate(loadComplex(table, n.mul(2)))) : point;
}

/** Writes point `n`, with each part multiplied by that of `scale`. */
export function writePoint(
  port: Port,
  signal: Signal<Pointer>,
  n: AnyValue,
  point: ComplexValue,
  scale: ComplexValue,
): void {
  const { pointer, start, stride, length, table } = signal;
  const write = (): void => {
    const product = table ? multiply(point, loadComplex(table, n.mul(2))) : point;
    // Adding 0 keeps conjugation from turning a 0 into -0.
    const [re, im] = [product.re.mulAdd(scale.re, 0), product.im.mulAdd(scale.im, 0)];
    const offset = (port.form === 'pair' ? n.mul(2) : n).mulAdd(stride, start);
    if (port.form === 'complex') pointer.store(offset, [re, im]);
    else pointer.set(offset, re);
    if (port.form === 'pair') pointer.set(offset.add(stride), im);
  };
  if (port.isShort) when(n.lt(length), write);
  else write();
}

// What a kernel's code depends on in the layout of an array. Lengths and strides themselves are arguments.

import { bytesPerElement } from '@cu/base';
import type { ScalarType } from '../../emit/types.ts';

/** The layout of an argument. Strides count elements. */
export interface ArrayLayout {
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  /** The address of its first element, modulo 16. */
  readonly misalignment: number;
}

/** What the arrays have in common that one build of a kernel can take. */
export interface LayoutClass {
  /** Whether neighbours in a row are closer in memory than neighbours in a column. */
  readonly isRowMajor: boolean;
  /** Whether those rows, or columns, are contiguous and start at multiples of 16 bytes, as asynchronous copies need. */
  readonly isAligned: boolean;
  /** Whether they also end at one. The copy engine stores whole chunks, and would write past any other end. */
  readonly hasWholeChunks: boolean;
}

/** What one asynchronous copy moves, and what a swizzle keeps together. */
export const chunkBytes = 16;

/** A tensor map takes no greater stride. */
const maxStrideBytes = 2 ** 40 - chunkBytes;

/** A layout with at least two axes: a vector is one row. */
export function asMatrices(layout: ArrayLayout): ArrayLayout {
  const { shape, strides, misalignment } = layout;
  return shape.length > 1 ? layout : { shape: [1, ...shape], strides: [0, ...strides], misalignment };
}

/** The class of a new array whose rows have a multiple of 16 bytes. */
export const bestClass: LayoutClass = { isRowMajor: true, isAligned: true, hasWholeChunks: true };

/** The class of an array's layout. */
export function classOf(type: ScalarType, layout: ArrayLayout): LayoutClass {
  const { shape, strides, misalignment } = asMatrices(layout);
  const steps = strides.map((stride, axis) => (shape[axis] === 1 ? 0 : stride * bytesPerElement(type)));
  const isAlignedAlong = (inner: number): boolean =>
    misalignment === 0 &&
    !shape.includes(0) &&
    steps.every((step, axis) =>
      axis === inner
        ? shape[axis] === 1 || strides[axis] === 1
        : step >= 0 && step <= maxStrideBytes && step % chunkBytes === 0,
    );
  const inner = [1, 2].map((fromEnd) => shape.length - fromEnd).find(isAlignedAlong);
  if (inner !== undefined) {
    const hasWholeChunks = ((shape[inner] as number) * bytesPerElement(type)) % chunkBytes === 0;
    return { isRowMajor: inner === shape.length - 1, isAligned: true, hasWholeChunks };
  }
  const [down, across] = steps.slice(-2).map((step) => Math.abs(step) || Infinity) as [number, number];
  return { isRowMajor: across <= down, isAligned: false, hasWholeChunks: false };
}

/** The items of the axes, with that of the axis along which elements are closest as the last. */
export function inMemoryOrder<T>(isRowMajor: boolean, items: readonly T[]): T[] {
  return isRowMajor ? [...items] : [...items.slice(0, -2), ...items.slice(-2).reverse()];
}

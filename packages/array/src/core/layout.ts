// Shapes and strides, as plain arithmetic. Strides and offsets count elements.

import { cudaError, type DType, dtypes, type Extent, invalid } from '@cu/base';

/** The length of each axis. */
export type Shape = readonly number[];

/** A shape as calls take it: a number stands for one axis. */
export type ShapeLike = number | Shape;

/** Where the elements of an array are in its storage. */
export interface Layout {
  readonly shape: Shape;
  readonly strides: readonly number[];
  /** The offset of element [0, 0, ...]. */
  readonly offset: number;
}

type Strided = Pick<Layout, 'shape' | 'strides'>;

/** The most axes that an array can have. */
export const maxAxes = 32;

/** The most elements of an array, so that its size in bytes is a safe integer, whatever the element type. */
const maxSize = 2 ** 49 - 1;

/** A shape as messages show it. */
export function showShape(shape: Shape): string {
  return `[${shape.join(', ')}]`;
}

/** How many elements a shape has. */
export function sizeOf(shape: Shape): number {
  let size = 1;
  for (let axis = 0; axis < shape.length; axis++) size *= shape[axis] as number;
  return size;
}

/** Whether two lists of numbers are equal. */
export function sameShape(a: Shape, b: Shape): boolean {
  if (a === b) return true;
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

/** The lengths or the strides of these axes. */
export function pick(values: readonly number[], axes: readonly number[]): number[] {
  return axes.map((axis) => values[axis] as number);
}

/** Checks a shape that a user gave, and returns a copy of it. */
export function shapeOf(call: string, given: ShapeLike): Shape {
  const shape = typeof given === 'number' ? [given] : given;
  if (!Array.isArray(shape)) throw invalid(call, 'a shape: a number, or a list of them', given);
  if (shape.length > maxAxes) throw invalid(call, `a shape of at most ${maxAxes} axes`, given);
  const lengths: number[] = [];
  let areWhole = true;
  let reach = 1;
  for (let axis = 0; axis < shape.length; axis++) {
    const length = shape[axis];
    if (typeof length !== 'number') throw invalid(call, 'a shape of numbers', given);
    areWhole &&= Number.isInteger(length) && length >= 0;
    // The strides of an empty array are products of its other axes.
    reach *= length || 1;
    lengths.push(length === 0 ? 0 : length);
  }
  if (areWhole && reach <= maxSize) return lengths;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} cannot make an array of shape ${showShape(lengths)}.`,
    areWhole ? 'It has more elements than can be addressed.' : 'Lengths must be whole numbers, and not negative.',
  );
}

/** The strides of a C-contiguous array. */
export function contiguousStrides(shape: Shape): number[] {
  const strides: number[] = [];
  for (let axis = shape.length - 1, stride = 1; axis >= 0; stride *= shape[axis--] || 1) strides.push(stride);
  return strides.reverse();
}

/** Whether the elements follow each other in memory, in logical order. */
export function isContiguous({ shape, strides }: Strided): boolean {
  let expected = 1;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    const length = shape[axis] as number;
    if (length !== 1 && strides[axis] !== expected) return shape.includes(0);
    expected *= length;
  }
  return true;
}

/** The offsets from element [0, 0, ...] of the lowest element and of the end of the highest. Both are 0 if it is empty. */
export function extentOf({ shape, strides }: Strided): [start: number, end: number] {
  let start = 0;
  let end = 1;
  for (let axis = 0; axis < shape.length; axis++) {
    const length = shape[axis] as number;
    if (length === 0) return [0, 0];
    const reach = (length - 1) * (strides[axis] as number);
    if (reach < 0) start += reach;
    else end += reach;
  }
  return [start, end];
}

/** The shape that all of these broadcast to. If they are equal, it is the first itself. */
export function broadcastShapes(call: string, shapes: readonly Shape[]): Shape {
  const [first = []] = shapes;
  if (shapes.every((shape) => sameShape(shape, first))) return first;
  const result: number[] = [];
  for (const shape of shapes) {
    while (result.length < shape.length) result.unshift(1);
    for (let index = 0; index < shape.length; index++) {
      const length = shape[index] as number;
      const axis = result.length - shape.length + index;
      if (result[axis] === 1) result[axis] = length;
      else if (length !== 1 && length !== result[axis]) {
        throw cudaError(
          'CU_SHAPE_MISMATCH',
          `${call} cannot broadcast the shapes ${shapes.map(showShape).join(' and ')} together.`,
          'Counting from the last axis, lengths must be equal, or 1.',
        );
      }
    }
  }
  return shapeOf(call, result);
}

/** Whether an array of shape `from` can be broadcast to exactly `to`. */
export function canBroadcast(from: Shape, to: Shape): boolean {
  const added = to.length - from.length;
  return added >= 0 && from.every((length, axis) => length === 1 || length === to[added + axis]);
}

/** The layout of a new array. */
export function denseLayout(shape: Shape): Layout {
  return { shape, strides: contiguousStrides(shape), offset: 0 };
}

/** The strides with which a layout reads as `shape`, which it must broadcast to. */
export function broadcastStrides(layout: Strided, shape: Shape): number[] {
  const added = shape.length - layout.shape.length;
  return Array.from(shape, (length, axis) =>
    layout.shape[axis - added] === length ? (layout.strides[axis - added] as number) : 0,
  );
}

/** The same elements in the same order with the fewest axes: those of 1 go, and those that all operands allow merge. */
export function collapse(
  shape: Shape,
  stridesOfEach: readonly (readonly number[])[],
): { shape: number[]; strides: number[][] } {
  const lengths: number[] = [];
  const strides = stridesOfEach.map((): number[] => []);
  shape.forEach((length, axis) => {
    if (length === 1) return;
    const merges =
      lengths.length > 0 && stridesOfEach.every((each, i) => strides[i]?.at(-1) === (each[axis] as number) * length);
    const at = merges ? lengths.length - 1 : lengths.length;
    lengths[at] = (lengths[at] ?? 1) * length;
    for (const [i, each] of stridesOfEach.entries()) (strides[i] as number[])[at] = each[axis] as number;
  });
  return { shape: lengths, strides };
}

/** As `collapse`, of only these axes, in this order. */
export function collapseAxes(shape: Shape, stridesOfEach: readonly Shape[], axes: readonly number[]) {
  const picked = stridesOfEach.map((strides) => pick(strides, axes));
  return collapse(pick(shape, axes), picked);
}

/** Checks an axis, which counts from the end if it is negative, and returns it as counted from the start. */
export function axisOf(call: string, axis: number, ndim: number): number {
  if (!Number.isInteger(axis)) throw invalid(call, 'a whole number for an axis', axis);
  if (axis >= -ndim && axis < ndim) return (axis + ndim) % ndim;
  throw cudaError(
    'CU_INDEX_OUT_OF_RANGE',
    `${call} was given axis ${axis}, and the array has ${ndim} ${ndim === 1 ? 'axis' : 'axes'}.`,
  );
}

/** As `axisOf`, for one axis or a list without repeats. They keep their order. */
export function listedAxes(call: string, axis: number | readonly number[], ndim: number): number[] {
  const axes = Array.from(Array.isArray(axis) ? axis : [axis], (each) => axisOf(call, each, ndim));
  if (new Set(axes).size < axes.length) throw invalid(call, 'each axis at most once', axis);
  return axes;
}

/** As `listedAxes`, in ascending order, and by default all. */
export function axesOf(call: string, axis: number | readonly number[] | undefined, ndim: number): number[] {
  if (axis === undefined) return Array.from({ length: ndim }, (_, index) => index);
  return listedAxes(call, axis, ndim).sort((a, b) => a - b);
}

/** Runs of bytes at even distances. They may overlap. */
export interface Rows {
  readonly pitchBytes: number;
  readonly widthBytes: number;
}

/** A layout with an element type, and the sizes derived from them. Arrays may share one, since it never changes. */
export class Form<D extends DType = DType> implements Layout {
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly offset: number;
  readonly dtype: D;
  readonly size: number;
  readonly byteLength: number;
  readonly isContiguous: boolean;
  /** Where element [0, 0, ...] is in the allocation. */
  readonly byteOffset: number;
  /** The range of bytes in the allocation that contains all its elements. */
  readonly start: number;
  readonly end: number;
  /** The bytes that it has, once `extentOfForm` has found them. */
  extent: Extent | undefined = undefined;
  #hash: number | undefined;
  #key: string | undefined;
  #rows: Rows | undefined;

  constructor(layout: Layout, dtype: D) {
    const { bytes } = dtypes[dtype];
    const extent = extentOf(layout);
    this.offset = layout.offset;
    this.dtype = dtype;
    this.size = sizeOf(layout.shape);
    this.byteLength = this.size * bytes;
    this.isContiguous = isContiguous(layout);
    this.byteOffset = layout.offset * bytes;
    this.start = this.byteOffset + extent[0] * bytes;
    this.end = this.byteOffset + extent[1] * bytes;
    // Users see these, and `x.shape.reverse()` must not send a kernel out of bounds. They are slower to read from now on.
    this.shape = Object.freeze(layout.shape);
    this.strides = Object.freeze(layout.strides);
  }

  /** Whether it has the shape and the strides of `other`. */
  isLike(other: Form): boolean {
    return this === other || (sameShape(this.shape, other.shape) && sameShape(this.strides, other.strides));
  }

  /** Whether it has the elements of `other`, at the same positions. */
  isSameView(other: Form): boolean {
    return this === other || (this.dtype === other.dtype && this.offset === other.offset && this.isLike(other));
  }

  /** The rows, one for each step of its longest stride, that have all its elements. The first is at `start`. */
  get rows(): Rows {
    if (this.#rows) return this.#rows;
    const steps = this.shape.map((length, axis) => (length > 1 ? Math.abs(this.strides[axis] as number) : 0));
    const longest = Math.max(0, ...steps);
    const pitchBytes = longest * dtypes[this.dtype].bytes;
    const count = this.shape[steps.indexOf(longest)] ?? 1;
    this.#rows = { pitchBytes, widthBytes: this.end - this.start - (count - 1) * pitchBytes };
    return this.#rows;
  }

  /** Equal only for the same view. */
  get key(): string {
    this.#key ??= `${this.dtype}[${this.shape}][${this.strides}]${this.offset}`;
    return this.#key;
  }

  /** Equal for equal shapes and strides. */
  get hash(): number {
    if (this.#hash !== undefined) return this.#hash;
    let hash = 1;
    for (let axis = 0; axis < this.shape.length; axis++) {
      hash = mixHash(mixHash(hash, this.shape[axis] as number), this.strides[axis] as number);
    }
    this.#hash = hash;
    return hash;
  }
}

/** Adds a whole number to a hash. The result has 30 bits, so that V8 keeps it unboxed. */
export function mixHash(hash: number, value: number): number {
  const mixed = Math.imul(hash ^ value, 0x9e3779b1);
  return (mixed ^ (mixed >>> 15)) & 0x3fffffff;
}

/** A layout with its axes in another order. */
export function permuted({ shape, strides, offset }: Layout, order: readonly number[]): Layout {
  return { shape: pick(shape, order), strides: pick(strides, order), offset };
}

// Whether arrays have memory in common.

import { canSum, dtypes, type Extent, extentsMeet } from '@cu/base';
import { type Allocation, holdKey, type MemoryRegion } from '@cu/context/internal';
import { broadcastStrides, type Form, type Rows, type Shape } from './layout.ts';
import type { NDArray } from './ndarray.ts';

/** Whether two arrays share a byte. The columns of a table do not, though their ranges of addresses meet. */
export function overlaps(a: NDArray, b: NDArray): boolean {
  if (!mayOverlap(a, b)) return false;
  const { start, end, steps } = extentOfForm(b.form);
  const shift = shiftBetween(a, b) as number;
  return extentsMeet(extentOfForm(a.form), { start: start + shift, end: end + shift, steps });
}

/** The bytes of `x` in its allocation. */
export function regionOf(x: NDArray): MemoryRegion & { readonly allocation: Allocation } {
  const { start, end, steps } = extentOfForm(x.form);
  return { allocation: x[holdKey].share, start, end, steps };
}

/** The bytes that a form has. */
export function extentOfForm(form: Form): Extent {
  form.extent ??= findExtent(form);
  return form.extent;
}

function findExtent(form: Form): Extent {
  const { start, end, byteLength, isContiguous, shape, strides, dtype } = form;
  if (isContiguous || (byteLength === end - start && !overlapsItself(form))) return { start, end };
  const { bytes } = dtypes[dtype];
  const axes = shape.map((length, axis) => [Math.abs(strides[axis] as number) * bytes, length - 1] as const);
  const steps = [[1, bytes - 1] as const, ...axes].filter(([step, count]) => step > 0 && count > 0);
  return { start, end, steps };
}

/** Whether two forms of one storage share a byte. */
export function formsMeet(a: Form, b: Form): boolean {
  if (Math.max(a.start, b.start) >= Math.min(a.end, b.end)) return false;
  if (a === b || (a.isContiguous && b.isContiguous)) return true;
  return !areSideBySide(a.rows, b.rows, b.start - a.start) && extentsMeet(extentOfForm(a), extentOfForm(b));
}

/** Whether they are different columns of one table, when `b` starts `shift` bytes after `a`. The exact test is far slower. */
function areSideBySide(a: Rows, b: Rows, shift: number): boolean {
  if (a.pitchBytes !== b.pitchBytes) return false;
  const column = shift - Math.floor(shift / a.pitchBytes) * a.pitchBytes;
  return a.widthBytes <= column && column + b.widthBytes <= a.pitchBytes;
}

/** How many bytes after the storage of `a` that of `b` starts. An array that has not been computed meets only its views. */
function shiftBetween(a: NDArray, b: NDArray): number | undefined {
  if (a.lazy || b.lazy) return a.lazy === b.lazy ? 0 : undefined;
  return b.storageAddress - a.storageAddress;
}

/** Whether two positions of `x` are one element in memory. */
export function overlapsItself({ shape, strides, size }: Pick<Form, 'shape' | 'strides' | 'size'>): boolean {
  if (size === 0 || isNested(shape, strides)) return false;
  const axes = shape
    .map((length, axis) => [Math.abs(strides[axis] as number), length - 1] as const)
    .filter(([, count]) => count > 0)
    .sort(([one], [other]) => other - one);
  if (axes.some(([step]) => step === 0)) return true;
  // Take the first axis on which the two positions differ: one or more steps along it are undone by the later axes,
  // each of which may go either way. Starting those from their far ends makes all the counts positive.
  return axes.some(([step, count], index) => {
    const later = axes.slice(index + 1);
    const reach = later.reduce((sum, [each, most]) => sum + each * most, 0);
    return canSum([[step, count - 1], ...later.map(([each, most]) => [each, 2 * most] as const)], reach - step);
  });
}

/** Whether each stride is longer than all the shorter ones can reach, as in every slice and transpose. */
function isNested(shape: Shape, strides: readonly number[]): boolean {
  for (let axis = 0; axis < shape.length; axis++) {
    if (shape[axis] === 1) continue;
    const step = Math.abs(strides[axis] as number);
    let reach = 0;
    for (let other = 0; other < shape.length; other++) {
      const otherStep = Math.abs(strides[other] as number);
      if (other !== axis && otherStep <= step) reach += otherStep * ((shape[other] as number) - 1);
    }
    if (step <= reach) return false;
  }
  return true;
}

/** Whether writing `output` could change an element of `input` that belongs to another position. */
export function clobbers(output: NDArray, input: NDArray): boolean {
  return output !== input && mayOverlap(output, input) && !coincide(output, input) && overlaps(output, input);
}

/** Whether `input`, broadcast to the shape of `output`, is in the same bytes at every position. */
function coincide(output: NDArray, input: NDArray): boolean {
  const isShifted = output.storageAddress + output.form.byteOffset !== input.storageAddress + input.form.byteOffset;
  if (isShifted || dtypes[output.dtype].bytes !== dtypes[input.dtype].bytes) return false;
  const { shape, strides } = output;
  return broadcastStrides(input, shape).every((stride, axis) => shape[axis] === 1 || stride === strides[axis]);
}

/** Whether the ranges of addresses of two arrays meet. Their elements may still be apart, as odd and even ones are. */
export function mayOverlap(a: NDArray, b: NDArray): boolean {
  const shift = shiftBetween(a, b);
  if (shift === undefined) return false;
  return Math.max(a.form.start, b.form.start + shift) < Math.min(a.form.end, b.form.end + shift);
}

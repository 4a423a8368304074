// Programs make the same few views and results again and again. Giving those one `Form` each saves working out its sizes, and
// lets the caches of plans compare forms by identity.

import type { DType } from '@cu/base';
import { denseLayout, Form, type Layout, mixHash, type Shape } from './layout.ts';

/** A form, with a copy of its shape and then its strides, since frozen lists are slow to read. */
interface Entry {
  readonly form: Form;
  readonly numbers: readonly number[];
}

const tableSize = 4096;

/** By a hash of the layout. Two with one place replace each other. */
const table: (Entry | undefined)[] = new Array(tableSize).fill(undefined);

/** The form with this layout. It may freeze the layout's lists. */
export function formOf<D extends DType>(layout: Layout, dtype: D): Form<D> {
  const { shape, strides, offset } = layout;
  let hash = mixHash(mixHash(dtype.charCodeAt(0) << 8, dtype.charCodeAt(dtype.length - 1)), offset);
  for (let axis = 0; axis < shape.length; axis++)
    hash = mixHash(mixHash(hash, shape[axis] as number), strides[axis] as number);
  const entry = table[hash % tableSize];
  if (entry?.form.dtype === dtype && hasLayout(entry, layout)) return entry.form as Form<D>;
  const numbers = [...shape, ...strides];
  const form = new Form(layout, dtype);
  table[hash % tableSize] = { form, numbers };
  return form;
}

function hasLayout({ form, numbers }: Entry, { shape, strides, offset }: Layout): boolean {
  const { length } = shape;
  if (form.offset !== offset || numbers.length !== 2 * length) return false;
  for (let axis = 0; axis < length; axis++)
    if (numbers[axis] !== shape[axis] || numbers[length + axis] !== strides[axis]) return false;
  return true;
}

/** The forms of recent results, by the identity of their shapes, since a result mostly reuses an operand's shape object. */
const recentForms: (Form | undefined)[] = Array.from({ length: 8 });

let oldestForm = 0;

/** The form of a new array. */
export function contiguousForm<D extends DType>(shape: Shape, dtype: D): Form<D> {
  for (let index = 0; index < recentForms.length; index++) {
    const form = recentForms[index];
    if (form?.shape === shape && form.dtype === dtype) return form as Form<D>;
  }
  const form = formOf(denseLayout(shape), dtype);
  recentForms[oldestForm] = form;
  oldestForm = (oldestForm + 1) % recentForms.length;
  return form;
}

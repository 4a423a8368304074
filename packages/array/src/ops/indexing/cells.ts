// Indexing moves elements without looking at them, so its kernels know only a size. Where whole rows move, that is the
// size of several elements.

import { dtypes } from '@cu/base';
import type { ConstPointer, Pointer, StoreOptions } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { widestAccess } from '../../codegen/addressing.ts';
import { collapse, type Shape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';

/** An array as pieces of up to 16 bytes. The strides count those. */
export interface Cells {
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly bytes: number;
}

/** `x` with its first `kept` axes as they are, and the others in the fewest and largest cells that are aligned. */
export function cellsOf(x: NDArray, kept: number): Cells {
  const row = collapse(x.shape.slice(kept), [x.strides.slice(kept)]);
  const shape = [...x.shape.slice(0, kept), ...row.shape];
  const strides = [...x.strides.slice(0, kept), ...(row.strides[0] as number[])];
  const { bytes } = dtypes[x.dtype];
  if (row.strides[0]?.at(-1) !== 1) return { shape, strides, bytes };
  const length = shape.at(-1) as number;
  const width = widestAccess(x, [length, ...strides.slice(0, -1)]);
  return {
    shape: shape.with(-1, length / width),
    strides: strides.map((stride) => stride / width).with(-1, 1),
    bytes: bytes * width,
  };
}

/** The values that a cell is loaded as. */
export function cellParts(bytes: number): { type: 'uint8' | 'uint16' | 'uint32'; count: number } {
  return bytes < 4 ? { type: bytes === 1 ? 'uint8' : 'uint16', count: 1 } : { type: 'uint32', count: bytes / 4 };
}

/** In a kernel: loads the cell that is `offset` cells past `pointer`. */
export function loadCell(pointer: ConstPointer<'uint8'>, bytes: number, offset: AnyValue): AnyValue[] {
  const { type, count } = cellParts(bytes);
  return pointer.offset(offset.to('int64').mul(bytes)).cast(type).load(0, count);
}

/** In a kernel: stores what `loadCell` gave. */
export function storeCell(
  pointer: Pointer<'uint8'>,
  bytes: number,
  offset: AnyValue,
  cell: readonly AnyValue[],
  options?: StoreOptions,
): void {
  pointer.offset(offset.to('int64').mul(bytes)).cast(cellParts(bytes).type).store(0, cell, options);
}

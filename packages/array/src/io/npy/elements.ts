// What a header says of the bytes that follow it.

import { type CudaError, cudaError, type DType, dtypes } from '@cu/base';
import { contiguousStrides, showShape, sizeOf } from '../../core/layout.ts';
import { type NDArray, viewOf } from '../../core/ndarray.ts';
import type { Header } from './header.ts';
import { invalidFile, type Origin } from './source.ts';

const swaps: Readonly<Record<number, 'swap16' | 'swap32' | 'swap64'>> = { 2: 'swap16', 4: 'swap32', 8: 'swap64' };

/** How many bytes the elements take. */
export function byteLengthOf({ dtype, shape }: Pick<Header, 'dtype' | 'shape'>): number {
  return sizeOf(shape) * dtypes[dtype].bytes;
}

/** Puts whole elements in the device's byte order, in place. */
export function toLittleEndian({ dtype, isBigEndian }: Header, bytes: Uint8Array): void {
  const swap = isBigEndian && swaps[dtypes[dtypes[dtype].part].bytes];
  if (swap) Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)[swap]();
}

/** The array whose elements are `bytes`. */
export function arrayOf({ dtype, shape, isFortran }: Header, bytes: NDArray<'uint8'>): NDArray {
  const strides = isFortran ? contiguousStrides(shape.toReversed()).reverse() : contiguousStrides(shape);
  return viewOf(bytes, { shape, strides, offset: 0 }, dtype);
}

/** Throws if the caller has asked for another element type. */
export function checkWanted({ call, name }: Origin, { dtype }: Header, wanted: DType = dtype): void {
  if (wanted === dtype) return;
  const remedy = 'Load it without "dtype", and convert it with astype().';
  throw cudaError('CU_WRONG_DTYPE', `${call} was asked for ${wanted}, and ${name} holds ${dtype}.`, remedy);
}

/** The error for a header that is followed by too few bytes, or too many. */
export function wrongLength(origin: Origin, header: Header, found: number | 'more'): CudaError {
  const byteLength = byteLengthOf(header);
  const isShort = found !== 'more' && found < byteLength;
  return invalidFile(
    origin,
    `${header.dtype} of shape ${showShape(header.shape)} takes ${byteLength} bytes, and it has ${found} after its header`,
    isShort
      ? 'It was cut short: copy or save it again.'
      : 'It is damaged, or holds several arrays: save each in its own file.',
  );
}

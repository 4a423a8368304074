// The host's side of a copy, as users give it.

import type { BufferDType as DType } from '@cu/base';
import { cudaError, type DTypeOf, dtypeOf, type HostArray, hostDType, invalid } from '@cu/base';
import type { ManagedBuffer } from '../memory/managed.ts';
import type { HostShare, PinnedBuffer } from '../memory/pinned.ts';
import { isHolder, shareOf } from '../ownership/holder.ts';

/** Host memory with elements of type `D`. */
export type Host<D extends DType> =
  HostArray<D> | PinnedBuffer<D> | ManagedBuffer<D> | (D extends 'uint8' ? Uint8ClampedArray : never);

/** The element type of host memory. */
export type DTypeOfHost<H> = H extends PinnedBuffer<infer D> | ManagedBuffer<infer D> ? D : DTypeOf<H>;

interface Elements<D extends DType> {
  readonly length: number;
  readonly dtype: D;
}

/** The typed array that `host` is or has. */
export function hostArrayOf(call: string, host: unknown): { array: HostArray; dtype: DType } {
  if (isHolder<PinnedBuffer>(host, 'PinnedBuffer') || isHolder<ManagedBuffer>(host, 'ManagedBuffer')) {
    shareOf<HostShare>(host);
    return host;
  }
  const dtype = dtypeOf(host);
  if (dtype) return { array: host as HostArray, dtype };
  const remedy =
    Array.isArray(host) && 'A plain array has no element type: pass Float32Array.from(values), or the like.';
  throw invalid(call, 'a typed array or a PinnedBuffer', host, remedy);
}

/** The typed array of `host`, which must have a buffer's type and length. */
export function matchingHostArray<D extends DType>(call: string, host: unknown, buffer: Elements<D>): HostArray<D> {
  const { array, dtype } = hostArrayOf(call, host);
  const isOfType = dtype === buffer.dtype || dtype === hostDType(buffer.dtype);
  if (isOfType && array.length === buffer.length) return array as HostArray<D>;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} needs ${buffer.length} ${buffer.dtype} elements, and was given ${array.length} ${dtype} elements.`,
    'Types and lengths must be equal. For a part of either side, use its subarray().',
  );
}

// Host arrays as arguments, for first programs and one-off calls. Each call pays for an allocation and its copies.

import { cleanUp, type DTypeOf, dtypeOf, hostDType, invalid } from '@cu/base';
import { type AllocOptions, DeviceBuffer, type DType, type HostArray } from '@cu/context';
import { shareOf } from '@cu/context/internal';
import type { DeviceMemory } from '../params/signature.ts';

const directionKey: unique symbol = Symbol.for('cu.direction');

/** A typed array that `kernel.call` copies to the device, back from it, or both. */
export interface HostArgument<D extends DType = DType> {
  readonly [directionKey]: 'In' | 'Out' | 'InOut';
  readonly array: HostArray<D>;
}

/** The element types of the typed arrays that can stand for memory of type `D`. */
type OnHost<D> = D extends 'float16' | 'bfloat16' ? 'uint16' : string extends D ? DType : Extract<D, DType>;

type WithHost<A> =
  A extends DeviceMemory<infer D>
    ? A | HostArgument<OnHost<D>>
    : A extends ArrayBufferView | number | bigint | boolean | null | undefined
      ? A
      : { [K in keyof A]: WithHost<A[K]> };

/** The arguments `A`, with host arrays allowed in the place of buffers. */
export type CallArguments<A extends readonly unknown[]> = { [I in keyof A]: WithHost<A[I]> };

function marker(direction: HostArgument[typeof directionKey]) {
  return <A extends HostArray>(array: A): HostArgument<DTypeOf<A>> => {
    if (!dtypeOf(array)) throw invalid(direction, 'a typed array', array);
    return { [directionKey]: direction, array: array as HostArray as HostArray<DTypeOf<A>> };
  };
}

/** Marks a typed array that the kernel reads. */
export const In = marker('In');
/** Marks a typed array that the kernel fills. Elements that it does not write become 0. */
export const Out = marker('Out');
/** Marks a typed array that the kernel reads and changes. */
export const InOut = marker('InOut');

/** Whether it was made by `In`, `Out` or `InOut`. */
export function isHostArgument(value: unknown): value is HostArgument {
  return typeof value === 'object' && value !== null && directionKey in value;
}

/** The buffers that stand in for the host arrays of one call. */
export class HostArgumentBuffers {
  /** What to copy back. */
  readonly outputs: { readonly buffer: DeviceBuffer; readonly into: HostArray }[] = [];
  readonly #buffers: DeviceBuffer[] = [];

  /** A buffer for `value` if that is a host array, and else `value`. `wanted` is the element type of its pointer. */
  replace(value: unknown, wanted: string | undefined, place: AllocOptions): unknown {
    return isHostArgument(value) ? this.#bufferFor(value, wanted, place) : value;
  }

  dispose(): void {
    cleanUp(this.#buffers.map((buffer) => () => buffer.dispose()));
  }

  #bufferFor(
    { [directionKey]: direction, array }: HostArgument,
    wanted: string | undefined,
    place: AllocOptions,
  ): DeviceBuffer {
    const dtype = dtypeOf(array) as DType;
    if (direction !== 'In' && this.outputs.some(({ into }) => overlap(into, array))) {
      const remedy =
        'Each gets a buffer of its own, so one would overwrite the other. Give both parameters one DeviceBuffer.';
      throw invalid(direction, 'an array that overlaps no other output of the call', array, remedy);
    }
    const buffer =
      direction === 'Out' ? DeviceBuffer.zeros(array.length, dtype, place) : DeviceBuffer.from(array, place);
    this.#buffers.push(buffer);
    if (direction !== 'In') this.outputs.push({ buffer, into: array });
    const holdsHalves = wanted !== dtype && hostDType(wanted as DType) === dtype;
    return holdsHalves ? new DeviceBuffer(shareOf(buffer), 0, array.length, wanted as DType, buffer) : buffer;
  }
}

function overlap(a: ArrayBufferView, b: ArrayBufferView): boolean {
  const end = Math.min(a.byteOffset + a.byteLength, b.byteOffset + b.byteLength);
  return a.buffer === b.buffer && Math.max(a.byteOffset, b.byteOffset) < end;
}

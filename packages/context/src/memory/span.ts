import type { Backend, DevicePointer, StreamHandle } from '@cu/driver';
import { Access } from '../stream/access.ts';
import type { StreamState } from '../stream/stream-state.ts';
import type { Allocation } from './allocation.ts';

/** The key of the span of anything that a kernel can be given. */
export const spanKey: unique symbol = Symbol.for('cu.span');

/** Bytes without gaps, on the host or on the device. */
export type PackedBytes = ArrayBufferView | { readonly pointer: DevicePointer; readonly byteLength: number };

/** A run of bytes of an allocation. */
export class Span {
  // Only declared, since each view has a span and would store them twice.
  declare readonly start: number;
  declare readonly end: number;
  /** The halves of `pointer`, as a launch packs them. */
  declare readonly low: number;
  declare readonly high: number;
  /** Private, for the reason that contents.ts gives. */
  readonly #allocation: Allocation;
  #readyOn: StreamState | undefined = undefined;
  #readyAtVersion = 0;

  constructor(allocation: Allocation, start: number, end: number) {
    this.#allocation = allocation;
    this.start = start;
    this.end = end;
    this.low = this.pointer | 0;
    this.high = (this.pointer / 2 ** 32) | 0;
  }

  get allocation(): Allocation {
    return this.#allocation;
  }

  get pointer(): DevicePointer {
    return this.allocation.pointer + this.start;
  }

  get byteLength(): number {
    return this.end - this.start;
  }

  /** Whether its bytes are one run of addresses. */
  get isFlat(): boolean {
    return true;
  }

  /** Enqueues a copy of `source` to its bytes from `offset` on. */
  upload(cu: Backend, stream: StreamHandle | null, offset: number, source: PackedBytes): void {
    if (ArrayBuffer.isView(source)) cu.cuMemcpyHtoDAsync(this.pointer + offset, source, source.byteLength, stream);
    else cu.cuMemcpyDtoDAsync(this.pointer + offset, source.pointer, source.byteLength, stream);
  }

  /** Enqueues a copy of its bytes from `offset` on to `destination`. */
  download(cu: Backend, stream: StreamHandle | null, offset: number, destination: ArrayBufferView): void {
    cu.cuMemcpyDtoHAsync(destination, this.pointer + offset, destination.byteLength, stream);
  }

  /** Notes that `stream` has been given a copy to it: from `source`, or else from the host or a constant. */
  noteCopy(stream: StreamState, source?: Span): void {
    if (!stream.isCapturing && !this.allocation.taints && !source?.allocation.taints) return;
    stream.noteFlow({ reads: [...(source ? [source] : []), ...(this.isFlat ? [] : [this])], writes: [this] });
  }

  /** Whether it was made ready for a launch on `stream`, and nothing has happened to the allocation since. */
  isReadyOn(stream: StreamState): boolean {
    return this.#readyOn === stream && this.#allocation.isUnchangedSince(this.#readyAtVersion);
  }

  /** Orders a launch on `stream` that is given these bytes. */
  makeReadyOn(stream: StreamState): void {
    const { allocation } = this;
    allocation.beforeKernel(stream, Access.Launch, this.start, this.end);
    // Memory of another context could end without the launch noticing, so that is checked every time.
    this.#readyOn = allocation.context === stream.context ? stream : undefined;
    this.#readyAtVersion = allocation.version;
  }
}

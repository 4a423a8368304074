import { inspect } from 'node:util';
import type { BufferDType as DType } from '@cu/base';
import { byteLengthOf, bytesPerElement, cannot, checkFlag, checkOptions, encodeElement, invalid } from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import { redeem } from '../context/redeem.ts';
import type { Resource } from '../context/resource.ts';
import type { Context } from '../context.ts';
import { Allocation } from '../memory/allocation.ts';
import { openMemory } from '../memory/ipc.ts';
import { plainMemoryKind } from '../memory/kinds.ts';
import { Span, spanKey } from '../memory/span.ts';
import { showContents } from '../ownership/contents.ts';
import { holdKey, isHolder, type Origin, shareOf } from '../ownership/holder.ts';
import type { Token } from '../ownership/token.ts';
import { type ContextOptions, current, type StreamOptions } from '../stream/current.ts';
import { type IpcHandle, ipcHandleOf, readIpcHandle } from '../stream/ipc-handle.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { copy, fill, overlapping } from '../transfer/device-copy.ts';
import { type DTypeOfHost, type Host, hostArrayOf } from '../transfer/host-array.ts';
import { Upload } from '../transfer/upload.ts';
import { DeviceMemory, initialised } from './device-memory.ts';

/** How many elements a failed assertion shows. */
const maxShownLength = 16;

/** Where to make a buffer: in a stream's context and order, in a context, or else in the current one. */
export interface AllocOptions extends ContextOptions, StreamOptions {
  /** Whether other processes can open it. Such memory is not pooled: it takes whole 2 MiB, and freeing it blocks. */
  readonly ipc?: boolean;
}

/**
 * Device memory with a length and an element type. Its copies, fills and its free come after the work that it has been
 * given, on whichever streams; a launch comes after its allocation and after what was written to it from here.
 *
 * **Dropped things**
 *
 * JavaScript's garbage collector knows nothing of device memory, so cu triggers collections itself, based on the bytes
 * and the number of things that a thread holds. That works inside a synchronous loop too.
 *
 * - A thread holds at most three times what it can reach, plus 1 GiB. That counts device, pinned and managed memory
 *   together. What it can reach is measured at its last full collection.
 * - Results that are dropped soon cost a collection of the young generation, about 0.1 ms for each 640 MiB, however
 *   large the heap is. Those that lived longer need a full collection, whose time grows with the heap. If that is too
 *   slow, dispose of them, or use a scope.
 * - Contexts, and things that have been shared with another thread or process, are never collected.
 * - The time of a collection varies. To get the same addresses on every simulated run, dispose of everything yourself.
 *
 * **Running out**
 *
 * Memory is also taken by making a context, a stream or a graph, by loading a module, by a kernel's local memory, and
 * inside cuBLAS and cuFFT. Any such call that runs out makes room in these ways, and tries again after each:
 *
 * 1. It collects this thread's garbage.
 * 2. It waits for pending frees, and gives back the pools of all contexts on the device.
 * 3. It has the other threads do the same. It waits a second at most for one that is busy or blocked.
 *
 * Only then does it throw `CUDA_ERROR_OUT_OF_MEMORY`, or the library's own error. A rank of NCCL cannot try again by
 * itself, so it makes room before it joins. A batch takes only the second step, since its launches may use buffers that
 * have been dropped.
 *
 * A process can have about two million buffers, streams and events at once. Views do not count, and what a Worker holds
 * counts twice.
 */
export class DeviceBuffer<D extends DType = DType> extends DeviceMemory<D> {
  /** @internal */
  static override readonly factories = 'DeviceBuffer.alloc(length, dtype) or DeviceBuffer.from(typedArray)';

  // A batch makes a view for each launch. Fields that are only declared, and no private methods here or in the base
  // classes, spare each one several stores.
  declare readonly length: number;
  declare readonly dtype: D;
  declare readonly byteLength: number;
  declare readonly [spanKey]: Span;

  /** Not for users: see `alloc`, `zeros` and `from`. */
  constructor(allocation: Allocation, byteOffset: number, length: number, dtype: D, origin: Origin) {
    super('DeviceBuffer', allocation, origin);
    this.length = length;
    this.dtype = dtype;
    this.byteLength = length * bytesPerElement(dtype);
    this[spanKey] = new Span(allocation, byteOffset, byteOffset + this.byteLength);
  }

  /** Allocates `length` elements, whose values are arbitrary. */
  static alloc<D extends DType>(length: number, dtype: D, options?: AllocOptions): DeviceBuffer<D> {
    return create('DeviceBuffer.alloc', length, dtype, options);
  }

  /** Allocates `length` zeros. */
  static zeros<D extends DType>(length: number, dtype: D, options?: AllocOptions): DeviceBuffer<D> {
    return create('DeviceBuffer.zeros', length, dtype, options, (span, stream) =>
      fill(span, new Uint8Array(1), stream),
    );
  }

  /**
   * Allocates a copy of host memory. An ordinary array may be changed as soon as this returns, which for a large one
   * means that it blocks: `alloc` and `await write` do not. Pinned memory is read later, in stream order.
   */
  static from<H extends Host<DType>>(host: H, options?: AllocOptions): DeviceBuffer<DTypeOfHost<H>>;
  static from(host: Host<DType>, options?: AllocOptions): DeviceBuffer {
    const call = 'DeviceBuffer.from';
    const { array, dtype } = hostArrayOf(call, host);
    return create(call, array.length, dtype, options, (span, stream) => new Upload(span, array, stream).flush());
  }

  /** Stands for memory that foreign code allocated, and that stays theirs to keep alive and to free. */
  static wrap<D extends DType>(
    pointer: DevicePointer | bigint,
    length: number,
    dtype: D,
    options?: ContextOptions,
  ): DeviceBuffer<D> {
    const call = 'DeviceBuffer.wrap';
    checkOptions(call, options, ['context']);
    const byteLength = byteLengthOf(call, length, dtype);
    const address = typeof pointer === 'bigint' ? Number(pointer) : pointer;
    if (!Number.isSafeInteger(address) || address < Math.sign(length) || address % bytesPerElement(dtype) !== 0) {
      throw invalid(call, `a device address that is aligned for ${dtype}`, pointer);
    }
    return new DeviceBuffer(
      Allocation.wrap(current.chooseContext(call, options), address, byteLength),
      0,
      length,
      dtype,
      'made',
    );
  }

  /** Becomes one more holder of the memory of a token from `share()` or `transfer()`, and of its context. */
  static adopt<D extends DType>(token: Token<DeviceBuffer<D>>): DeviceBuffer<D> {
    const { entry, context, details } = redeem<[byteOffset: number, length: number, dtype: D]>('DeviceBuffer', token);
    return new DeviceBuffer(new Allocation(entry, context), ...details, 'adopted');
  }

  /** Opens the buffer of another process, which must keep it until this one is disposed. */
  static openIpc<D extends DType>(handle: IpcHandle<DeviceBuffer<D>>, options?: ContextOptions): DeviceBuffer<D> {
    const call = 'DeviceBuffer.openIpc';
    checkOptions(call, options, ['context']);
    const { bytes, details } = readIpcHandle<{ first: number; length: number; dtype: D }>('DeviceBuffer', handle);
    const [first, length, dtype] = [details?.first as number, details?.length as number, details?.dtype as D];
    const byteOffset = byteLengthOf(call, first, dtype);
    const allocation = openMemory(
      current.chooseContext(call, options),
      bytes,
      byteOffset + byteLengthOf(call, length, dtype),
    );
    return new DeviceBuffer(allocation, byteOffset, length, dtype, 'made');
  }

  /**
   * A value with which other processes can `openIpc` a buffer that was made with `{ ipc: true }`. It orders no work: wait
   * for that, or send an event too. From now on the buffer is never collected.
   *
   * The handle of a `subarray` opens as that part, but gives the other process access to the whole allocation. IPC
   * memory takes a multiple of 2 MiB, since the driver shares whole blocks of that size. `dispose()` blocks until
   * running kernels end, in both processes.
   */
  ipcHandle(): IpcHandle<DeviceBuffer<D>> {
    const allocation = shareOf(this);
    if (!allocation.entry.is(plainMemoryKind)) {
      throw cannot(
        'buffer.ipcHandle',
        'share memory of a pool, of foreign code or of another process',
        'Make the buffer with { ipc: true }.',
      );
    }
    const bytes = allocation.context.within((cu) => cu.cuIpcGetMemHandle(allocation.pointer));
    allocation.isShared = true;
    const { length, dtype } = this;
    return ipcHandleOf('DeviceBuffer', bytes, { first: this[spanKey].start / bytesPerElement(dtype), length, dtype });
  }

  /** The device address, for native libraries. It does not keep the buffer alive, and work done through it is not seen. */
  get pointer(): DevicePointer {
    return spanOf(this).pointer;
  }

  /**
   * A view of the elements from `begin` up to `end`, with the indices of a typed array's `subarray`. It needs no
   * `dispose()`, keeps this buffer from being collected, and ends when this buffer is disposed.
   */
  subarray(begin = 0, end: number = this.length): DeviceBuffer<D> {
    const first = indexIn(this.length, begin);
    const length = Math.max(0, indexIn(this.length, end) - first);
    const byteOffset = this[spanKey].start + first * bytesPerElement(this.dtype);
    return new DeviceBuffer(shareOf(this), byteOffset, length, this.dtype, this[holdKey].parent ?? this);
  }

  /** Sets every element, in stream order. */
  fill(value: D extends `${string}float${string}` ? number : number | bigint, options?: StreamOptions): this {
    const call = 'buffer.fill';
    const stream = this.chooseStream(call, options, ['stream']);
    fill(spanOf(this), encodeElement(call, this.dtype, value), stream);
    return this;
  }

  /**
   * Copies the elements, in stream order, to a buffer of the same type and length or to a new one in a context. Either
   * may be on another device. Returns the buffer that was copied to.
   */
  copyTo(target: DeviceBuffer<D> | Context, options?: StreamOptions): DeviceBuffer<D> {
    const call = 'buffer.copyTo';
    checkOptions(call, options, ['stream']);
    const from = spanOf(this);
    const isNew = isHolder<Context>(target, 'Context');
    if (!isNew && !isHolder<DeviceBuffer<D>>(target, 'DeviceBuffer'))
      throw invalid(call, 'a DeviceBuffer or a Context', target);
    const holder = shareOf<Resource>(target);
    const stream = current.streamForCopy(call, holder, from.allocation, options?.stream);

    if (isNew) {
      const targetStream = stream.context.is(holder.context) ? stream : current.streamIn(holder.context);
      return allocate(targetStream, this.length, this.dtype, (to) => copy(to, from, stream));
    }
    checkCopyTarget(call, this, target);
    copy(spanOf(target), from, stream);
    return target;
  }

  /** @internal */
  override [showContents](): string {
    const shown = inspect(this.subarray(0, maxShownLength).dataSync(), {
      breakLength: Number.POSITIVE_INFINITY,
      compact: true,
    });
    return this.length > maxShownLength ? `${shown} and ${this.length - maxShownLength} more` : shown;
  }

  /** @internal */
  protected override callName(method: string): string {
    return `buffer.${method}`;
  }

  /** @internal */
  protected override span(): Span {
    return spanOf(this);
  }

  /** @internal */
  protected override tokenDetails(): unknown {
    return [this[spanKey].start, this.length, this.dtype];
  }
}

function indexIn(length: number, index: number): number {
  if (!Number.isInteger(index)) throw invalid('buffer.subarray', 'whole numbers', index);
  return index < 0 ? Math.max(0, length + index) : Math.min(index, length);
}

type Initialise = (span: Span, stream: StreamState) => void;

function spanOf(buffer: DeviceBuffer): Span {
  shareOf(buffer);
  return buffer[spanKey];
}

function create<D extends DType>(
  call: string,
  length: number,
  dtype: D,
  options?: AllocOptions,
  initialise?: Initialise,
): DeviceBuffer<D> {
  checkOptions(call, options, ['context', 'stream', 'ipc']);
  byteLengthOf(call, length, dtype);
  const ipc = options?.ipc ?? false;
  checkFlag(call, 'ipc', ipc);
  return allocate(current.chooseStream(call, options), length, dtype, initialise, ipc);
}

function allocate<D extends DType>(
  stream: StreamState,
  length: number,
  dtype: D,
  initialise?: Initialise,
  ipc = false,
): DeviceBuffer<D> {
  const byteLength = length * bytesPerElement(dtype);
  const allocation = ipc
    ? Allocation.createForIpc(stream, byteLength)
    : Allocation.create(stream, byteLength, !initialise);
  const buffer = new DeviceBuffer(allocation, 0, length, dtype, 'made');
  return initialise ? initialised(buffer, () => initialise(spanOf(buffer), stream)) : buffer;
}

function checkCopyTarget(call: string, source: DeviceBuffer, target: DeviceBuffer): void {
  if (target.dtype !== source.dtype || target.length !== source.length) {
    throw cannot(
      call,
      `copy ${source.length} ${source.dtype} elements to ${target.length} ${target.dtype} elements`,
      'Types and lengths must be equal. For a part of a buffer, use subarray().',
    );
  }
  if (Math.abs(target.pointer - source.pointer) < source.byteLength) throw overlapping(call);
}

// The values that an array has when `save` is called, which are read long after that.

import { bytesOf, dtypes, hasCode } from '@cu/base';
import type { StreamOptions, WaitOptions } from '@cu/context';
import { type Allocation, type PendingWork, type StreamState, shareOf } from '@cu/context/internal';
import { broadcastStrides, collapse, extentOf, type Layout, sizeOf } from '../../core/layout.ts';
import { type NDArray, viewOf } from '../../core/ndarray.ts';
import { leaveScopes } from '../../core/scope.ts';
import { copyOf } from '../../schedule/immediate.ts';
import { chunkBytes } from './files.ts';
import { Spill } from './spill.ts';

/**
 * The elements of an array, in logical order, as they are now. It holds them in the first of these ways that it can:
 *
 * - In a copy on the device.
 * - In the array itself, as one of its allocation's unfinished copies. Later work on the memory flushes those first,
 *   which moves what has not been read to a temporary file.
 * - In a temporary file from the start.
 */
export class Snapshot implements PendingWork, Disposable {
  readonly stream: StreamState;
  readonly settled = undefined;
  /** At most how much of the device's memory its copy takes. */
  readonly copiedBytes: number;
  readonly #source: NDArray;
  /** The parts of the source that have been neither read nor spilled. */
  readonly #pieces: Generator<Layout>;
  readonly #spill = new Spill();
  /** The memory that later work could change before it is read. */
  readonly #watched: Allocation | undefined;
  /** What a flush threw, which is the save's failure and not that of the work that caused the flush. */
  #failure: { readonly error: unknown } | undefined;

  /** `copiedBytes` is what the same save's other snapshots have taken on the device. */
  constructor(stream: StreamState, x: NDArray, copiedBytes: number) {
    const allocation = shareOf<Allocation>(x);
    // A strided view is read by a kernel, which cannot be launched from the middle of the launch that flushes it.
    const canWatch = x.isContiguous && !allocation.isShared && !allocation.isExposed;
    const copy = x.size === 0 || (canWatch && wouldCrowdDevice(x, copiedBytes)) ? undefined : tryCopy(stream, x);
    this.stream = stream;
    this.copiedBytes = copy?.byteLength ?? 0;
    this.#source = leaveScopes(copy ?? viewOf(x, x));
    this.#pieces = piecesOf(this.#source);
    if (copy) return;
    if (canWatch) {
      this.#watched = allocation;
      this.#watch();
    } else this.flush();
  }

  /** The bytes. Each chunk is new memory, since a stream may keep it. */
  async *chunks(options: StreamOptions & WaitOptions): AsyncGenerator<Uint8Array> {
    for (const layout of this.#pieces) {
      using piece = leaveScopes(viewOf(this.#source, layout));
      // This read must not flush the snapshot. It is an unfinished copy too, so the piece is safe meanwhile.
      this.#unwatch();
      const reading = piece.data(options);
      this.#watch();
      yield bytesOf(await reading);
    }
    if (this.#failure) throw this.#failure.error;
    yield* this.#spill.chunks();
  }

  flush(): void {
    try {
      for (const layout of this.#pieces) {
        using piece = viewOf(this.#source, layout);
        this.#spill.append(bytesOf(piece.dataSync()));
      }
    } catch (error) {
      this.#failure = { error };
    }
  }

  finish(): void {
    this.flush();
  }

  [Symbol.dispose](): void {
    this.#pieces.return(undefined);
    this.#unwatch();
    this.#spill[Symbol.dispose]();
    this.#source.dispose();
  }

  #watch(): void {
    this.#watched?.addPending(this);
  }

  #unwatch(): void {
    const index = this.#watched?.pending.indexOf(this) ?? -1;
    if (index >= 0) this.#watched?.pending.splice(index, 1);
  }
}

/** Whether a save's copies would take over half of the memory that was left, which the rest of the program may need. */
function wouldCrowdDevice({ byteLength, context }: NDArray, copiedBytes: number): boolean {
  if (byteLength <= chunkBytes) return false;
  const { freeBytes, pooledBytes } = context.memory();
  return 2 * byteLength + copiedBytes > freeBytes + pooledBytes;
}

/** A copy that nobody's later writes can reach, or nothing if the device has no room. */
function tryCopy(stream: StreamState, x: NDArray): NDArray | undefined {
  const allocation = shareOf<Allocation>(x);
  try {
    using copy = compactCopy(stream, x);
    if (allocation.isShared) allocation.handOver();
    if (allocation.isExposed) stream.synchronize();
    return viewOf(copy, copy);
  } catch (error) {
    if (hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY')) return undefined;
    throw error;
  }
}

/** A copy in which repeated elements, as of a broadcast view, are not written out. */
function compactCopy(stream: StreamState, x: NDArray): NDArray {
  const { shape, strides, offset } = x;
  const [first, end] = extentOf(x);
  const distinct = shape.map((length, axis) => (strides[axis] === 0 ? 1 : length));
  const isHullSmaller = end - first < sizeOf(distinct);
  using part = isHullSmaller
    ? viewOf(x, { shape: [end - first], strides: [1], offset: offset + first })
    : viewOf(x, { shape: distinct, strides, offset });
  using copy = copyOf(stream, part);
  return isHullSmaller
    ? viewOf(copy, { shape, strides, offset: Math.abs(first) })
    : viewOf(copy, { shape, strides: broadcastStrides(copy, shape), offset: 0 });
}

/** Parts of at most a chunk, in logical order, so that a strided view is never packed whole. */
function* piecesOf(x: NDArray): Generator<Layout> {
  if (x.size === 0) return;
  const { shape, strides } = collapse(x.shape, [x.strides]);
  yield* split({ shape, strides: strides[0] as number[], offset: x.offset }, chunkBytes / dtypes[x.dtype].bytes);
}

function* split(whole: Layout, maxSize: number): Generator<Layout> {
  if (sizeOf(whole.shape) <= maxSize) return yield whole;
  const [length = 0, ...shape] = whole.shape;
  const [stride = 0, ...strides] = whole.strides;
  const rows = Math.floor(maxSize / sizeOf(shape));
  for (let row = 0; row < length; row += rows || 1) {
    const offset = whole.offset + row * stride;
    if (rows === 0) yield* split({ shape, strides, offset }, maxSize);
    else yield { shape: [Math.min(rows, length - row), ...shape], strides: whole.strides, offset };
  }
}

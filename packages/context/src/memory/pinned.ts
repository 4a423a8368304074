import { isSharedArrayBuffer } from 'node:util/types';
import type { BufferDType as DType } from '@cu/base';
import {
  byteLengthOf,
  checkHostLength,
  checkOptions,
  type DTypeOf,
  dtypeOf,
  formatBytes,
  type HostArray,
  invalid,
  singleton,
  viewAs,
} from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { redeem } from '../context/redeem.ts';
import { Owned } from '../context/resource.ts';
import { type Origin, shareOf } from '../ownership/holder.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { Token } from '../ownership/token.ts';
import { type ContextOptions, current } from '../stream/current.ts';
import { Allocation } from './allocation.ts';
import { devicePointerOf, type Pinned, pin, pinExisting } from './host-memory.ts';
import { pinnedMemoryKind } from './kinds.ts';
import { Span, spanKey } from './span.ts';

const known = singleton('pinned', () => ({
  /** The share behind each pinned or managed buffer's memory. */
  shares: new WeakMap<ArrayBufferLike, HostShare>(),
  holders: new WeakMap<object, Owned>(),
}));

/** Keeps `holder` from being collected for as long as `memory` can be reached. */
export function keepReachable(holder: Owned, memory: ArrayBufferLike): void {
  known.holders.set(memory, holder);
}

/** A holder's share of memory that both the host and the devices reach. */
export abstract class HostShare extends Allocation {
  /** Where it starts in its `ArrayBuffer`. */
  readonly byteOffset: number;

  constructor(
    entry: LedgerEntry,
    context: ContextState,
    pointer: DevicePointer,
    memory: ArrayBufferLike,
    byteOffset: number,
  ) {
    super(entry, context, undefined, pointer);
    this.byteOffset = byteOffset;
    known.shares.set(memory, this);
  }
}

class PinnedShare extends HostShare {
  /** The same bytes under another object, since the program's own keeps the `PinnedBuffer` reachable. */
  readonly memory: SharedArrayBuffer;

  constructor(pinned: Pinned, context: ContextState) {
    const { entry, memory, byteOffset } = pinned;
    super(entry, context, devicePointerOf(pinned, context), memory, byteOffset);
    this.memory = structuredClone(memory);
  }

  override describe(): string {
    return `The pinned buffer of ${formatBytes(this.byteLength)}`;
  }
}

/** The part of a pinned or managed buffer that `host` is, if streams of `context` can copy to and from it directly. */
export function pinnedSpanOf(host: ArrayBufferView, context: ContextState): Span | undefined {
  const share = known.shares.get(host.buffer);
  if (!share || share.hold?.ended || !share.context.isLive || share.context.machine !== context.machine)
    return undefined;
  const start = host.byteOffset - share.byteOffset;
  const end = start + host.byteLength;
  return start >= 0 && end <= share.byteLength ? new Span(share, start, end) : undefined;
}

interface Details<D extends DType> extends Omit<Pinned, 'entry'> {
  readonly dtype: D;
  readonly length: number;
  readonly arrayOffset: number;
}

/**
 * Page-locked host memory, which the device copies at the full speed of the bus and without the host's help. A kernel
 * can be given it too, and then works on it across the bus. It belongs to the context that it was made in, and is good
 * in every context.
 *
 * A launch that is also given device memory runs in that memory's context. Nothing orders your own use of `array`: wait
 * for a kernel before you read what it wrote, or change what it reads.
 */
export class PinnedBuffer<D extends DType = DType> extends Owned<PinnedShare> {
  /** @internal */
  static override readonly factories = 'PinnedBuffer.alloc(length, dtype)';

  /**
   * The memory. It, or any subarray of it, can be given to `write` and `data({ into })`. After `dispose()` it keeps its
   * contents, as ordinary memory.
   */
  readonly array: HostArray<D>;
  readonly dtype: D;
  readonly [spanKey]: Span;

  private constructor(share: PinnedShare, array: HostArray<D>, dtype: D, origin: Origin) {
    super('PinnedBuffer', share, origin);
    this.array = array;
    this.dtype = dtype;
    const start = array.byteOffset - share.byteOffset;
    this[spanKey] = new Span(share, start, start + array.byteLength);
    keepReachable(this, array.buffer);
  }

  /** Allocates `length` zeroed elements. Pinning is slow, so make these once and reuse them. */
  static alloc<D extends DType>(length: number, dtype: D, options?: ContextOptions): PinnedBuffer<D> {
    const call = 'PinnedBuffer.alloc';
    checkOptions(call, options, ['context']);
    const byteLength = byteLengthOf(call, length, dtype);
    checkHostLength(call, length);
    const context = current.chooseContext(call, options);
    const pinned = pin(context, pinnedMemoryKind, byteLength);
    const array = viewAs(dtype, pinned.memory, pinned.byteOffset, length);
    return new PinnedBuffer(new PinnedShare(pinned, context), array, dtype, 'made');
  }

  /**
   * Pins memory that the program already has: the whole `SharedArrayBuffer` behind `array`, which becomes `.array`.
   *
   * That memory can be pinned only once at a time. An ordinary `ArrayBuffer` is refused, because a transfer or the end
   * of a Worker could free it while a device uses it.
   */
  static register<A extends HostArray>(array: A, options?: ContextOptions): PinnedBuffer<DTypeOf<A>>;
  static register(array: HostArray, options?: ContextOptions): PinnedBuffer {
    const call = 'PinnedBuffer.register';
    checkOptions(call, options, ['context']);
    const dtype = dtypeOf(array);
    if (!dtype || array.length === 0) throw invalid(call, 'a typed array that is not empty', array);
    const memory = array.buffer;
    if (!isSharedArrayBuffer(memory) || (memory as { growable?: boolean }).growable) {
      const remedy =
        'Any other can be moved, resized or freed while a device uses it. Copy it into PinnedBuffer.alloc(...).array.';
      throw invalid(call, 'an array over a SharedArrayBuffer of a fixed size', array, remedy);
    }
    const context = current.chooseContext(call, options);
    return new PinnedBuffer(new PinnedShare(pinExisting(context, memory), context), array, dtype, 'made');
  }

  /** Becomes one more holder of the memory of a token from `share()` or `transfer()`, and of its context. */
  static adopt<D extends DType>(token: Token<PinnedBuffer<D>>): PinnedBuffer<D> {
    const { entry, context, details } = redeem<Details<D>>('PinnedBuffer', token);
    const array = viewAs(details.dtype, details.memory, details.arrayOffset, details.length);
    return new PinnedBuffer(new PinnedShare({ entry, ...details }, context), array, details.dtype, 'adopted');
  }

  get length(): number {
    return this.array.length;
  }

  get byteLength(): number {
    return this.array.byteLength;
  }

  /** @internal */
  protected override tokenDetails(): Details<D> {
    const { memory, byteOffset } = shareOf(this);
    return { memory, byteOffset, dtype: this.dtype, length: this.length, arrayOffset: this.array.byteOffset };
  }
}

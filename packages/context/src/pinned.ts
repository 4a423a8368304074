import { singleton } from '@cu/driver/internal';
import { Allocation } from './allocation.ts';
import type { ContextState } from './context-state.ts';
import { byteLengthOf, checkHostLength, type DType, type HostArray, viewAs } from './dtype.ts';
import { type Origin, shareOf } from './holder.ts';
import { type Pinned, pin } from './host-memory.ts';
import { checkOptions } from './invalid.ts';
import { Owned } from './owned.ts';
import { type ContextOptions, chosenContext } from './placement.ts';
import { formatBytes } from './pool.ts';
import { Span } from './span.ts';
import { redeem, type Token } from './token.ts';

/** The share behind each pinned buffer's memory, and the holder behind each array, which the array keeps reachable. */
const known = singleton('pinned', () => ({
  shares: new WeakMap<ArrayBufferLike, PinnedShare>(),
  holders: new WeakMap<ArrayBufferView, PinnedBuffer>(),
}));

/** A holder's share of pinned memory. */
class PinnedShare extends Allocation {
  readonly memory: SharedArrayBuffer;
  readonly byteOffset: number;

  constructor({ row, memory, byteOffset }: Pinned, context: ContextState) {
    super(row, context);
    this.memory = memory;
    this.byteOffset = byteOffset;
    known.shares.set(memory, this);
  }

  override describe(): string {
    return `The pinned buffer of ${formatBytes(this.row.size)}`;
  }
}

/** The part of a pinned buffer that `host` is, if streams of `context` can copy to and from it directly. */
export function pinnedSpanOf(host: ArrayBufferView, context: ContextState): Span | undefined {
  const share = known.shares.get(host.buffer);
  if (!share || share.hold?.ended || !share.context.isLive || share.context.machine !== context.machine)
    return undefined;
  const start = host.byteOffset - share.byteOffset;
  const end = start + host.byteLength;
  return start >= 0 && end <= share.row.size ? new Span(share, start, end) : undefined;
}

interface Details<D extends DType> extends Omit<Pinned, 'row'> {
  readonly dtype: D;
  readonly length: number;
}

/**
 * Page-locked host memory, which the device copies at the full speed of the bus and without the host's help. It belongs
 * to the context that it was made in, and is good for copies in every context.
 */
export class PinnedBuffer<D extends DType = DType> extends Owned<PinnedShare> {
  /**
   * The memory. It, or any subarray of it, can be given to `write` and `data({ into })`. After `dispose()` it keeps its
   * contents, as ordinary memory.
   */
  readonly array: HostArray<D>;
  readonly dtype: D;

  private constructor(share: PinnedShare, length: number, dtype: D, origin: Origin) {
    super('PinnedBuffer', share, origin);
    this.array = viewAs(dtype, share.memory, share.byteOffset, length);
    this.dtype = dtype;
    known.holders.set(this.array, this);
  }

  /** Allocates `length` zeroed elements. Pinning is slow, so make these once and reuse them. */
  static alloc<D extends DType>(length: number, dtype: D, options?: ContextOptions): PinnedBuffer<D> {
    const call = 'PinnedBuffer.alloc';
    checkOptions(call, options, ['context']);
    const byteLength = byteLengthOf(call, length, dtype);
    checkHostLength(call, length);
    const context = chosenContext(call, options);
    return new PinnedBuffer(new PinnedShare(pin(context, 'pinnedMemory', byteLength), context), length, dtype, 'made');
  }

  /** Becomes one more holder of the memory of a token from `share()` or `transfer()`, and of its context. */
  static adopt<D extends DType>(token: Token<PinnedBuffer<D>>): PinnedBuffer<D> {
    const { row, context, details } = redeem<Details<D>>('PinnedBuffer', token);
    return new PinnedBuffer(new PinnedShare({ row, ...details }, context), details.length, details.dtype, 'adopted');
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
    return { memory, byteOffset, dtype: this.dtype, length: this.length };
  }
}

// What uploads and downloads have in common.

import { isSharedArrayBuffer } from 'node:util/types';
import { cleanUp, cudaError, nextTurn } from '@cu/base';
import { copyHost, copyHostSync } from '@cu/driver/internal';
import { pinnedSpanOf } from '../memory/pinned.ts';
import type { Span } from '../memory/span.ts';
import type { CopyAccess } from '../stream/access.ts';
import { profiling } from '../stream/profiling.ts';
import type { PendingWork, StreamState } from '../stream/stream-state.ts';
import { type Piece, type Staging, stagingOf } from './staging.ts';

/** Pageable memory goes through staging in chunks of this size, two at a time, so that the host and the bus overlap. */
const chunkBytes = 16 << 20;
/** How much is copied in one turn of the event loop, where the copy cannot go on between turns. */
const sliceBytes = 8 << 20;
/** Up to this size, a copy to or from staging is too quick to be worth a turn of the event loop. */
export const promptBytes = 256 << 10;

/** How long a pinned copy may be expected to take, on a slow bus. */
export function expectedCopyMs(byteLength: number): number {
  return byteLength / 10e6;
}

/** Throws unless the host's side of a copy that is under way still has this many bytes. */
export function checkHostHas(host: ArrayBufferView, byteLength: number): void {
  if (host.byteLength >= byteLength) return;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    'The host array was transferred or resized in the middle of a copy.',
    'Leave it alone until the promise of the copy has settled.',
  );
}

/** A copy between a span and host memory, and how far it has been enqueued. */
export abstract class HostTransfer implements PendingWork {
  settled: Promise<void> | undefined;
  protected readonly span: Span;
  protected readonly host: ArrayBufferView;
  readonly stream: StreamState;
  protected readonly byteLength: number;
  /** The host's side, if the device can copy it directly. */
  protected readonly pinned: Span | undefined;
  /** Who asked for it, if a profile is being taken. Later chunks are enqueued from the event loop. */
  protected readonly caller = profiling.profiler?.caller();
  protected enqueuedBytes = 0;
  /** Whether the host array is new, and the program gets it only when the copy has ended. */
  protected isHostPrivate = false;

  constructor(span: Span, host: ArrayBufferView, stream: StreamState, access: CopyAccess) {
    this.span = span;
    this.host = host;
    this.stream = stream;
    this.byteLength = span.byteLength;
    this.pinned = pinnedSpanOf(host, stream.context);
    span.allocation.beforeCopy(stream, access, span.start, span.end);
  }

  abstract flush(): void;

  finish(): void {
    this.flush();
    this.stream.siblings.pending.delete(this);
  }

  protected get staging(): Staging {
    return stagingOf(this.stream.context);
  }

  protected get isEnqueued(): boolean {
    return this.enqueuedBytes === this.byteLength;
  }

  /** The host's side of the next chunk. */
  protected nextChunk(): Uint8Array {
    return this.hostBytes(this.enqueuedBytes, Math.min(chunkBytes, this.byteLength - this.enqueuedBytes));
  }

  /** Staging memory for the next chunk. At any `await`, later work on the buffer can flush the copy. */
  protected nextPiece(): Piece | Promise<Piece | undefined> {
    return this.staging.takeSoon(this.nextChunk().length, () => !this.isEnqueued);
  }

  /**
   * Copies between staging and the host array's bytes from `offset` on, and lets the event loop go on. The program can
   * transfer its array at any turn, and then the bytes may be freed. So other threads copy between turns only if it cannot.
   */
  protected async copyOnHost(direction: 'toHost' | 'fromHost', offset: number, staged: Uint8Array): Promise<void> {
    const endsOf = (start: number, length: number): [Uint8Array, Uint8Array] => {
      const [host, stage] = [this.hostBytes(offset + start, length), staged.subarray(start, start + length)];
      return direction === 'toHost' ? [host, stage] : [stage, host];
    };
    const { ownsTime } = this.stream.context;
    if (!ownsTime && (isSharedArrayBuffer(this.host.buffer) || this.isHostPrivate)) {
      return copyHost(...endsOf(0, staged.length));
    }
    for (let start = 0; start < staged.length; start += sliceBytes) {
      const [destination, source] = endsOf(start, Math.min(sliceBytes, staged.length - start));
      if (ownsTime) destination.set(source);
      else copyHostSync(destination, source);
      if (ownsTime || staged.length > promptBytes) await nextTurn();
    }
  }

  protected wholeHost(): ArrayBufferView {
    checkHostHas(this.host, this.byteLength);
    return this.host;
  }

  protected hostBytes(offset: number, byteLength: number): Uint8Array {
    checkHostHas(this.host, offset + byteLength);
    return new Uint8Array(this.host.buffer, this.host.byteOffset + offset, byteLength);
  }

  /** Runs an async copy. The buffer, the stream and the context may be disposed meanwhile: they end when it has. */
  protected runRetained(copy: () => Promise<void>): Promise<void> {
    const { stream } = this;
    const { allocation } = this.span;
    const { context, pending } = allocation;
    const holdsContext = context.retain();
    const shares = stream.share ? [allocation, stream.share] : [allocation];
    for (const share of shares) share.retain();

    const done = copy().finally(() => {
      stream.siblings.pending.delete(this);
      if (pending.includes(this)) pending.splice(pending.indexOf(this), 1);
      cleanUp([...shares.map((share) => () => share.release()), () => holdsContext && context.release()]);
    });
    this.settled = done.catch(() => {});
    stream.siblings.pending.add(this);
    if (!this.isEnqueued) pending.push(this);
    return done;
  }
}

import { unlessAborted } from '@cu/base';
import { copyHostSync } from '@cu/driver/internal';
import { Allocation } from '../memory/allocation.ts';
import { Span } from '../memory/span.ts';
import { Access } from '../stream/access.ts';
import type { Marker } from '../stream/marker.ts';
import { copyWork } from '../stream/profiling.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { expectedCopyMs, HostTransfer, promptBytes } from './host-transfer.ts';
import type { Piece } from './staging.ts';

/** The driver puts a copy of up to this size in the stream itself, and does not wait. */
const inlineBytes = 4 << 10;

/** A copy from the host to the device. */
export class Upload extends HostTransfer {
  /** The point after what has been enqueued. */
  #tail: Marker | undefined;

  constructor(span: Span, host: ArrayBufferView, stream: StreamState) {
    super(span, host, stream, Access.Write);
  }

  /** Enqueues all that is left. Pageable memory has been read when it returns; pinned memory is read in stream order. */
  flush({ mayBlock } = { mayBlock: true }): void {
    if (this.stream.isCapturing && !this.pinned && !this.isEnqueued) this.#recordSnapshot(this.stream.outside);
    const isInline = this.byteLength <= inlineBytes && this.span.isFlat;
    if (!this.isEnqueued && (isInline || this.pinned)) this.#enqueue(this.wholeHost());
    while (!this.isEnqueued) {
      const chunk = this.nextChunk();
      const piece = this.staging.take(chunk.length, { mayBlock });
      copyHostSync(piece.bytes, chunk);
      this.#enqueuePiece(piece);
    }
  }

  /** Copies, and blocks until the device has the data. */
  runSync(): void {
    this.flush();
    this.#tail?.synchronize();
  }

  /** Copies, and resolves when the device has the data. */
  run(signal: AbortSignal | undefined): Promise<void> {
    if (this.stream.isCapturing) {
      this.flush();
      return Promise.resolve();
    }
    if (this.pinned || this.byteLength <= promptBytes) this.flush({ mayBlock: false });
    const isWhole = this.isEnqueued;
    const copy = this.runRetained(async () => {
      if (!isWhole) await this.#pump();
      if (this.#tail) await this.#tail.done(signal, this.pinned ? expectedCopyMs(this.byteLength) : 0);
    });
    return isWhole ? copy : unlessAborted(copy, signal);
  }

  /** A graph cannot read pageable memory when it runs. So that is uploaded now, and the graph copies from there. */
  #recordSnapshot(outside: StreamState): void {
    const { stream, span, byteLength } = this;
    const snapshot = new Span(Allocation.create(outside, byteLength).track(), 0, byteLength);
    try {
      new Upload(snapshot, this.wholeHost(), outside).flush();
      snapshot.makeReadyOn(stream);
      stream.enqueue((cu, handle) => span.upload(cu, handle, 0, snapshot), copyWork('upload', byteLength));
      this.enqueuedBytes = byteLength;
      span.allocation.afterCopy(stream, { wrote: true });
      span.noteCopy(stream);
    } finally {
      snapshot.allocation.release();
    }
  }

  async #pump(): Promise<void> {
    while (!this.isEnqueued) {
      const piece = await this.nextPiece();
      if (!piece) return;
      let isWanted = false;
      try {
        if (!this.isEnqueued) await this.copyOnHost('fromHost', this.enqueuedBytes, piece.bytes);
        isWanted = !this.isEnqueued;
      } finally {
        if (!isWanted) this.staging.giveBack(piece);
      }
      if (!isWanted) return;
      const beforeLast = this.#tail;
      this.#enqueuePiece(piece);
      if (beforeLast && !beforeLast.query()) await beforeLast.done();
    }
  }

  #enqueuePiece(piece: Piece): void {
    try {
      this.#enqueue(piece.bytes);
    } finally {
      this.staging.giveBack(piece, this.#tail);
    }
  }

  #enqueue(source: ArrayBufferView): void {
    const { stream, span, enqueuedBytes, pinned } = this;
    // Like a launch, it waits only for writes, so that one source can go to several devices at once.
    pinned?.allocation.beforeKernel(stream, Access.Launch, pinned.start, pinned.end);
    stream.enqueue(
      (cu, handle) => span.upload(cu, handle, enqueuedBytes, source),
      copyWork('upload', source.byteLength, this.caller),
    );
    this.enqueuedBytes += source.byteLength;
    span.allocation.afterCopy(stream, { wrote: true });
    pinned?.allocation.afterCopy(stream, { wrote: false });
    this.#tail = stream.mark();
    if (this.isEnqueued) span.noteCopy(stream);
  }
}

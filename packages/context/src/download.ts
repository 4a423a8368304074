import { copyHost } from '@cu/driver/internal';
import { expectedCopyMs, HostTransfer } from './host-transfer.ts';
import type { Marker } from './marker.ts';
import { type Piece, Staging } from './staging.ts';
import { reach } from './waiting.ts';

/** A chunk on its way to staging. */
interface Arrival {
  readonly piece: Piece;
  readonly offset: number;
  readonly marker: Marker;
}

const chunksInFlight = 2;

/** A copy from the device to the host. */
export class Download extends HostTransfer {
  /** Copies what has not been enqueued straight to the host array, and blocks until it is there. */
  flush(): void {
    if (this.isEnqueued) return;
    const rest = this.enqueuedBytes === 0 ? this.host : undefined;
    let marker: Marker;
    do marker = this.#enqueue(rest ?? this.nextChunk());
    while (!this.isEnqueued);
    marker.synchronize();
  }

  /** Copies, and resolves when the host array has the data. */
  run(signal: AbortSignal | undefined): Promise<void> {
    if (this.byteLength === 0) return Promise.resolve();
    if (!this.isPinned) return this.holding(() => this.#pump(signal));
    const marker = this.#enqueue(this.host);
    return this.holding(() => reach(marker, signal, expectedCopyMs(this.byteLength)));
  }

  async #pump(signal: AbortSignal | undefined): Promise<void> {
    const staging = Staging.of(this.timeline.context);
    const arrivals: Arrival[] = [];
    try {
      for (;;) {
        while (!this.isEnqueued && arrivals.length < chunksInFlight) arrivals.push(this.#requestChunk(staging));
        const next = arrivals[0];
        if (!next) return;
        // The first wait goes through the event loop even if it need not, so that a loop of reads starves nothing.
        if (next.offset === 0 || !next.marker.query()) await reach(next.marker, signal);
        signal?.throwIfAborted();
        await copyHost(this.hostBytes(next.offset, next.piece.bytes.length), next.piece.bytes);
        arrivals.shift();
        staging.giveBack(next.piece);
      }
    } finally {
      this.enqueuedBytes = this.byteLength;
      for (const { piece, marker } of arrivals) staging.giveBack(piece, marker);
    }
  }

  #requestChunk(staging: Staging): Arrival {
    const offset = this.enqueuedBytes;
    const piece = staging.take(this.nextChunk().length, { mayBlock: false });
    try {
      return { piece, offset, marker: this.#enqueue(piece.bytes) };
    } catch (error) {
      staging.giveBack(piece);
      throw error;
    }
  }

  #enqueue(destination: ArrayBufferView): Marker {
    const { timeline, nextPointer } = this;
    timeline.enqueue((cu, stream) => cu.cuMemcpyDtoHAsync(destination, nextPointer, destination.byteLength, stream));
    this.enqueuedBytes += destination.byteLength;
    this.span.allocation.afterCopy(timeline, { wrote: false });
    return timeline.mark();
  }
}

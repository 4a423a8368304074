import { copyHostSync } from '@cu/driver/internal';
import type { Span } from '../memory/span.ts';
import { Access } from '../stream/access.ts';
import { checksOn } from '../stream/data-flow.ts';
import { type DeviceCheck, throwIfFailed } from '../stream/device-check.ts';
import type { Marker } from '../stream/marker.ts';
import { copyWork } from '../stream/profiling.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { expectedCopyMs, HostTransfer } from './host-transfer.ts';
import type { Piece } from './staging.ts';

/** A chunk on its way to staging. */
interface Arrival {
  readonly piece: Piece;
  readonly offset: number;
  readonly marker: Marker;
  isCopied?: true;
}

const chunksInFlight = 2;
/** Up to this size, the driver's own blocking copy is as fast as one through staging. */
const directBytes = 32 << 20;

/** A copy from the device to the host. */
export class Download extends HostTransfer {
  /** Oldest first. The next chunk is on its way while the host copies one. */
  readonly #arrivals: Arrival[] = [];
  /** What the bytes depend on, as they are at the call. */
  readonly #checks: readonly DeviceCheck[];

  constructor(span: Span, host: ArrayBufferView, stream: StreamState) {
    super(span, host, stream, Access.Read);
    this.#checks = checksOn(span);
  }

  /** Copies what has not been enqueued straight to the host array, and blocks until it is there. */
  flush(): void {
    while (!this.isEnqueued)
      this.#enqueue(this.enqueuedBytes === 0 ? this.wholeHost() : this.nextChunk()).synchronize();
  }

  override finish(): void {
    for (const arrival of this.#arrivals) this.#copySync(arrival);
    super.finish();
  }

  /** Copies, and blocks until the host array has the data. */
  runSync(): void {
    if (this.pinned || this.byteLength <= directBytes) this.flush();
    else this.#pumpSync();
    throwIfFailed(this.#checks, this.stream);
  }

  #pumpSync(): void {
    try {
      for (;;) {
        while (this.#wantsMore) this.#request(this.staging.take(this.nextChunk().length, { mayBlock: false }));
        const [next] = this.#arrivals;
        if (!next) return;
        this.#copySync(next);
        this.#giveBack(1);
      }
    } finally {
      this.#giveBack(chunksInFlight);
    }
  }

  /** Copies, and resolves when the host array has the data. */
  run(signal: AbortSignal | undefined, { isHostPrivate }: { isHostPrivate: boolean }): Promise<void> {
    this.isHostPrivate = isHostPrivate;
    const copy = this.#start(signal);
    return this.#checks.length === 0 || this.stream.isCapturing
      ? copy
      : copy.then(() => throwIfFailed(this.#checks, this.stream));
  }

  #start(signal: AbortSignal | undefined): Promise<void> {
    if (this.byteLength === 0) return Promise.resolve();
    if (!this.pinned) return this.runRetained(() => this.#pump(signal));
    const marker = this.#enqueue(this.host);
    if (this.stream.isCapturing) return Promise.resolve();
    return this.runRetained(() => marker.done(signal, expectedCopyMs(this.byteLength)));
  }

  async #pump(signal: AbortSignal | undefined): Promise<void> {
    try {
      for (;;) {
        while (this.#wantsMore) {
          const soon = this.nextPiece();
          const piece = soon instanceof Promise ? await soon : soon;
          if (piece) this.#request(piece);
        }
        const [next] = this.#arrivals;
        if (!next) return;
        // The first wait goes through the event loop even if it need not, so that a loop of reads starves nothing.
        if (next.offset === 0 || !next.marker.query()) await next.marker.done(signal);
        signal?.throwIfAborted();
        if (!next.isCopied) await this.copyOnHost('toHost', next.offset, next.piece.bytes);
        this.#giveBack(1);
      }
    } finally {
      this.#giveBack(chunksInFlight);
    }
  }

  #copySync(arrival: Arrival): void {
    const { marker, offset, piece } = arrival;
    marker.synchronize();
    if (!arrival.isCopied) copyHostSync(this.hostBytes(offset, piece.bytes.length), piece.bytes);
    arrival.isCopied = true;
  }

  get #wantsMore(): boolean {
    return !this.isEnqueued && this.#arrivals.length < chunksInFlight;
  }

  /** Enqueues the next chunk into `piece`, unless later work on the buffer has flushed the copy meanwhile. */
  #request(piece: Piece): void {
    const offset = this.enqueuedBytes;
    let marker: Marker | undefined;
    try {
      if (!this.isEnqueued) marker = this.#enqueue(piece.bytes);
    } finally {
      if (marker) this.#arrivals.push({ piece, offset, marker });
      else this.staging.giveBack(piece);
    }
  }

  #giveBack(count: number): void {
    for (const { piece, marker } of this.#arrivals.splice(0, count)) this.staging.giveBack(piece, marker);
  }

  #enqueue(destination: ArrayBufferView): Marker {
    const { stream, span, enqueuedBytes, pinned } = this;
    pinned?.allocation.beforeCopy(stream, Access.Write, pinned.start, pinned.end);
    stream.enqueue(
      (cu, handle) => span.download(cu, handle, enqueuedBytes, destination),
      copyWork('download', destination.byteLength, this.caller),
    );
    this.enqueuedBytes += destination.byteLength;
    span.allocation.afterCopy(stream, { wrote: false });
    pinned?.allocation.afterCopy(stream, { wrote: true });
    // The read itself throws. The host may refill the memory unseen, so that must not keep the error.
    pinned?.noteCopy(stream);
    return stream.mark();
  }
}

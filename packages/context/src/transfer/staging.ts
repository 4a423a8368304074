// The driver copies pageable memory only while the caller waits. Copies that must not block go through these slabs.

import { bytesOf, cleanUp } from '@cu/base';
import { touch } from '@cu/driver/internal';
import type { ContextState } from '../context/context-state.ts';
import { type ContextPart, contextPart } from '../context/parts.ts';
import { allocatePages, pinInternal } from '../memory/host-memory.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { Marker } from '../stream/marker.ts';

interface Slab {
  readonly entry: LedgerEntry;
  readonly bytes: Uint8Array;
  usedBytes: number;
  pieceCount: number;
}

/** Pinned memory on loan. */
export interface Piece {
  readonly bytes: Uint8Array;
  readonly slab: Slab;
}

const minSlabBytes = 1 << 20;
const alignment = 256;
/** How much is kept when nothing uses it, and how much may wait for the device before a synchronous upload blocks. */
const budgetBytes = 64 << 20;

/** One thread's staging memory in one context. */
export class Staging implements ContextPart {
  readonly #context: ContextState;
  readonly #slabs = new Set<Slab>();
  /** Pieces that are free once the device has got to a marker, oldest first. */
  #inFlight: { piece: Piece; marker: Marker }[] = [];
  #slabBytes = 0;

  constructor(context: ContextState) {
    this.#context = context;
  }

  onThreadExit(): void {
    this.#slabs.clear();
    this.#inFlight = [];
    this.#slabBytes = 0;
  }

  /** Lends `byteLength` bytes. With `mayBlock`, it waits for the device rather than go past its budget. */
  take(byteLength: number, { mayBlock }: { mayBlock: boolean }): Piece {
    return this.#lend(
      this.#withRoom(byteLength) ?? this.#freeUp(byteLength, mayBlock) ?? this.#grow(byteLength),
      byteLength,
    );
  }

  /**
   * Lends `byteLength` bytes without holding up the event loop: a large new slab's pages are touched off this thread.
   * It lends nothing if they are no longer wanted by then.
   */
  takeSoon(byteLength: number, isWanted: () => boolean): Piece | Promise<Piece | undefined> {
    const slab = this.#withRoom(byteLength) ?? this.#freeUp(byteLength, false);
    if (slab || byteLength <= minSlabBytes || this.#context.ownsTime)
      return this.#lend(slab ?? this.#grow(byteLength), byteLength);
    const pages = allocatePages(slabBytesFor(byteLength));
    return touch(bytesOf(pages)).then(() =>
      isWanted() ? this.#lend(this.#grow(byteLength, pages), byteLength) : undefined,
    );
  }

  #lend(slab: Slab, byteLength: number): Piece {
    const bytes = slab.bytes.subarray(slab.usedBytes, slab.usedBytes + byteLength);
    slab.usedBytes += Math.ceil(byteLength / alignment) * alignment;
    slab.pieceCount++;
    return { bytes, slab };
  }

  /** Takes a piece back, once the device has got to `marker`. */
  giveBack(piece: Piece, marker?: Marker): void {
    if (marker && !marker.isReached) {
      this.#inFlight.push({ piece, marker });
      return;
    }
    const { slab } = piece;
    if (--slab.pieceCount > 0) return;
    slab.usedBytes = 0;
    if (this.#slabBytes <= budgetBytes) return;
    this.#slabs.delete(slab);
    this.#slabBytes -= slab.bytes.length;
    cleanUp([() => this.#context.enterAndDisown(slab.entry)]);
  }

  #withRoom(byteLength: number): Slab | undefined {
    for (const slab of this.#slabs) if (slab.bytes.length - slab.usedBytes >= byteLength) return slab;
    return undefined;
  }

  #freeUp(byteLength: number, mayBlock: boolean): Slab | undefined {
    if (mayBlock && this.#slabBytes + byteLength > budgetBytes) this.#inFlight.at(-1)?.marker.synchronize();
    const done = new Set(this.#inFlight.filter(({ marker }) => marker.query()));
    this.#inFlight = this.#inFlight.filter((loan) => !done.has(loan));
    for (const { piece } of done) this.giveBack(piece);
    return this.#withRoom(byteLength);
  }

  #grow(byteLength: number, pages?: Float64Array<SharedArrayBuffer>): Slab {
    const slabBytes = slabBytesFor(byteLength);
    const { entry, memory, byteOffset } = pinInternal(this.#context, slabBytes, pages);
    const slab: Slab = { entry, bytes: new Uint8Array(memory, byteOffset, slabBytes), usedBytes: 0, pieceCount: 0 };
    this.#slabs.add(slab);
    this.#slabBytes += slabBytes;
    return slab;
  }
}

/** This thread's staging memory in a context. */
export const stagingOf = contextPart('staging', (context) => new Staging(context));

function slabBytesFor(byteLength: number): number {
  return Math.max(minSlabBytes, 2 ** Math.ceil(Math.log2(byteLength)));
}

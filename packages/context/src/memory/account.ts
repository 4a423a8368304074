import type { ContextState } from '../context/context-state.ts';
import { contextPart } from '../context/parts.ts';
import { defineKind, type Kind } from '../ownership/kind.ts';
import { floats, type LedgerEntry } from '../ownership/ledger-entry.ts';
import { profiling } from '../stream/profiling.ts';
import { type AllocationSites, sitesOf } from './live-allocations.ts';

/** The fields of these two kinds are changed in place, as 64-bit integers. `limit` is the limit plus 1, since a new entry has 0 there. */
const accountKind = defineKind({ name: 'memory account', fields: ['used', 'limit'], isBookkeeping: true });
const peakKind = defineKind({ name: 'memory peak', fields: ['peak'], isBookkeeping: true });

/** How much device memory a context's buffers and arrays have, have had, and may have. All threads count in the ledger. */
export class MemoryAccount {
  /** What this thread's block cache has. It counts against the limit, but is not live. */
  cachedBytes = 0;
  readonly #context: ContextState;
  readonly #sites: AllocationSites;
  readonly #entry: LedgerEntry;
  readonly #words: BigInt64Array;
  readonly #usedAt: number;
  readonly #limitAt: number;
  readonly #peakAt: number;
  // As this thread last saw them, so that reusing a cached block takes no atomic operation.
  #usedBytes = 0;
  #peakBytes = 0;

  constructor(context: ContextState) {
    this.#context = context;
    this.#sites = sitesOf(context);
    this.#entry = onlyEntry(context, accountKind);
    this.#words = context.ledger.words;
    this.#usedAt = firstFieldOf(this.#entry);
    this.#limitAt = this.#usedAt + 1;
    this.#peakAt = firstFieldOf(onlyEntry(context, peakKind));
  }

  get limitBytes(): number {
    const stored = this.#load(this.#limitAt);
    return stored === 0 ? Number.POSITIVE_INFINITY : stored - 1;
  }

  set limitBytes(byteLength: number) {
    this.#store(this.#limitAt, Number.isFinite(byteLength) ? byteLength + 1 : 0);
  }

  /** It includes what other threads have cached, which only a scan of the ledger can tell apart. */
  get liveBytes(): number {
    this.#usedBytes = this.#load(this.#usedAt);
    return this.#usedBytes - this.cachedBytes;
  }

  get peakBytes(): number {
    return this.#load(this.#peakAt);
  }

  resetPeak(): void {
    this.#peakBytes = this.liveBytes;
    this.#store(this.#peakAt, this.#peakBytes);
  }

  /** Counts memory that is about to be allocated, unless that would pass the limit. */
  tryCharge(byteLength: number): boolean {
    if (this.#add(byteLength) <= this.limitBytes) return true;
    this.refund(byteLength);
    return false;
  }

  /** Undoes `tryCharge`. */
  refund(byteLength: number): void {
    this.#add(-byteLength);
  }

  /** Notes that the program has been given new memory, which has been charged. */
  noteAllocated(entry: LedgerEntry): void {
    this.#raisePeak(this.#usedBytes - this.cachedBytes);
    this.#noteLive(entry);
  }

  /** Notes that the program has been given a block that was cached. */
  noteReused(entry: LedgerEntry, byteLength: number): void {
    this.cachedBytes -= byteLength;
    if (this.#usedBytes - this.cachedBytes > this.#peakBytes) this.#raisePeak(this.liveBytes);
    this.#noteLive(entry);
  }

  #noteLive(entry: LedgerEntry): void {
    this.#sites.note(entry);
    profiling.profiler?.noteMemory(this.#context, this.liveBytes);
  }

  #raisePeak(liveBytes: number): void {
    let peak = Atomics.load(this.#words, this.#peakAt);
    while (peak < liveBytes && this.#entry.isLive)
      peak = Atomics.compareExchange(this.#words, this.#peakAt, peak, BigInt(liveBytes));
    this.#peakBytes = Number(peak);
  }

  #add(byteLength: number): number {
    if (!this.#entry.isLive) return 0;
    this.#usedBytes = Number(Atomics.add(this.#words, this.#usedAt, BigInt(byteLength))) + byteLength;
    return this.#usedBytes;
  }

  #load(at: number): number {
    return Number(Atomics.load(this.#words, at));
  }

  #store(at: number, value: number): void {
    if (this.#entry.isLive) Atomics.store(this.#words, at, BigInt(value));
  }
}

/** Threads that each add an entry at once all find the same one afterwards. */
function onlyEntry(context: ContextState, kind: Kind<string, never>): LedgerEntry {
  const added = context.find(kind) ? undefined : context.own(kind, 0);
  return context.find(kind) ?? (added as LedgerEntry);
}

function firstFieldOf({ index }: LedgerEntry): number {
  return index * floats.stride + floats.fields;
}

/** What a context's device memory counts against. Use it while the context is open. */
export const accountOf = contextPart('account', (context) => new MemoryAccount(context));

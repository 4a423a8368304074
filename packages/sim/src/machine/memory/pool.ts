import { alignUp } from '../../executor/address-space.ts';
import { attached, getOrInsert } from '../../util/collections.ts';
import type { Stream } from '../contexts/context.ts';
import type { Device } from '../contexts/device.ts';
import type { Operation } from '../scheduling/operation.ts';
import { pageBytes, sizeClass } from './address-space.ts';
import { type Allocation, paddedBytes } from './allocation.ts';

/** The frees that are queued on one stream. Later allocations on that stream can already have their memory. */
interface QueuedFrees {
  /** Running totals: of the bytes freed, and of those that have been reused or have gone back to the pool. */
  freedBytes: number;
  settledBytes: number;
  /** Those whose address has not been given out again, by size class. */
  readonly addresses: Allocation[][];
  last?: Operation;
}

/** A `CUmemoryPool`. It keeps accounts only: the bytes themselves belong to the allocations. */
export class Pool {
  releaseThreshold = 0;
  /** What it has taken from the device. */
  reservedBytes = 0;
  /** What the program has asked for and not freed. */
  usedBytes = 0;
  reservedHighBytes = 0;
  usedHighBytes = 0;
  /** The three `CU_MEMPOOL_ATTR_REUSE_*` switches, which are kept but change nothing. */
  readonly reuse = [1, 1, 1];
  /** The devices that `cuMemPoolSetAccess` has let in. */
  readonly grants = new Set<Device>();
  /** What cannot be given back: live allocations, and frees that have not run. */
  #heldBytes = 0;
  readonly #queued = new Map<Stream, QueuedFrees>();

  constructor(
    readonly handle: number,
    readonly device: Device,
  ) {}

  /** What it could give back to the device, were all queued frees to run. */
  get slackBytes(): number {
    let bytes = this.reservedBytes - this.#heldBytes;
    for (const frees of this.#queued.values()) bytes += frees.freedBytes - frees.settledBytes;
    return bytes;
  }

  /** The last queued free of each stream. */
  queuedFrees(): (Operation | undefined)[] {
    return Array.from(this.#queued.values(), ({ last }) => last);
  }

  /** Accounts for an allocation on `stream`, unless the device has too little free. */
  take(byteCount: number, stream: Stream): boolean {
    const frees = this.#queued.get(stream);
    const reused = frees ? Math.min(paddedBytes(byteCount), frees.freedBytes - frees.settledBytes) : 0;
    const held = this.#heldBytes + paddedBytes(byteCount) - reused;
    const available = this.reservedBytes + this.device.freeBytes;
    if (held > available) return false;

    if (frees) frees.settledBytes += reused;
    this.#heldBytes = held;
    if (held > this.reservedBytes) this.#reserve(Math.min(this.#wholePages(held), available));
    this.usedBytes += byteCount;
    this.usedHighBytes = Math.max(this.usedHighBytes, this.usedBytes);
    return true;
  }

  /** An allocation whose free is queued on `stream`, and whose address a new one of this size can have. */
  predecessor(byteCount: number, stream: Stream): Allocation | undefined {
    return this.#queued.get(stream)?.addresses[sizeClass(byteCount)]?.pop();
  }

  /** Accounts for a free that takes effect at once. The driver goes on counting such memory as used. */
  giveBack({ byteCount }: Allocation): void {
    this.#heldBytes -= paddedBytes(byteCount);
    slackPoolsOf(this.device).add(this);
  }

  /** Accounts for a free that `operation` will carry out on `stream`. */
  giveBackLater(allocation: Allocation, stream: Stream, operation: Operation): void {
    const frees = getOrInsert(this.#queued, stream, () => ({ freedBytes: 0, settledBytes: 0, addresses: [] }));
    slackPoolsOf(this.device).add(this);
    this.usedBytes -= allocation.byteCount;
    frees.freedBytes += paddedBytes(allocation.byteCount);
    frees.last = operation;
    const size = sizeClass(allocation.byteCount);
    const addresses = frees.addresses[size] ?? [];
    frees.addresses[size] = addresses;
    addresses.push(allocation);

    const { freedBytes } = frees;
    allocation.onRelease = () => {
      if (addresses[0] === allocation) addresses.shift();
      this.#heldBytes -= Math.max(0, freedBytes - frees.settledBytes);
      frees.settledBytes = Math.max(freedBytes, frees.settledBytes);
      if (frees.last === operation) this.#queued.delete(stream);
      slackPoolsOf(this.device).add(this);
    };
  }

  /** Gives the device back what it can, down to `minBytesToKeep`. */
  trimTo(minBytesToKeep: number): void {
    this.#reserve(Math.min(this.reservedBytes, this.#wholePages(Math.max(this.#heldBytes, minBytesToKeep))));
    if (this.reservedBytes <= this.#wholePages(this.#heldBytes) && this.#queued.size === 0) {
      slackPoolsOf(this.device).delete(this);
    }
  }

  #reserve(bytes: number): void {
    this.device.takenBytes += bytes - this.reservedBytes;
    this.reservedBytes = bytes;
    this.reservedHighBytes = Math.max(this.reservedHighBytes, bytes);
  }

  #wholePages(bytes: number): number {
    // A small simulated device must still have room for many pools.
    const page = Math.min(pageBytes, paddedBytes(this.device.totalBytes / 1024));
    return alignUp(bytes, page);
  }
}

/** The pool that `cuMemAllocAsync` takes from. */
export const defaultPoolOf = attached((device: Device) => new Pool(0, device));

/** A device's pools that hold memory which no allocation is using, or soon will. */
export const slackPoolsOf = attached((_: Device) => new Set<Pool>());

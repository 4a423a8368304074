// Storage that recorded operations read or write. They hold it as one more array would.

import { singleton } from '@cu/base';
import { orphans, type Storage } from '../core/storage.ts';
import { Bounds } from './bounds.ts';
import type { Value } from './value.ts';
import type { Write } from './write.ts';

/** Those that their allocations hold strongly. */
const anchored = singleton('arrayAnchored', (): Memory[] => []);

const noWrites: readonly Write[] = [];

/** What recorded operations know of one storage. */
export class Memory {
  readonly storage: Storage;
  /** What is in it before its `writes`. */
  readonly value: Value;
  /** They do not overlap. */
  writes = noWrites;
  /** Has all that nodes have read of it. */
  readonly readBounds = new Bounds();
  /** How many readers have been looked at for writes that left them alone. */
  idleLookCount = 0;
  /** Its index in `anchored`, or -1. */
  private place: number;

  constructor(storage: Storage, value: Value) {
    this.storage = storage;
    this.value = value;
    this.place = anchored.push(this) - 1;
    value.memory = storage.borrower = storage.allocation.deferred = this;
    storage.allocation.version++;
    storage.acquire();
  }

  /** That of a storage, or of another on the same allocation, if there is one. */
  static of(storage: Storage): Memory | undefined {
    const { deferred } = storage.allocation;
    return (storage.borrower as Memory | undefined) ?? (deferred && Memory.behind(deferred));
  }

  /** The one that an allocation's `deferred` stands for, unless it has been collected. */
  static behind(deferred: object): Memory | undefined {
    return deferred instanceof WeakRef ? deferred.deref() : (deferred as Memory);
  }

  /**
   * Lets the collector have those that the program cannot reach, as when a scope awaits what never settles. An allocation is
   * always reachable, so its link becomes weak. That is too slow to be so from the start.
   */
  static unanchorAll(): void {
    for (const memory of anchored.splice(0)) {
      memory.place = -1;
      memory.storage.allocation.deferred = new WeakRef(memory);
    }
  }

  get isLive(): boolean {
    return this.value.memory === this;
  }

  get byteLength(): number {
    return this.storage.allocation.byteLength;
  }

  /** Lets go of the storage. */
  end(): void {
    const { storage, place } = this;
    if (place >= 0) {
      const last = anchored.pop() as Memory;
      if (last !== this) {
        anchored[place] = last;
        last.place = place;
      }
    }
    orphans.delete(storage);
    storage.borrower = storage.allocation.deferred = undefined;
    storage.release();
  }
}

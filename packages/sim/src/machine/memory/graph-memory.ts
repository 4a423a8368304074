import { attached } from '../../util/collections.ts';
import type { Whereabouts } from '../common/whereabouts.ts';
import type { Context } from '../contexts/context.ts';
import type { Device } from '../contexts/device.ts';
import type { AddressSpace } from './address-space.ts';
import { Allocation, paddedBytes } from './allocation.ts';

/** The accounts of what a device's graphs allocate. They keep the most that they have needed, until it is trimmed. */
class GraphPool {
  #reservedBytes = 0;
  #usedBytes = 0;

  constructor(readonly device: Device) {}

  /** How much more graphs could allocate. */
  get availableBytes(): number {
    return this.#reservedBytes - this.#usedBytes + this.device.freeBytes;
  }

  take(byteCount: number): void {
    this.#usedBytes += paddedBytes(byteCount);
    this.#reserve(Math.max(this.#reservedBytes, this.#usedBytes));
  }

  giveBack(byteCount: number): void {
    this.#usedBytes -= paddedBytes(byteCount);
  }

  trim(): void {
    this.#reserve(this.#usedBytes);
  }

  #reserve(bytes: number): void {
    this.device.takenBytes += bytes - this.#reservedBytes;
    this.#reservedBytes = bytes;
  }
}

/** The accounts of one device. */
export const graphPoolOf = attached((device: Device) => new GraphPool(device));

/** What an allocation in a capture makes: a fixed address, with new memory behind it at each launch. */
export class GraphMemory {
  /** The latest launch's allocation. Before the first, a stand-in that captured calls can name. */
  life: Allocation;
  /** Whether a launch has allocated it, and nothing has freed it since. */
  isLive = false;
  /** Whether the graph that allocates it also frees it. */
  isTemporary = false;
  /** How many graphs and executable graphs can allocate it. */
  #holders = 0;
  #hasStandIn = true;

  constructor(
    readonly space: AddressSpace,
    byteCount: number,
    context: Context,
    maker: Whereabouts,
  ) {
    this.life = space.reserve(
      byteCount,
      (base) => new Allocation(base, byteCount, { kind: 'graph', memory: this }, context, maker),
    );
  }

  /** Allocates it. */
  renew(): Allocation {
    const { base, byteCount, origin, context, maker } = this.life;
    this.#dropStandIn();
    this.life = this.space.renew(new Allocation(base, byteCount, origin, context, maker));
    this.isLive = true;
    graphPoolOf(context.device).take(byteCount);
    return this.life;
  }

  /** Accounts for a free, as that is queued. */
  noteFree(): void {
    this.isLive = false;
    graphPoolOf(this.life.context.device).giveBack(this.life.byteCount);
  }

  hold(): void {
    this.#holders++;
  }

  /** With the last holder, the address is given up. Memory that is live stays so until it is freed. */
  letGo(by: string): void {
    if (--this.#holders > 0) return;
    if (!this.isLive) this.life.freedBy ??= by;
    this.#dropStandIn();
    this.space.unreserve(this.life);
  }

  #dropStandIn(): void {
    if (this.#hasStandIn) this.space.release(this.life);
    this.#hasStandIn = false;
  }
}

/** What work that was recorded with `allocation` uses if it is queued now. */
export function currentLife(allocation: Allocation): Allocation {
  return allocation.origin.kind === 'graph' ? allocation.origin.memory.life : allocation;
}

/** The same for some bytes of an allocation. */
export function inCurrentLife<T extends { readonly allocation: Allocation }>(range: T | undefined): T | undefined {
  return range && { ...range, allocation: currentLife(range.allocation) };
}

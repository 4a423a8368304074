import { alignUp } from '../../executor/address-space.ts';
import { hex } from '../../executor/errors.ts';
import type { Region } from '../../executor/interface.ts';
import { WrittenBytes } from '../../executor/written-bytes.ts';
import { type Whereabouts, whereabouts } from '../common/whereabouts.ts';
import type { Context } from '../contexts/context.ts';
import type { QueuedUser, TrackedMemory } from '../races/activity.ts';
import { type Point, precedes } from '../races/happens-before.ts';
import type { GraphMemory } from './graph-memory.ts';
import type { Pool } from './pool.ts';

/** Where an allocation came from. */
export type Origin =
  | { readonly kind: 'plain' }
  | { readonly kind: 'pool'; readonly pool: Pool }
  | { readonly kind: 'graph'; readonly memory: GraphMemory }
  | { readonly kind: 'heap' }
  | { readonly kind: 'variable'; readonly name: string }
  | { readonly kind: 'host'; readonly bytes: Uint8Array; readonly isManaged?: true };

// Zeros would hide a read of memory that was never written; these bytes are NaN as a float and -1 as an integer.
// Only the start gets them, since the pages of the rest cost nothing until they are touched.
const poison = 0xff;
const maxPoisonBytes = 1 << 20;

/** How much of a device an allocation of this size takes. */
export function paddedBytes(byteCount: number): number {
  return alignUp(byteCount, 512);
}

/** A range of device addresses, and the bytes behind it. */
export class Allocation implements TrackedMemory {
  readonly address: number;
  /** Who freed it. From then on calls refuse its address, though earlier work may still use it. */
  freedBy: string | undefined;
  released = false;
  /** The allocation that was given its address while its free was still queued. */
  successor: Allocation | undefined;
  /** Undoes the accounting of it. */
  onRelease: (() => void) | undefined;
  readonly lifetime: TrackedMemory['lifetime'] = {};
  readonly recentUsers: QueuedUser[] = [];
  #region: Region | undefined;

  constructor(
    /** Where its slot of the address space starts. */
    readonly base: number,
    readonly byteCount: number,
    public origin: Origin,
    readonly context: Context,
    readonly maker: Whereabouts,
  ) {
    // Host memory keeps its alignment, and a region must start on a multiple of 16.
    this.address = base + (origin.kind === 'host' ? origin.bytes.byteOffset % 16 : 0);
  }

  get isManaged(): boolean {
    return this.origin.kind === 'host' && this.origin.isManaged === true;
  }

  get end(): number {
    return this.address + this.byteCount;
  }

  /** Its memory as a kernel sees it, made when it is first needed. */
  get region(): Region {
    this.#region ??= this.#makeRegion();
    return this.#region;
  }

  /** Its bytes from `address` on. */
  bytesAt(address: number, byteCount: number): Uint8Array {
    return this.region.bytes.subarray(address - this.base, address - this.base + byteCount);
  }

  /** Whether work at `point` comes after its free under every seed, as opposed to racing with it. */
  isFreedBefore(point: Point): boolean {
    const { free } = this.lifetime;
    return this.released && (!free || precedes(free.point, point));
  }

  /** Drops its bytes. What is left serves to explain a use after free. */
  release(): void {
    this.released = true;
    this.#region = undefined;
    if (this.origin.kind === 'host') this.origin = { ...this.origin, bytes: new Uint8Array() };
    this.onRelease?.();
  }

  toString(): string {
    const { origin } = this;
    const noun = {
      plain: 'allocation',
      pool: 'pool allocation',
      graph: 'graph allocation',
      heap: 'heap block',
      host: this.isManaged ? 'managed allocation' : 'registered host memory',
      variable: `variable ${'name' in origin && origin.name}`,
    }[origin.kind];
    const freed = this.freedBy ? `, freed on ${this.freedBy}` : '';
    const where = `made on ${whereabouts(this.maker)} in context ${this.context.id} of ${this.context.device}${freed}`;
    return `the ${this.byteCount}-byte ${noun} at ${hex(this.address)} (${where})`;
  }

  // The host writes its own memory unseen, and variables start as zeros.
  #makeRegion(): Region {
    const bytes = this.#makeBytes();
    const isWritten = this.origin.kind === 'host' || this.origin.kind === 'variable';
    return { address: this.base, bytes, written: new WrittenBytes(bytes.length, isWritten) };
  }

  #makeBytes(): Uint8Array {
    const { origin } = this;
    if (origin.kind === 'host') {
      const lead = this.address - this.base;
      return new Uint8Array(origin.bytes.buffer, origin.bytes.byteOffset - lead, lead + this.byteCount);
    }
    const bytes = new Uint8Array(this.byteCount);
    return origin.kind === 'variable' ? bytes : bytes.fill(poison, 0, maxPoisonBytes);
  }
}

// A kernel can meet bad data, such as an index out of range, long after its call has returned. It then writes a flag and the
// value to a slot of pinned memory. The host looks there when it reads what the kernel computed, which waits for nothing more.

import type { CudaError } from '@cu/base';
import { singleton, warn } from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import type { ContextState } from './context-state.ts';
import { pin } from './host-memory.ts';
import type { Marker } from './marker.ts';
import type { Timeline } from './timeline.ts';

/** A slot is two 64-bit words: a flag, which is 0 until the check fails, and the bad value. */
export const slotBytes = 16;
export const slotsPerPage = 64;
const pageBytes = slotBytes * slotsPerPage;
const pagesPerSlab = 64;

/** Makes the error for a bad value. */
export type DescribeBadValue = (bits: bigint) => CudaError;

/** Slots that one stream's kernels are given, and that are used again once it has passed them all. */
interface Page {
  readonly words: BigUint64Array;
  readonly pointer: DevicePointer;
  readonly checks: DeviceCheck[];
  /** Its pool's first few failures that no read has thrown. */
  readonly unreported: Set<DeviceCheck>;
  timeline?: Timeline;
  /** The point after its last kernel, once it takes no more. */
  end?: Marker;
}

const pools = singleton('checkPools', () => new Set<CheckPool>());
const maxUnreported = 8;

/** One launch's check. */
export class DeviceCheck {
  readonly #describe: DescribeBadValue;
  /** Until it is settled. */
  #slot: { readonly page: Page; readonly index: number } | undefined;
  #badValue: bigint | undefined;
  #unreported: Set<DeviceCheck> | undefined;

  /** Without a slot, it stands for a check that has failed. */
  constructor(describe: DescribeBadValue, slot?: { readonly page: Page; readonly index: number }) {
    this.#describe = describe;
    this.#slot = slot;
    this.#badValue = slot ? undefined : 0n;
  }

  /** Whether it is known to have failed. */
  get hasFailed(): boolean {
    return this.#badValue !== undefined;
  }

  /** Whether it is known to have passed. */
  get hasPassed(): boolean {
    return this.#slot === undefined && this.#badValue === undefined;
  }

  /** Takes its outcome from the slot. Its kernel must have ended. */
  settle(): void {
    if (!this.#slot) return;
    const { page, index } = this.#slot;
    this.#slot = undefined;
    if (Atomics.load(page.words, 2 * index) === 0n) return;
    this.#badValue = Atomics.load(page.words, 2 * index + 1);
    if (page.unreported.size < maxUnreported) this.#unreported = page.unreported.add(this);
  }

  /** Blocks until its kernel has ended, and settles it. */
  settleSync(): void {
    const page = this.#slot?.page;
    (page?.end ?? page?.timeline?.mark())?.synchronize();
    this.settle();
  }

  /**
   * Settles it after a read on `reader` that depends on it. Two users' kernels on different streams need not be in order, so
   * a check of another stream may not have run yet. It then stays open, unless it has failed.
   */
  settleAfterRead(reader: Timeline): void {
    if (!this.#slot) return;
    const { page, index } = this.#slot;
    if (reader.follows(page.timeline as Timeline) || Atomics.load(page.words, 2 * index) !== 0n) this.settle();
  }

  /** The error of a check that has failed. */
  error(): CudaError {
    return this.#describe(this.#badValue as bigint);
  }

  /** As `error`, for the program to be given. */
  report(): CudaError {
    this.#unreported?.delete(this);
    return this.error();
  }
}

/** Throws the error of the first of `checks` that has failed, after a read on `reader` that depends on them. */
export function throwIfFailed(checks: readonly DeviceCheck[], reader: Timeline): void {
  for (const check of checks) check.settleAfterRead(reader);
  const failed = checks.find(({ hasFailed }) => hasFailed);
  if (failed) throw failed.report();
}

/** As a thread ends: warns of the failures that no read has thrown. */
export function warnOfUnreadFailures(): void {
  for (const pool of pools) pool.end();
}

/** Neighbouring slots, for work that is about to be enqueued. */
export interface Slots {
  readonly checks: readonly DeviceCheck[];
  readonly pointer: DevicePointer;
  readonly words: BigUint64Array;
}

/** One thread's slots in one context. Their number follows the work in flight. */
export class CheckPool {
  readonly #context: ContextState;
  readonly #free: Page[] = [];
  readonly #open = new Map<Timeline, Page>();
  #sealed: Page[] = [];
  readonly #unreported = new Set<DeviceCheck>();

  private constructor(context: ContextState) {
    this.#context = context;
  }

  static of(context: ContextState): CheckPool {
    if (context.checks) return context.checks;
    for (const pool of pools) if (!pool.#context.isLive) pool.end();
    context.checks = new CheckPool(context);
    pools.add(context.checks);
    return context.checks;
  }

  /** Slots for up to a page of checks. `timeline` must be given the work that writes them before the next call here. */
  take(timeline: Timeline, describers: readonly DescribeBadValue[]): Slots {
    const page = this.#pageFor(timeline, describers.length);
    const first = page.checks.length;
    const checks = describers.map((describe, offset) => new DeviceCheck(describe, { page, index: first + offset }));
    page.checks.push(...checks);
    const words = page.words.subarray(2 * first, 2 * page.checks.length);
    return { checks, pointer: page.pointer + first * slotBytes, words };
  }

  /** Settles the checks whose streams have passed them. It waits for nothing. */
  settleFinished(): void {
    for (const [timeline, page] of this.#open) this.#seal(timeline, page);
    const finished = new Set(this.#sealed.filter(({ end }) => end?.query()));
    this.#sealed = this.#sealed.filter((page) => !finished.has(page));
    for (const page of finished) {
      for (const check of page.checks) check.settle();
      page.words.fill(0n);
      this.#free.push({ words: page.words, pointer: page.pointer, checks: [], unreported: this.#unreported });
    }
  }

  /** For when there will be no more reads: takes every outcome as it stands, and warns of failures that none has thrown. */
  end(): void {
    pools.delete(this);
    for (const { checks } of [...this.#sealed, ...this.#open.values()]) for (const check of checks) check.settle();
    for (const check of this.#unreported) {
      const { code, message } = check.report();
      warn(code as `CU_${string}`, message);
    }
  }

  #pageFor(timeline: Timeline, count: number): Page {
    const open = this.#open.get(timeline);
    if (open && open.checks.length + count <= slotsPerPage) return open;
    if (open) this.#seal(timeline, open);
    if (this.#free.length === 0) this.settleFinished();
    if (this.#free.length === 0) this.#grow();
    const page = this.#free.pop() as Page;
    page.timeline = timeline;
    this.#open.set(timeline, page);
    return page;
  }

  #seal(timeline: Timeline, page: Page): void {
    page.end = timeline.mark();
    this.#open.delete(timeline);
    this.#sealed.push(page);
  }

  #grow(): void {
    const context = this.#context;
    const { row, memory, byteOffset } = pin(context, 'stagingMemory', pagesPerSlab * pageBytes);
    context.fixtures.add(row);
    const pointer = context.within((cu) => cu.cuMemHostGetDevicePointer(new Uint8Array(memory, byteOffset, 1), 0));
    for (let start = 0; start < pagesPerSlab * pageBytes; start += pageBytes) {
      const words = new BigUint64Array(memory, byteOffset + start, pageBytes / 8);
      this.#free.push({ words, pointer: pointer + start, checks: [], unreported: this.#unreported });
    }
  }
}

// The pinned memory in which kernels report bad values. See ../stream/device-check.ts.

import { singleton, warn } from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { watchExit } from '../context/exit.ts';
import { type ContextPart, contextPart } from '../context/parts.ts';
import { type CheckPage, type DescribeBadValue, DeviceCheck, type Report } from '../stream/device-check.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { devicePointerOf, pinInternal } from './host-memory.ts';

/** A slot is two 64-bit words: a flag, which is 0 until the check fails, and the bad value. */
export const slotBytes = 16;
/** A stream takes this many slots at a time. */
export const slotsPerPage = 64;
const pageBytes = slotBytes * slotsPerPage;
const pagesPerSlab = 64;

const pools = singleton('checkPools', () => new Set<CheckPool>());

/** A report for the next kernel of `stream`. Give it to `stream.noteFlow` once that kernel has been enqueued. */
export function newReport(stream: StreamState, describe: DescribeBadValue): Report {
  if (stream.capture) return stream.capture.takeSlot(describe);
  const { checks, pointer } = checkPoolOf(stream.context).take(stream, [describe]);
  return { pointer, check: checks[0] };
}

/** As a thread ends: warns of the failures that no read has thrown. */
function warnOfUnreadFailures(): void {
  for (const pool of pools) pool.end();
}

/** Neighbouring slots, for work that is about to be enqueued. */
export interface Slots {
  readonly checks: readonly DeviceCheck[];
  readonly pointer: DevicePointer;
  readonly words: BigUint64Array;
}

/** One thread's slots in one context. Their number follows the work in flight. */
class CheckPool implements ContextPart {
  readonly #context: ContextState;
  readonly #free: CheckPage[] = [];
  readonly #open = new Map<StreamState, CheckPage>();
  #sealed: CheckPage[] = [];
  readonly #unreported = new Set<DeviceCheck>();

  constructor(context: ContextState) {
    this.#context = context;
    for (const pool of pools) if (!pool.#context.isLive) pool.end();
    pools.add(this);
    watchExit(warnOfUnreadFailures);
  }

  /** Slots for up to a page of checks. `stream` must be given the work that writes them before the next call here. */
  take(stream: StreamState, describers: readonly DescribeBadValue[]): Slots {
    const page = this.#pageFor(stream, describers.length);
    const first = page.checks.length;
    const checks = describers.map((describe, offset) => new DeviceCheck(describe, { page, index: first + offset }));
    page.checks.push(...checks);
    const words = page.words.subarray(2 * first, 2 * page.checks.length);
    return { checks, pointer: page.pointer + first * slotBytes, words };
  }

  /** Settles the checks whose streams have passed them. It waits for nothing. */
  poll(): void {
    for (const [stream, page] of this.#open) this.#seal(stream, page);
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

  #pageFor(stream: StreamState, count: number): CheckPage {
    const open = this.#open.get(stream);
    if (open && open.checks.length + count <= slotsPerPage) return open;
    if (open) this.#seal(stream, open);
    if (this.#free.length === 0) this.poll();
    if (this.#free.length === 0) this.#grow();
    const page = this.#free.pop() as CheckPage;
    page.stream = stream;
    this.#open.set(stream, page);
    return page;
  }

  #seal(stream: StreamState, page: CheckPage): void {
    page.end = stream.mark();
    this.#open.delete(stream);
    this.#sealed.push(page);
  }

  #grow(): void {
    const slab = pinInternal(this.#context, pagesPerSlab * pageBytes);
    const pointer = devicePointerOf(slab, this.#context);
    for (let start = 0; start < pagesPerSlab * pageBytes; start += pageBytes) {
      const words = new BigUint64Array(slab.memory, slab.byteOffset + start, pageBytes / 8);
      this.#free.push({ words, pointer: pointer + start, checks: [], unreported: this.#unreported });
    }
  }
}

/** This thread's slots in a context. */
export const checkPoolOf = contextPart('checks', (context) => new CheckPool(context));

// `mbarrier`. The first word of one is how many arrivals a phase expects. The second has the phase's parity in its top
// bit, over the count of arrivals still pending; an arrival's token is that word as it found it.

import { getOrInsert } from '../../util/collections.ts';
import { MemoryScope } from '../checks/sites.ts';
import { SyncPoint } from '../checks/sync-point.ts';
import type { Access } from '../interface.ts';
import { Accessor } from '../runtime/accessor.ts';
import { perBlock } from '../runtime/block.ts';
import type { Thread } from '../runtime/thread.ts';
import { copiesOf } from './async-copy.ts';

/** The bits of a token that count pending arrivals. */
export const PENDING_MASK = 0x7fffffff;

/** What a barrier has beyond its 8 bytes. */
class Extras {
  /** By parity, since a thread may arrive at the next phase before another has seen this one end. */
  readonly points = [new SyncPoint(), new SyncPoint()] as const;
  /** The arrivals that copies will make as they land. */
  readonly promised: (() => void)[] = [];
}

const extrasByAddress = perBlock(() => new Map<number, Extras>());

function extrasAt({ block }: Thread, address: number): Extras {
  return getOrInsert(extrasByAddress(block), address, () => new Extras());
}

/** One instruction that works on a barrier, whose address in shared memory its methods take. */
export class MemoryBarrierAccess {
  readonly #accessor: Accessor;

  /** To set up or end a barrier is a plain write, which needs an order with its use. */
  constructor(kind: Access['kind'], line: number) {
    const traits = {
      memoryScope: kind === 'write' ? MemoryScope.none : MemoryScope.block,
      observes: false,
      settles: kind === 'write',
    };
    this.#accessor = new Accessor(kind, 8, 2, 0, line, traits);
  }

  init(thread: Thread, address: number, count: number): void {
    const at = this.#accessor.shared(thread, address);
    const { view, check } = this.#accessor;
    view.fill(count, at, at + 2);
    if (check.isContested) check.settle(thread);
    extrasByAddress(thread.block).delete(address);
  }

  invalidate(thread: Thread, address: number): void {
    this.init(thread, address, -1);
    this.#accessor.unwrite(thread, address);
  }

  /** Makes `count` arrivals, of which later phases no longer expect `dropCount`, and gives the token. */
  arrive(thread: Thread, address: number, count: number, dropCount: number, releases: boolean): number {
    const at = this.#accessor.shared(thread, address);
    const { view } = this.#accessor;
    const expected = (view[at] as number) - dropCount;
    const token = view[at + 1] as number;
    if (releases) extrasAt(thread, address).points[token < 0 ? 1 : 0].release(thread);
    view[at] = expected;
    view[at + 1] =
      (token & PENDING_MASK) > count ? token - count : (~token & ~PENDING_MASK) | (expected & PENDING_MASK);
    return token;
  }

  /** Has the copies that the thread has issued arrive, once a test lands them. Unless it is `expected`, that is one more. */
  arriveOnLanding(thread: Thread, address: number, isExpected: boolean): void {
    const at = this.#accessor.shared(thread, address);
    if (!isExpected) (this.#accessor.view[at + 1] as number)++;
    const copies = copiesOf(thread);
    const { length } = copies;
    extrasAt(thread, address).promised.push(() => {
      copies.land(length);
      this.arrive(thread, address, 1, 0, true);
    });
  }

  /** 1 if the phase of this parity is over, and else 0. */
  test(thread: Thread, address: number, parity: number, acquires: boolean): number {
    const { points, promised } = extrasAt(thread, address);
    for (const arrive of promised.splice(0)) arrive();
    const at = this.#accessor.shared(thread, address);
    if ((this.#accessor.view[at + 1] as number) >>> 31 === parity) return 0;
    if (acquires) points[parity as 0 | 1].acquire(thread);
    return 1;
  }
}

// A GPU counts a thread that has exited as having arrived, and correct kernels return early all the time. So a thread
// has skipped a barrier only if it went on with the work after it: its last store is one that the others make only
// once they have passed.

import type { ThreadOrder } from '../checks/happens-before.ts';
import type { Sanitizer } from '../checks/sanitizer.ts';
import { type AccessSite, timeIn } from '../checks/sites.ts';
import { hex } from '../errors.ts';
import type { Site } from '../interface.ts';
import type { Block } from './block.ts';
import type { Thread } from './thread.ts';
import type { Warp } from './warp.ts';

const BARRIER_REMEDY = 'Move the barrier out of the branch or loop that only some threads take.';
const WARP_REMEDY = 'Name only the lanes that take this branch, with a mask from __ballot_sync() before it.';

/** A thread that exited while others waited for it. */
interface Absence {
  readonly absent: Thread;
  readonly waiters: readonly Thread[];
  readonly site: Site;
  readonly name: string;
  readonly isBarrier: boolean;
}

const orderOf = (thread: Thread) => thread.order as ThreadOrder;

/** Finds the barriers and warp collectives of one block that not all their threads reach. */
export class Divergence {
  /** By the site of the absent thread's last store. */
  readonly #absences = new Map<AccessSite, Absence>();

  constructor(readonly sanitizer: Sanitizer) {}

  /** Holds a warp that arrives at a `__syncthreads()` to the instruction at which `first` arrived. */
  checkArrival(warp: Warp, first: Thread): void {
    const stray = warp.threads.find(({ lane, waitLine }) => waitLine !== first.waitLine && (warp.live >> lane) & 1);
    if (!stray) return;
    this.sanitizer.note(
      'CU_SIM_DIVERGENT_BARRIER',
      () => [stray.siteAt(stray.waitLine), first.siteAt(first.waitLine)],
      (one, other) =>
        `${one} waited at one barrier.\n` +
        `${other} waited at another, and all must wait at the same.\n${BARRIER_REMEDY}`,
    );
  }

  /** A barrier of the whole block is opening, and some threads have exited since the last. */
  checkBarrier(block: Block): void {
    const waiters = block.warps.flatMap((warp) => warp.threadsOf(warp.live));
    const absent = block.warps.flatMap((warp) => warp.threadsOf(~warp.live));
    if (waiters[0]) this.#checkAbsent(absent, waiters, orderOf(waiters[0]).block.floor, true);
  }

  /** The lanes in `met` are completing a collective whose mask, `members`, names others or leaves some of them out. */
  checkCollective(warp: Warp, members: number, met: number): void {
    if (met & ~members) {
      const stray = warp.first(met & ~members);
      const mask = hex(members >>> 0);
      this.sanitizer.note(
        'CU_SIM_DIVERGENT_WARP',
        () => [stray.siteAt(stray.waitLine)],
        (who) =>
          `${who} ran ${stray.collective?.name} with the mask ${mask}, ` +
          `which leaves out its own lane, ${stray.lane}.\nEvery lane that runs it must be in the mask.`,
      );
    }
    const { block, floor } = orderOf(warp.first(met)).warp;
    const since = Math.max(block.floor, floor);
    const absent = warp.threadsOf(members & ~met).filter((thread) => storedSince(thread, since));
    if (absent.length > 0) this.#checkAbsent(absent, warp.threadsOf(met), since, false);
  }

  /** The block has ended. */
  end(): void {
    if (this.#absences.size === 0) return;
    for (const [site, absence] of this.#absences) {
      if (absence.waiters.some((thread) => this.#lastStoreOf(thread) === site)) this.#report(absence);
    }
    this.#absences.clear();
  }

  #checkAbsent(threads: readonly Thread[], waiters: readonly Thread[], since: number, isBarrier: boolean): void {
    const waiter = waiters[0] as Thread;
    const name = waiter.collective?.name ?? '';
    // A store that the others have made already is in a loop with the barrier, or before it.
    const behind = new Set(waiters.map((thread) => this.#lastStoreOf(thread)));
    for (const absent of threads.filter((thread) => storedSince(thread, since))) {
      const store = this.#lastStoreOf(absent) as AccessSite;
      if (behind.has(store) || this.#absences.has(store)) continue;
      this.#absences.set(store, { absent, waiters, site: waiter.siteAt(waiter.waitLine), name, isBarrier });
    }
  }

  #lastStoreOf(thread: Thread): AccessSite | undefined {
    const { lastStore } = orderOf(thread);
    return lastStore === 0 ? undefined : this.sanitizer.sites.in(lastStore);
  }

  #report({ absent, site, name, isBarrier }: Absence): void {
    this.sanitizer.note(
      isBarrier ? 'CU_SIM_DIVERGENT_BARRIER' : 'CU_SIM_DIVERGENT_WARP',
      () => [site, absent.siteAt(this.#lastStoreOf(absent)?.line ?? 0)],
      (waiter, absentee) =>
        `${waiter} waited at ${name} for a thread that never came.\n` +
        `${absentee} went on without it, and exited.\n` +
        (isBarrier ? BARRIER_REMEDY : WARP_REMEDY),
    );
  }
}

function storedSince(thread: Thread, time: number): boolean {
  const { lastStore } = orderOf(thread);
  return lastStore !== 0 && timeIn(lastStore) >= time;
}

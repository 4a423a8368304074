// Finds the shares whose public objects the program can no longer reach, and gives them up. pacing.ts decides when.
//
// A `WeakRef` or a finalizer keeps its target through every collection of the young generation, so a loop that drops its
// results would need full collections, each as slow as the heap is large. A `WeakSet` does let go of young objects. So a
// new object is only in such a set, and gets a `WeakRef` and a finalizer once it has grown old.

import { inspect } from 'node:util';
import { runtime, singleton, warn } from '@cu/base';
import { collectAllObjects, collectYoungObjects, releaseWeakTargets, visitMembers } from './collector.ts';
import type { Share } from './share.ts';
import { thread } from './thread.ts';

/** How many sweeps a young object must survive to count as old. V8 itself promotes it at the second collection. */
const oldAge = 3;

/** Only its public object refers to a sentinel, so the two are collected together. */
export class Sentinel {
  readonly share: Share | undefined;
  age = 0;

  constructor(share?: Share) {
    this.share = share;
  }

  [inspect.custom](): string {
    watched.seen.push(this);
    return '';
  }
}

const watched = singleton('reclaim', () => {
  // It is always alive, so a sweep that misses it has seen nothing, and must not take the others for dead.
  const control = new Sentinel();
  return {
    control,
    youngSentinels: new WeakSet([control]),
    youngShares: new Set<Share>(),
    /** What the sweep that is under way has found. */
    seen: [] as Sentinel[],
    oldShares: new Map<Share, WeakRef<Sentinel>>(),
    finalizers: new FinalizationRegistry<Share>(reclaim),
    /** Tells of V8's own full collections, by an object that nothing refers to. */
    collections: new FinalizationRegistry<undefined>(afterCollection),
    isListening: false,
  };
});

/** Has `share` given up once the result can no longer be reached. Its public object must keep the result. */
export function watchReach(share: Share): Sentinel {
  const sentinel = new Sentinel(share);
  watched.youngSentinels.add(sentinel);
  watched.youngShares.add(share);
  // Bun cannot list a `WeakSet`, so there every object is watched as an old one.
  if (runtime === 'Bun') promote(sentinel);
  else if (!watched.isListening) listenForCollection();
  return sentinel;
}

/** Undoes `watchReach`. */
export function unwatchReach(share: Share): void {
  if (!watched.youngShares.delete(share) && watched.oldShares.delete(share)) watched.finalizers.unregister(share);
}

/** Gives up what was made lately and cannot be reached. It is quick enough to do every millisecond. */
export function reclaimYoung(): void {
  collectYoungObjects();
  sweep();
}

/** Gives up all that cannot be reached. */
export function reclaimAll(): void {
  const loosened = [...thread.shares].filter((share) => share.holdWeakly?.());
  collectAllObjects();
  for (const share of loosened) share.holdStrongly?.();
  sweep();
  for (const [share, sentinel] of watched.oldShares) if (!sentinel.deref()) reclaim(share);
  releaseWeakTargets();
}

function listenForCollection(): void {
  watched.isListening = true;
  watched.collections.register({}, undefined);
}

function afterCollection(): void {
  watched.isListening = false;
  sweep();
  if (watched.youngShares.size > 0) listenForCollection();
}

/** Gives up the young shares whose sentinels have been collected, and promotes those that have grown old. */
function sweep(): void {
  const { youngSentinels, youngShares, control } = watched;
  const isWhole = visitMembers(youngSentinels);
  const seen = watched.seen.splice(0);
  if (!isWhole || !seen.includes(control)) return;

  const alive = new Set(seen.map(({ share }) => share));
  const dead = [...youngShares].filter((share) => !alive.has(share));
  const leaving = seen.filter(
    (sentinel) => sentinel.share && (++sentinel.age >= oldAge || !youngShares.has(sentinel.share)),
  );
  for (const sentinel of leaving) promote(sentinel);
  if (leaving.length > 0) releaseWeakTargets();
  for (const share of dead) reclaim(share);
}

function promote(sentinel: Sentinel): void {
  const share = sentinel.share as Share;
  watched.youngSentinels.delete(sentinel);
  if (!watched.youngShares.delete(share)) return;
  watched.oldShares.set(share, new WeakRef(sentinel));
  watched.finalizers.register(sentinel, share, share);
}

/** It never throws, since whatever call it interrupts has nothing to do with the share. */
function reclaim(share: Share): void {
  if (!watched.youngShares.has(share) && !watched.oldShares.has(share)) return;
  unwatchReach(share);
  thread.watcher?.reclaimed(share);
  try {
    share.release();
  } catch (error) {
    warn('CU_RECLAIM_FAILED', `${share.describe()} was dropped, and could not be freed.`, (error as Error).message);
  }
}

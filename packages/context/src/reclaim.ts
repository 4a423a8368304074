// What the program can no longer reach is given up: in the background, and at once when memory runs out.

import { setFlagsFromString } from 'node:v8';
import { createContext, runInContext, runInNewContext } from 'node:vm';
import { warn } from '@cu/driver/internal';
import type { Share } from './share.ts';
import { thread } from './thread.ts';

const finalizers = new FinalizationRegistry<Share>((share) => {
  try {
    reclaim(share);
  } catch (error) {
    warn('CU_RECLAIM_FAILED', `${share.describe()} was dropped, and could not be freed.`, (error as Error).message);
  }
});

const checkpointInterval = 1 << 14;
const minCollectCount = 1 << 17;
let collectAt = minCollectCount;
let watchedCount = 0;
let sweepAt = checkpointInterval;
let realm: object | undefined;
let gc: (() => void) | undefined;

/** Has `share` given up once `owner` can no longer be reached, unless a token has been made of it by then. */
export function watchReach(owner: object, share: Share): void {
  share.owner = new WeakRef(owner);
  finalizers.register(owner, share, share);
  // Or a long synchronous loop would keep every object that it has made, disposed or not.
  if (++watchedCount % checkpointInterval === 0) passCheckpoint();
}

/** Undoes `watchReach`. */
export function unwatchReach(share: Share): void {
  if (share.owner) finalizers.unregister(share);
  share.owner = undefined;
}

function reclaim(share: Share): void {
  if (!share.owner) return;
  thread.watcher?.reclaimed(share);
  unwatchReach(share);
  share.end();
}

/** Collects garbage, and gives up what was unreachable. It works within a synchronous loop, where no finalizer runs. */
export function reclaimNow(): void {
  if (!gc) setFlagsFromString('--expose-gc');
  gc ??= runInNewContext('gc') as () => void;
  passCheckpoint();
  gc();
  sweep();
}

/**
 * Gives up what the collector has found unreachable by itself, if much has been made since the last time. A synchronous
 * loop that drops small things would otherwise fill the host's heap and the ledger long before the device.
 */
export function reclaimCollected(): void {
  if (thread.shares.size < sweepAt) return;
  sweep();
  // The collector waits longer as the heap grows, so by itself it may never catch up.
  if (thread.shares.size >= collectAt) {
    reclaimNow();
    collectAt = Math.max(minCollectCount, 2 * thread.shares.size);
  }
  // Looking at a WeakRef keeps its target, as making one does.
  passCheckpoint();
  sweepAt = Math.max(checkpointInterval, 2 * thread.shares.size);
}

function sweep(): void {
  for (const share of thread.shares) if (share.owner && !share.owner.deref()) reclaim(share);
}

/**
 * V8 keeps the target of a new WeakRef until the next microtask checkpoint. This realm has a microtask queue of its own,
 * so running a script in it passes a checkpoint and runs none of the program's microtasks.
 */
function passCheckpoint(): void {
  realm ??= createContext({}, { microtaskMode: 'afterEvaluate' });
  runInContext('0', realm);
}

// Bulk copies to global memory, which their thread waits for in groups: for their reads alone, or for their writes too.

import { getOrInsert } from '../../../util/collections.ts';
import { AsyncAgent } from '../../checks/async-agent.ts';
import { perBlock } from '../../runtime/block.ts';
import type { Thread } from '../../runtime/thread.ts';
import { CopyQueue } from './copy-queue.ts';
import type { Transfer } from './transfer.ts';

/** The reads, or the writes, of one thread's copies. */
class Side {
  readonly queue = new CopyQueue();
  readonly #agent: AsyncAgent;

  constructor(
    readonly thread: Thread,
    wait: string,
  ) {
    this.#agent = new AsyncAgent([thread], wait);
  }

  issue(access: () => void, land: () => void): void {
    const completion = this.#agent.issue(this.thread, access);
    this.queue.add(() => {
      land();
      this.thread.order?.acquire(completion);
    });
  }
}

const sidesOf = perBlock(() => new Map<Thread, readonly [reads: Side, writes: Side]>());

/** Issues a copy, whose accesses `addSources` and `addTargets` make. */
export function issueInGroup(thread: Thread, transfer: Transfer, addSources: () => void, addTargets: () => void): void {
  const all = sidesOf(thread.block);
  const [reads, writes] = getOrInsert(
    all,
    thread,
    () =>
      [
        new Side(thread, 'cp.async.bulk.wait_group.read'),
        new Side(thread, 'cp.async.bulk.wait_group, without .read'),
      ] as const,
  );
  reads.issue(addSources, () => transfer.read());
  writes.issue(addTargets, () => transfer.write());
  thread.block.atExit ??= () => {
    for (const sides of all.values()) for (const { queue } of sides) queue.land();
  };
}

/** `cp.async.bulk.commit_group` */
export function commitBulkGroup(thread: Thread): void {
  for (const { queue } of sidesOf(thread.block).get(thread) ?? []) queue.commit();
}

/** `cp.async.bulk.wait_group`, for all groups but the latest `sparedCount`. */
export function awaitBulkGroups(thread: Thread, sparedCount: number, isForReads: boolean): void {
  const [reads, writes] = sidesOf(thread.block).get(thread) ?? [];
  reads?.queue.wait(sparedCount);
  if (!isForReads) writes?.queue.wait(sparedCount);
}

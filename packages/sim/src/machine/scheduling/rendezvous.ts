// A collective waits for other streams, and unlike all else, for work that may be queued later than itself, or never.

import type { CudaErrorCode } from '@cu/base';
import { type Operation, runnable } from './operation.ts';

/** What the scheduler needs of an operation that waits for other ranks. */
export interface Rendezvous {
  /** An operation that it waits to see started, unless all that are missing have yet to be queued. */
  missingOperation(): Operation | undefined;
  /** Whether a rank has left in good order without its call. */
  isDeserted(): boolean;
  /** Whether a rank will never come, for that or any other reason. */
  hasLostRank(): boolean;
  /** Each rank's call, as lines of a message. */
  describe(): string[];
  /** Ends it for all ranks, with a finding. */
  fail(code: CudaErrorCode, lines: readonly string[]): void;
}

/**
 * What must run next for `operation` to get any further: itself, unless it waits for other ranks. If that waits too, it
 * is for a call that has not been made. A wait that is found to be endless is ended on the way.
 */
export function nextFor(operation: Operation): Operation {
  const trail: Rendezvous[] = [];
  for (let next = operation; ; ) {
    const rendezvous = next.execution?.rendezvous;
    if (!rendezvous) return next;
    if (rendezvous.isDeserted()) {
      giveUp([rendezvous], 'A rank has left without it. Every rank must make the same calls.');
      return next;
    }
    if (trail.includes(rendezvous)) {
      const remedy = 'Call them in one order on every rank, or put sends and receives in a group.';
      giveUp(
        trail.slice(trail.indexOf(rendezvous)),
        `Each waits for a call that is queued behind one of them. ${remedy}`,
      );
      return next;
    }
    trail.push(rendezvous);
    const missingOperation = rendezvous.missingOperation();
    if (!missingOperation) return next;
    next = runnable([missingOperation]) as Operation;
  }
}

/** Ends waits that nothing else could, and says `why` to their ranks. */
export function giveUp(waits: readonly Rendezvous[], why: string): void {
  const lines = ['NCCL would wait for ever.', ...waits.flatMap((wait) => wait.describe()), why];
  for (const wait of waits) wait.fail('CU_SIM_COLLECTIVE_DEADLOCK', lines);
}

import { cleanUp, now, warnAndFail, warnDirectly } from '@cu/base';
import { Abortable, thread } from '@cu/context/internal';
import { ncclReleases } from '@cu/driver/internal';
import type { Rank } from './rank.ts';

/** How long collectives get to finish as a context or a thread ends, since the ranks that they wait for may never come. */
const collectivesGraceMs = 2000;

/** A communicator, as the ledger knows it. */
export const communicatorKind: ReturnType<typeof Abortable.defineKind> = Abortable.defineKind('communicator', {
  call: ncclReleases.ncclCommAbort,
  graceMs: collectivesGraceMs,
  code: 'CU_NCCL_ABORTED',
  work: 'A collective',
  remedy: 'Waits in that context fail until the communicator has been disposed.',
});

let isWatching = false;

/** Has this thread's communicators ended when it ends. The main thread's too: peers may still need what they are sending. */
export function endAtExit(): void {
  // Ahead of the context's own handler, which would wait for collectives for as long as their timeout.
  if (!isWatching) process.prependListener('exit', onExit);
  isWatching = true;
}

function onExit(): void {
  const ranks = [...thread.shares].filter(({ entry }) => entry.is(communicatorKind)) as Rank[];
  const graphs = [...thread.shares].filter(
    ({ entry, context }) => entry.kind.holdsRecordedWork && ranks.some((rank) => rank.context === context),
  );
  const until = now() + collectivesGraceMs;
  try {
    cleanUp([
      ...ranks.map((rank) => () => rank.finishOrAbort(until - now())),
      // NCCL does not let go of a communicator while a graph has any of its work.
      ...[...graphs, ...ranks].map((share) => () => share.giveUp()),
    ]);
  } catch (error) {
    warnDirectly();
    warnAndFail('CU_NCCL_UNFINISHED', 'A thread ended with collectives that had not finished.', error);
  }
}

import { cleanUp, now, warn, warnDirectly } from '@cu/base';
import { thread } from '@cu/context/internal';
import { collectivesGraceMs, communicatorKind } from './kind.ts';
import type { Rank } from './rank.ts';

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
    warn('CU_NCCL_UNFINISHED', 'A thread ended with collectives that had not finished.', (error as Error).message);
    process.exitCode ||= 1;
  }
}

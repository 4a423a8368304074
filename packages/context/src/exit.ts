import { cleanUp, warn, warnDirectly } from '@cu/base';
import { warnOfUnreadFailures } from './device-checks.ts';
import { isReleaseDue } from './idle.ts';
import { endLease } from './lease.ts';
import { ringBell } from './memory-requests.ts';
import { flushPrintfAtExit } from './printf.ts';
import { releaseOrRetire } from './retirement.ts';
import { dropEnded, takeOff } from './stack.ts';
import { describeThread, inWorker, thread } from './thread.ts';

/** How long `process.exit()` and an uncaught error wait for kernels that may print. A normal end waits for all of them. */
const abruptExitMs = 500;

/** Sees to this thread's end. */
export function watchExit(): void {
  if (thread.watchesExit) return;
  thread.watchesExit = true;
  process.on('exit', onExit);
  process.on('beforeExit', () => {
    if (!inWorker) flushPrintfAtExit(Number.POSITIVE_INFINITY);
    // Goes to the back of the line, so that the program's own handlers can still pop and dispose.
    process.off('exit', onExit).on('exit', onExit);
  });
}

function onExit(): void {
  warnDirectly();
  dropEnded();
  const forgotten = thread.pushes.filter(({ isPermanent }) => !isPermanent).map(({ context }) => context.describe());
  if (forgotten.length > 0) {
    warn(
      'CU_STACK_NOT_EMPTY',
      `At the end of ${describeThread()}, its stack still had ${forgotten.join(' and ')}.`,
      'Match each push() with a pop(), or use context.activate(fn) or context.run(fn).',
    );
  }

  // When the process ends the driver frees everything, and sooner than we could.
  if (inWorker) cleanUpAfterWorker();
  else flushPrintfAtExit(abruptExitMs);
  warnOfUnreadFailures();
}

function cleanUpAfterWorker(): void {
  try {
    cleanUp(giveEverythingBack());
  } catch (error) {
    warn('CU_RECLAIM_FAILED', `Cleaning up after ${describeThread()} failed.`, (error as Error).message);
    process.exitCode ||= 1;
  }
}

function* giveEverythingBack(): Generator<() => void> {
  for (const entry of thread.pushes.toReversed()) yield () => takeOff(entry);
  for (const share of [...thread.shares].reverse()) yield () => share.giveUp();
  for (const context of [...thread.contexts]) while (context.leaseCount > 0) yield () => endLease(context);
  // Retiring asks about markers, in any context, so all of it comes before their events go.
  for (const context of thread.contexts) {
    const slabs = [...context.fixtures].filter(({ kind }) => kind === 'stagingMemory');
    for (const row of slabs) yield () => context.within(() => releaseOrRetire(context, row));
  }
  for (const context of thread.contexts) yield () => context.dropFixtures();
  // What it has freed is in pools that live on, and it will not be there to trim them.
  if (isReleaseDue()) for (const { ledger } of thread.contexts) yield () => ringBell(ledger);
}

// What happens as a thread ends.

import { isMainThread } from 'node:worker_threads';
import { cleanUp, describeThread, singleton, warn, warnAndFail, warnDirectly } from '@cu/base';
import { thread } from '../ownership/thread.ts';
import { type ContextState, knownContexts } from './context-state.ts';
import { isReleaseDue } from './idle.ts';
import { wakeThreads } from './memory-requests.ts';
import { flushPrintfAtExit } from './printf.ts';
import { stack } from './stack.ts';

/** How long `process.exit()` and an uncaught error wait for kernels that may print. A normal end waits for all of them. */
const abruptExitMs = 500;

const exit = singleton('exit', () => ({ isWatched: false, reporters: new Set<() => void>() }));

/** Has this thread clean up when it ends. `report` is then called last of all. */
export function watchExit(report?: () => void): void {
  if (report) exit.reporters.add(report);
  if (exit.isWatched) return;
  exit.isWatched = true;
  process.on('exit', onExit);
  process.on('beforeExit', () => {
    if (isMainThread) flushPrintfAtExit(Number.POSITIVE_INFINITY);
    // It becomes the last listener, so that the program's own can still pop and dispose.
    process.off('exit', onExit).on('exit', onExit);
  });
}

function onExit(): void {
  warnDirectly();
  stack.dropEnded();
  const forgotten = stack.pushes.filter(({ isPermanent }) => !isPermanent).map(({ context }) => context.describe());
  if (forgotten.length > 0) {
    warn(
      'CU_STACK_NOT_EMPTY',
      `At the end of ${describeThread()}, its stack still had ${forgotten.join(' and ')}.`,
      'Match each push() with a pop(), or use context.activate(fn) or context.run(fn).',
    );
  }

  // When the process ends the driver frees everything, and sooner than we could.
  if (isMainThread) flushPrintfAtExit(abruptExitMs);
  else cleanUpAfterWorker();
  for (const report of exit.reporters) report();
}

function cleanUpAfterWorker(): void {
  try {
    cleanUp(giveEverythingBack());
  } catch (error) {
    warnAndFail('CU_RECLAIM_FAILED', `Cleaning up after ${describeThread()} failed.`, error);
  }
}

function* giveEverythingBack(): Generator<() => void> {
  for (const push of stack.pushes.toReversed()) yield () => stack.takeOff(push);
  for (const share of [...thread.shares].reverse()) yield () => share.giveUp();
  for (const context of [...knownContexts]) {
    yield () => {
      while (context.release());
    };
  }
  // Deferring a release queries streams, so it is done in every context before any internal stream or event is destroyed.
  for (const context of knownContexts) {
    const slow = [...context.internalEntries.keys()].filter(({ kind }) => kind.isDestroyedWhenIdle);
    for (const entry of slow) yield () => context.enterAndDisown(entry);
  }
  for (const context of knownContexts) {
    yield () => context.askParts('onThreadExit');
    yield () => leave(context);
  }
  // What it has freed is in pools that live on, and it will not be there to trim them.
  if (isReleaseDue()) for (const { ledger } of knownContexts) yield () => wakeThreads(ledger);
}

function leave(context: ContextState): void {
  context.within(() => {
    for (const entry of context.internalEntries.keys()) context.disown(entry);
  });
  context.holdLog?.close();
  context.disown(context.presence);
}

import { isPromise } from 'node:util/types';
import { checkSynchronous, cleanUp, cudaError } from '@cu/base';
import type { ContextState } from '../context/context-state.ts';
import { holdKey } from '../ownership/holder.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { notCapturable } from '../stream/capture.ts';
import { current } from '../stream/current.ts';
import { runIn } from '../stream/run.ts';
import { borrowStream, type Stream } from '../stream/stream.ts';
import { GraphCapture } from './capture.ts';
import type { GraphResources } from './graph-resources.ts';

/** What a capture leaves: the driver's graph, and what its work uses. */
export interface Recording {
  readonly entry: LedgerEntry;
  readonly resources: GraphResources;
}

const awaitRemedy = 'Await what it needs before the capture, and its results after graph.launch().';

/** Records the work that `fn` gives. If it throws, nothing is left of the capture. */
export function record<T>(call: string, context: ContextState, fn: (stream: Stream) => T): [Recording, T] {
  checkSynchronous(call, fn, awaitRemedy);
  if (current.capture) {
    throw notCapturable(call, 'captures do not nest', 'Call its function directly, to record that work here too.');
  }
  // The outer run holds the context until the capture has ended.
  return runIn(call, context, undefined, () => {
    const capture = new GraphCapture(context);
    const stream = borrowStream(capture.originEntry, capture.origin);
    try {
      const result = runIn(call, context, capture.origin, () => fn(stream));
      if (isPromise(result)) throw refusePromise(call, result);
      capture.memory.checkSurvivors();
      return [{ entry: capture.end(), resources: capture.resources }, result];
    } catch (error) {
      abandon(capture);
      throw error;
    } finally {
      stream[holdKey].ended = 'disposed';
    }
  });
}

/** Gives up a recording. Launches of it that are in flight go on. */
export function discard(context: ContextState, { entry, resources }: Recording): void {
  cleanUp([() => context.enterAndDisown(entry), () => resources.release()]);
}

function refusePromise(call: string, promise: Promise<unknown>): Error {
  // It has probably been rejected for waiting inside the capture, which this error says too.
  promise.catch(() => {});
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} needs a synchronous function, and was given one that returned a promise.`,
    awaitRemedy,
    'If it only ends with a recorded write() or data(), do not return that.',
  );
}

function abandon(capture: GraphCapture): void {
  const { context, resources } = capture;
  try {
    if (current.capture === capture) discard(context, { entry: capture.end(), resources });
  } catch {
    // An invalidated capture fails to end too, and the error that invalidated it is the one to report.
  }
  resources.release();
}

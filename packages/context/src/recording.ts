import { isAsyncFunction, isGeneratorFunction, isPromise } from 'node:util/types';
import { cleanUp, cudaError, invalid } from '@cu/base';
import { Capture } from './capture.ts';
import type { ContextState } from './context-state.ts';
import { holdKey } from './holder.ts';
import type { Holdings } from './holdings.ts';
import { notCapturable } from './lane.ts';
import type { Row } from './row.ts';
import { runIn } from './run.ts';
import { borrowStream, type Stream } from './stream.ts';
import { thread } from './thread.ts';

/** What a capture leaves: the driver's graph, and what its work uses. */
export interface Recording {
  readonly row: Row;
  readonly holdings: Holdings;
}

const awaitRemedy = 'Await what it needs before the capture, and its results after graph.launch().';

/** Records the work that `fn` gives. If it throws, nothing is left of the capture. */
export function record<T>(call: string, context: ContextState, fn: (stream: Stream) => T): [Recording, T] {
  if (typeof fn !== 'function') throw invalid(call, 'a function', fn);
  if (isAsyncFunction(fn) || isGeneratorFunction(fn)) throw invalid(call, 'a synchronous function', fn, awaitRemedy);
  if (thread.capture) {
    throw notCapturable(call, 'captures do not nest', 'Call its function directly, to record that work here too.');
  }
  // The outer run holds the context until the capture has ended.
  return runIn(call, context, undefined, () => {
    const capture = new Capture(context);
    const stream = borrowStream(capture.originRow, capture.origin);
    try {
      const result = runIn(call, context, capture.origin, () => fn(stream));
      if (isPromise(result)) throw refusePromise(call, result);
      capture.memory.checkSurvivors();
      return [{ row: capture.end(), holdings: capture.holdings }, result];
    } catch (error) {
      abandon(capture);
      throw error;
    } finally {
      stream[holdKey].ended = 'disposed';
    }
  });
}

/** Gives up a recording. Launches of it that are in flight go on. */
export function discard(context: ContextState, { row, holdings }: Recording): void {
  cleanUp([() => context.within(() => context.disown(row)), () => holdings.release()]);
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

function abandon(capture: Capture): void {
  const { context, holdings } = capture;
  try {
    if (thread.capture === capture) discard(context, { row: capture.end(), holdings });
  } catch {
    // A capture that has been spoilt fails to end too, and the error that spoilt it is the one to tell.
  }
  holdings.release();
}

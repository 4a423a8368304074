import { invalid } from './invalid.ts';
import type { Marker } from './marker.ts';
import { poll } from './poller.ts';
import { tidy } from './retirement.ts';

/** Throws unless `signal` is absent or is a signal that has not been aborted. */
export function checkSignal(call: string, signal: AbortSignal | undefined): void {
  if (signal === undefined) return;
  if (typeof signal?.throwIfAborted !== 'function') throw invalid(call, 'an AbortSignal for "signal"', signal);
  signal.throwIfAborted();
}

/** Resolves when a stream has got as far as `marker`. */
export function reach(marker: Marker, signal?: AbortSignal, expectedMs?: number): Promise<void> {
  const { timeline } = marker;
  // Recorded now, or work that other threads give the stream meanwhile would be waited for too.
  if (!marker.isReached && !timeline.isPrivate) marker.recordedEvent();
  const isDone = (): boolean => {
    if (!marker.query()) return false;
    if (timeline.context.hasRetired) tidy(timeline.context);
    return true;
  };
  return poll(timeline, isDone, signal, expectedMs);
}

/** Settles as `work` does, unless `signal` aborts first. The work goes on either way. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

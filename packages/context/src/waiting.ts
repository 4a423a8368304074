import { unlessAborted } from '@cu/base';
import { checkCanWait } from './lane.ts';
import type { Marker } from './marker.ts';
import { poll } from './poller.ts';
import { tidy } from './retirement.ts';
import type { UnfinishedCopy } from './timeline.ts';

/** Resolves when a stream has got as far as `marker`. */
export function reach(marker: Marker, signal?: AbortSignal, expectedMs?: number): Promise<void> {
  const { timeline } = marker;
  checkCanWait('This call', timeline);
  // Recorded now, or work that other threads give the stream meanwhile would be waited for too.
  if (!marker.isReached && !timeline.isPrivate) marker.recordedEvent();
  const isDone = (): boolean => {
    if (!marker.query()) return false;
    if (timeline.context.hasRetired) tidy(timeline.context);
    return true;
  };
  return poll(timeline.context, timeline, isDone, signal, expectedMs);
}

/** Resolves when the streams have got to `markers`, and `copies` have ended. */
export async function reachAll(
  markers: readonly Marker[],
  copies: Iterable<UnfinishedCopy>,
  signal?: AbortSignal,
): Promise<void> {
  const waits = [...markers.map((marker) => reach(marker, signal)), ...[...copies].map(({ settled }) => settled)];
  await unlessAborted(Promise.all(waits), signal);
}

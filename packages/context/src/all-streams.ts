// Questions about all the work in a context. They go stream by stream, because cuCtxSynchronize would break a graph
// capture on any thread.

import type { StreamHandle } from '@cu/driver';
import type { ContextState } from './context-state.ts';
import type { Row } from './ledger.ts';
import type { Marker } from './marker.ts';
import { Timeline } from './timeline.ts';

/** Visits the context's streams, whichever threads made them, until `visit` returns false. */
function everyStream(context: ContextState, visit: (stream: StreamHandle | null) => boolean): boolean {
  const visitRow = (row: Row): boolean => {
    // Held meanwhile, or its thread could destroy it under the call.
    if (!row.acquire()) return true;
    try {
      return visit(row.handle as StreamHandle);
    } finally {
      context.disown(row);
    }
  };
  return context.within(() => visit(null) && context.rows('stream').every(visitRow));
}

/** Work that the context's streams do not show: that of disposed streams, and of other contexts on its memory. */
function hiddenWork(context: ContextState): Timeline[] {
  for (const visitor of context.visitors) if (visitor.isOver) context.visitors.delete(visitor);
  return [...context.visitors, ...[...context.markerEvents.users].filter(({ isOpen }) => !isOpen)];
}

/** Whether the context has no work left. */
export function isIdle(context: ContextState): boolean {
  const streamsAreIdle = everyStream(context, (stream) => context.cu.cuStreamQuery(stream));
  return streamsAreIdle && hiddenWork(context).every((timeline) => timeline.isIdle());
}

/** Blocks until the work that the context has been given is done. */
export function synchronizeAll(context: ContextState): void {
  everyStream(context, (stream) => {
    context.cu.cuStreamSynchronize(stream);
    return true;
  });
  for (const timeline of hiddenWork(context)) if (timeline.context.isLive) timeline.synchronize();
}

/** Points that, together, come after all the work that the context has been given. */
export function markAll(context: ContextState): Marker[] {
  const markers = hiddenWork(context).map((timeline) => timeline.mark());
  everyStream(context, (stream) => {
    const timeline = new Timeline(context, stream, { blocking: false });
    timeline.close();
    markers.push(timeline.mark());
    return true;
  });
  return markers;
}

// Questions about all the work in a context. They go stream by stream, because cuCtxSynchronize would break a graph
// capture on any thread. Work that has no stream of its own here is behind the context's drain.

import type { StreamHandle } from '@cu/driver';
import type { ContextState } from './context-state.ts';
import type { Marker } from './marker.ts';
import type { Row } from './row.ts';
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
  return context.within(() => visit(null) && context.rows('stream', 'wrappedStream').every(visitRow));
}

/** Whether the context has no work left. */
export function isIdle(context: ContextState): boolean {
  return everyStream(context, (stream) => context.cu.cuStreamQuery(stream));
}

/** Blocks until the work that the context has been given is done. */
export function synchronizeAll(context: ContextState): void {
  everyStream(context, (stream) => {
    context.cu.cuStreamSynchronize(stream);
    return true;
  });
}

/** Points that, together, come after all the work that the context has been given. */
export function markAll(context: ContextState): Marker[] {
  const markers = [context.defaultTimeline.mark()];
  everyStream(context, (stream) => {
    if (stream === null || context.cu.cuStreamQuery(stream)) return true;
    const timeline = new Timeline(context, stream, { blocking: false });
    markers.push(timeline.mark());
    timeline.beforeWork();
    return true;
  });
  return markers;
}

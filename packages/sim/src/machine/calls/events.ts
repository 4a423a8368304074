import { EventFlag } from '@cu/driver';
import { refuse } from '../common/refusal.ts';
import { captureOf } from '../graphs/capture.ts';
import type { Operation } from '../scheduling/operation.ts';
import { requireReal } from '../state/capture-rules.ts';
import type { Event } from '../state/state.ts';
import type { Handlers } from './handlers.ts';
import { query, synchronize } from './streams.ts';

const { BLOCKING_SYNC, DISABLE_TIMING, INTERPROCESS } = EventFlag;

function timedMark(event: Event, role: string): Operation {
  // Unlike a query, this leaves the capture valid.
  if (event.captured?.capture.isOver === false) refuse('CAPTURED_EVENT', `That is the ${role} event.`);
  const { timed, mark } = requireReal(event);
  if (!timed) refuse('INVALID_HANDLE', `The ${role} event was made with DISABLE_TIMING.`);
  return mark ?? refuse('INVALID_HANDLE', `The ${role} event has never been recorded.`);
}

/** Events. One that was never recorded counts as done. */
export const eventCalls = {
  cuEventCreate(call, flags) {
    const context = call.current();
    const timed = !(flags & DISABLE_TIMING);
    if (flags > (BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS)) refuse('INVALID_VALUE', 'There is no such flag.');
    const isInterprocess = (flags & INTERPROCESS) !== 0;
    if (isInterprocess && timed) refuse('INVALID_VALUE', 'INTERPROCESS needs DISABLE_TIMING.');
    const { events } = call.state;
    const event = events.add((handle) => ({ handle, context, timed, isInterprocess }));
    context.own(event, () => {
      event.destroyed = true;
      events.recycle(event.handle);
    });
    return event.handle;
  },

  cuEventDestroy(call, handle) {
    const event = call.event(handle);
    event.context.end(event, call.caller.name);
  },

  cuEventRecord(call, handle, streamHandle) {
    const stream = call.streamForWork(streamHandle);
    const event = call.event(handle);
    if (event.context !== stream.context) {
      refuse('INVALID_HANDLE', `The event belongs to ${event.context}, and the stream to ${stream.context}.`);
    }
    event.captured = captureOf(stream)?.mark(stream);
    event.mark = event.captured ? undefined : call.enqueue(stream);
  },

  cuEventQuery(call, handle) {
    const { mark } = requireReal(call.event(handle));
    return !mark || query(call, mark, mark);
  },

  cuEventSynchronize: (call, handle) => synchronize(call, requireReal(call.event(handle)).mark),

  *cuEventElapsedTime(call, startHandle, endHandle) {
    const [start, end] = [call.event(startHandle), call.event(endHandle)];
    if (start.context !== end.context) {
      refuse('INVALID_HANDLE', `The start belongs to ${start.context}, and the end to ${end.context}.`);
    }
    const [from, to] = [timedMark(start, 'start'), timedMark(end, 'end')];
    // Asking counts as a query, or a program that polls by this call would never end.
    if (!(yield* query(call, to, to)) || !(yield* query(call, from, from))) refuse('NOT_READY');
    return Math.fround((to.timeNs - from.timeNs) / 1e6);
  },
} satisfies Partial<Handlers>;

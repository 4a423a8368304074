import { StreamFlag } from '@cu/driver';
import { Refusal, refuse } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import { perThreadStream, Stream } from '../contexts/context.ts';
import { captureOf } from '../graphs/capture.ts';
import { slackPoolsOf } from '../memory/pool.ts';
import type { Operation, Queue } from '../scheduling/operation.ts';
import type { Call } from '../state/call.ts';
import { waitInCapture } from './captures.ts';
import type { Handlers } from './handlers.ts';

const waitExternal = 1;
const [leastPriority, greatestPriority] = [0, -5];

/** Waits for a stream, an event or a context. That is also when pools give back what is over their threshold. */
export function* synchronize(call: Call, work: Operation | undefined): Steps<void> {
  yield* call.wait(work, { detours: true });
  for (const device of call.state.devices) {
    for (const pool of slackPoolsOf(device)) pool.trimTo(pool.releaseThreshold);
  }
}

/** Whether `work` is done. `asked` counts the queries. */
export function* query(call: Call, work: Operation, asked: Operation | Queue): Steps<boolean> {
  if (!call.state.scheduler.query(work, asked)) return false;
  yield* call.observe(work);
  call.requireHealth();
  return true;
}

function create(call: Call, flags: number, asked: number): number {
  if (flags > StreamFlag.NON_BLOCKING) refuse('INVALID_VALUE', 'The flags must be DEFAULT or NON_BLOCKING.');
  const context = call.current();
  const { streams } = call.state;
  const priority = Math.min(leastPriority, Math.max(greatestPriority, asked));
  const stream = streams.add((handle) => new Stream(handle, context, flags === StreamFlag.DEFAULT, priority));
  context.own(stream, () => {
    stream.destroyed = true;
    streams.recycle(stream.handle);
  });
  return stream.handle;
}

/** Streams. */
export const streamCalls = {
  cuStreamCreate: (call, flags) => create(call, flags, leastPriority),
  cuStreamCreateWithPriority: create,
  cuStreamGetPriority: (call, handle) => call.streamForWork(handle).priority,

  cuCtxGetStreamPriorityRange(call) {
    call.current();
    return [leastPriority, greatestPriority];
  },

  cuStreamDestroy(call, handle) {
    if (handle <= perThreadStream) {
      if (handle !== 0) call.current();
      refuse('INVALID_HANDLE', 'A default stream cannot be destroyed.');
    }
    const owner = call.state.streams.get(handle)?.context;
    if (owner?.destroyedBy) refuse('INVALID_CONTEXT', `The stream ended with ${owner}.`);
    const stream = call.stream(handle);
    const capture = captureOf(stream);
    if (capture?.origin === stream) stream.context.end(capture, call.caller.name);
    stream.context.end(stream, call.caller.name);
  },

  cuStreamGetCtx: (call, handle) => call.streamForWork(handle).context.handle,
  cuStreamGetFlags: (call, handle) =>
    call.uncapturedStream(handle).blocking ? StreamFlag.DEFAULT : StreamFlag.NON_BLOCKING,

  cuStreamQuery(call, handle) {
    const stream = call.uncapturedStream(handle);
    const work = stream.context.workOf(stream);
    return !work || query(call, work, work.queue);
  },

  cuStreamSynchronize(call, handle) {
    const stream = call.uncapturedStream(handle);
    return synchronize(call, stream.context.workOf(stream));
  },

  cuStreamWaitEvent(call, handle, eventHandle, flags) {
    const stream = call.streamForWork(handle);
    if (flags > waitExternal) refuse('INVALID_VALUE', 'The flags must be 0.');
    const event = call.event(eventHandle);
    const { mark, context, isInterprocess } = event;
    if (flags === waitExternal && captureOf(stream)) {
      throw new Refusal(
        'CU_SIM_UNSUPPORTED',
        'Nodes that wait for an event are not simulated. Wait before the launch.',
      );
    }
    if (flags === waitExternal) refuse('ILLEGAL_STATE', 'CU_EVENT_WAIT_EXTERNAL is only for a stream under capture.');
    if (isInterprocess && context !== stream.context && call.state.settings.checks) {
      throw new Refusal(
        'CU_SIM_WRONG_CONTEXT',
        `The event is an INTERPROCESS one of ${context}, and the stream is in ${stream.context}.\n` +
          'That crashes the driver. Record an ordinary event beside it, and wait for that.',
      );
    }
    if (captureOf(stream) || event.captured) return waitInCapture(stream, event);
    if (!mark) return;
    const wait = call.enqueue(stream, undefined, [mark]);
    call.state.backlog.trace?.link(wait, mark);
  },
} satisfies Partial<Handlers>;

// What a capture forbids. Each of these refusals also invalidates the captures that it is about.

import { CaptureMode } from '@cu/driver';
import type { FunctionName } from '@cu/driver/internal';
import { refuse } from '../common/refusal.ts';
import type { Context, Stream } from '../contexts/context.ts';
import { type Capture, captureOf, refuseAndInvalidate } from '../graphs/capture.ts';
import type { Call } from './call.ts';
import type { Event } from './state.ts';

/** The calls that the driver counts as "potentially unsafe". So are allocations and frees on a stream that is not captured. */
export const unsafeCalls: ReadonlySet<string> = new Set<FunctionName>([
  'cuArray3DCreate',
  'cuArrayDestroy',
  'cuCtxSetCacheConfig',
  'cuCtxSetLimit',
  'cuEventQuery',
  'cuEventSynchronize',
  'cuGraphExecDestroy',
  'cuGraphInstantiateWithFlags',
  'cuMemAlloc',
  'cuMemAllocManaged',
  'cuMemAllocPitch',
  'cuMemFree',
  'cuMemHostRegister',
  'cuMemHostUnregister',
  'cuMemPoolCreate',
  'cuMemPoolDestroy',
  'cuMemPoolGetAttribute',
  'cuMemPoolSetAccess',
  'cuMemPoolSetAttribute',
  'cuMemPoolTrimTo',
  'cuModuleUnload',
  'cuProfilerStart',
  'cuProfilerStop',
  'cuStreamQuery',
  'cuStreamSynchronize',
]);

/** Refuses an unsafe call, unless the modes of the thread and of the captures allow it. */
export function requireUnsafeAllowed({ state, caller }: Call): void {
  const { captureMode = CaptureMode.GLOBAL } = caller;
  if (state.captures.size === 0 || captureMode === CaptureMode.RELAXED) return;
  const forbids = (capture: Capture): boolean =>
    capture.caller === caller
      ? capture.mode !== CaptureMode.RELAXED
      : capture.mode === CaptureMode.GLOBAL && captureMode === CaptureMode.GLOBAL;
  const captures = [...state.captures].filter(forbids);
  if (captures.length === 0) return;
  refuseAndInvalidate(
    'STREAM_CAPTURE_UNSUPPORTED',
    `The mode of ${captures[0]} forbids it; RELAXED would not.`,
    captures,
  );
}

/** The captures that keep the NULL stream of `context` from being used. */
export function blockingCaptures({ state }: Call, context: Context): Capture[] {
  return [...state.captures].filter(({ streams }) => streams.some((each) => each.blocking && each.context === context));
}

/** Refuses unless `stream` does real work, and waits for no stream that does not. */
export function requireUncaptured(call: Call, stream: Stream): void {
  if (call.state.captures.size === 0) return;
  const { context } = stream;
  const capture = captureOf(stream);
  if (capture) refuseAndInvalidate('STREAM_CAPTURE_UNSUPPORTED', `The stream is part of ${capture}.`, [capture]);
  const captures = stream === context.nullStream ? blockingCaptures(call, context) : [];
  if (captures.length > 0) refuseAndInvalidate('STREAM_CAPTURE_IMPLICIT', `That is ${captures[0]}.`, captures);
}

/** Refuses if any stream of `context` is being captured. */
export function requireNoCaptureIn({ state }: Call, context: Context): void {
  const captures = [...state.captures].filter(({ streams }) => streams.some((each) => each.context === context));
  if (captures.length > 0)
    refuseAndInvalidate('STREAM_CAPTURE_UNSUPPORTED', `It would wait for ${captures[0]}.`, captures);
}

/** Refuses if the event's latest record was captured. */
export function requireReal(event: Event): Event {
  const capture = event.captured?.capture;
  if (!capture) return event;
  if (capture.isOver || capture.invalidatedBy) refuseStale(capture);
  refuseAndInvalidate('CAPTURED_EVENT', `That is ${capture}.`, [capture]);
}

/** Refuses an event of a capture that can take no more work. */
export function refuseStale(capture: Capture): never {
  refuse('INVALID_VALUE', `The event was last recorded in ${capture}. Record it again.`);
}

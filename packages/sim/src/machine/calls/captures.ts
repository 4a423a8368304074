import { CaptureMode, CaptureStatus } from '@cu/driver';
import { refuse } from '../common/refusal.ts';
import type { Stream } from '../contexts/context.ts';
import { Capture, captureOf, invalidating, refuseAndInvalidate } from '../graphs/capture.ts';
import { blockingCaptures, refuseStale, requireUncaptured } from '../state/capture-rules.ts';
import type { Event } from '../state/state.ts';
import type { Handlers } from './handlers.ts';

/** A wait of which the stream, the event or both are part of a capture: a fork or a join. */
export function waitInCapture(stream: Stream, event: Event): void {
  const [own, { captured, mark }] = [captureOf(stream), event];
  if (!captured) {
    if (own && mark) refuseAndInvalidate('STREAM_CAPTURE_ISOLATION', `The event was recorded outside ${own}.`, [own]);
    return;
  }
  const { capture, nodes } = captured;
  if (capture.isOver || capture.invalidatedBy) invalidating(own, () => refuseStale(capture));
  if (own && own !== capture)
    refuseAndInvalidate('STREAM_CAPTURE_MERGE', `They are ${own} and ${capture}.`, [own, capture]);
  if (stream === stream.context.nullStream) {
    refuseAndInvalidate('STREAM_CAPTURE_IMPLICIT', `The NULL stream cannot join ${capture}.`, [capture]);
  }
  capture.join(stream, nodes);
}

/** Beginning and ending captures. */
export const captureCalls = {
  cuStreamBeginCapture(call, handle, mode) {
    const stream = call.stream(handle);
    if (mode < CaptureMode.GLOBAL || mode > CaptureMode.RELAXED) refuse('INVALID_VALUE', 'There is no such mode.');
    const { context } = stream;
    if (stream === context.nullStream) refuse('STREAM_CAPTURE_UNSUPPORTED', 'The NULL stream cannot be captured.');
    if (captureOf(stream)) refuse('ILLEGAL_STATE', `The stream is already part of ${captureOf(stream)}.`);
    const capture = new Capture(stream, mode, call.caller);
    call.state.captures.add(capture);
    context.own(capture, (by) => {
      call.state.captures.delete(capture);
      capture.end(by);
    });
  },

  cuStreamEndCapture(call, handle) {
    const stream = call.stream(handle);
    if (!captureOf(stream)) requireUncaptured(call, stream);
    const capture = captureOf(stream) ?? refuse('ILLEGAL_STATE', 'The stream is not being captured.');
    if (capture.origin !== stream) refuseAndInvalidate('STREAM_CAPTURE_UNMATCHED', `That is ${capture}.`, [capture]);
    try {
      if (capture.mode !== CaptureMode.RELAXED && capture.caller !== call.caller) {
        refuse('STREAM_CAPTURE_WRONG_THREAD', `That is ${capture}.`);
      }
      capture.requireValid();
      const stray = capture.unjoined()?.work;
      if (stray) refuse('STREAM_CAPTURE_UNJOINED', `That is the ${stray.kind} that was captured on ${stray.by}.`);
      return call.state.graphs.register(capture.takeGraph());
    } finally {
      stream.context.end(capture, call.caller.name);
    }
  },

  cuStreamIsCapturing(call, handle) {
    const stream = call.stream(handle);
    const { context } = stream;
    const capture = captureOf(stream);
    if (capture) return capture.invalidatedBy ? CaptureStatus.INVALIDATED : CaptureStatus.ACTIVE;
    const [blocking] = stream === context.nullStream ? blockingCaptures(call, context) : [];
    return blocking ? refuse('STREAM_CAPTURE_IMPLICIT', `That is ${blocking}.`) : CaptureStatus.NONE;
  },

  cuThreadExchangeStreamCaptureMode(call, mode) {
    call.requireInit();
    const { captureMode = CaptureMode.GLOBAL } = call.caller;
    call.caller.captureMode = mode;
    return captureMode;
  },
} satisfies Partial<Handlers>;

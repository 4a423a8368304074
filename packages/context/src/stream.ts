import { checkFlag, checkOptions, checkSignal, cleanUp, cudaError, invalid } from '@cu/base';
import { StreamFlag, type StreamHandle } from '@cu/driver';
import type { Capture } from './capture.ts';
import { checkUnspoilt } from './communicators.ts';
import type { CudaEvent } from './event.ts';
import { type Origin, renewHold, shareOf, shareOfArgument } from './holder.ts';
import { checkCanWait, checkNotCapturing } from './lane.ts';
import type { Marker } from './marker.ts';
import { withReclaim } from './out-of-memory.ts';
import { Owned } from './owned.ts';
import { type ContextOptions, checkSameBackend, chosenContext, inEffect, wrongStream } from './placement.ts';
import type { WaitOptions } from './poller.ts';
import { flushPrintf } from './printf.ts';
import { tidy } from './retirement.ts';
import type { Row } from './row.ts';
import { runIn } from './run.ts';
import { checkPriority } from './settings.ts';
import { Resource } from './share.ts';
import { Timeline } from './timeline.ts';
import { redeem, type Token } from './token.ts';
import { reach, reachAll } from './waiting.ts';

/** A holder's share of a stream. */
class StreamShare extends Resource {
  readonly timeline: Timeline;

  constructor(row: Row, timeline: Timeline) {
    super(row, timeline.context);
    this.timeline = timeline;
    timeline.share = this;
  }

  describe(): string {
    return 'The stream';
  }

  override handOver(): void {
    this.timeline.flush();
    this.timeline.beforeWork();
  }

  protected override release(): void {
    cleanUp([() => this.timeline.close(), () => super.release()]);
  }
}

/** How to make a stream. */
export interface NewStreamOptions extends ContextOptions {
  /** Whether its work runs regardless of the default stream's. By default each waits for the other, as in CUDA. */
  readonly nonBlocking?: boolean;
  /** Whose waiting blocks the device starts first. As in CUDA, 0 is the default and lower numbers are more urgent. */
  readonly priority?: number;
}

function create(options: NewStreamOptions | undefined): StreamShare {
  const call = 'new Stream';
  checkOptions(call, options, ['context', 'nonBlocking', 'priority']);
  const { nonBlocking = false, priority = 0 } = options ?? {};
  checkFlag(call, 'nonBlocking', nonBlocking);
  checkPriority(call, priority);
  const context = chosenContext(call, options);
  const { row, timeline } = withReclaim(context, () =>
    context.within(() => Timeline.create(context, { blocking: !nonBlocking, priority })),
  );
  return new StreamShare(row, timeline);
}

/** The greatest of the handles that stand for default streams: NULL, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`. */
const lastDefaultHandle = 2;

function wrap(given: number | bigint, options: ContextOptions | undefined): StreamShare {
  const call = 'Stream.wrap';
  checkOptions(call, options, ['context']);
  const handle = (typeof given === 'bigint' ? Number(given) : given) as StreamHandle;
  if (!Number.isSafeInteger(handle) || handle <= lastDefaultHandle) {
    throw invalid(call, 'the handle of a stream that was created', given, 'For the default stream, give no stream.');
  }
  const context = chosenContext(call, options);
  return context.within((cu) => {
    if (cu.cuStreamGetCtx(handle) !== context.handle) {
      throw cudaError(
        'CU_WRONG_CONTEXT',
        `${call} was given a stream that does not belong to ${context.describe()}.`,
        "Give its owner's context, as { context: Context.attach() }.",
      );
    }
    const blocking = (cu.cuStreamGetFlags(handle) & StreamFlag.NON_BLOCKING) === 0;
    return new StreamShare(context.own('wrappedStream', handle), new Timeline(context, handle, { blocking }));
  });
}

/** A sequence of GPU work. Disposing of it does not stop the work that it has been given. */
export class Stream extends Owned<StreamShare> {
  constructor(options?: NewStreamOptions);
  /** @internal */
  constructor(options: undefined, share: StreamShare, origin: Origin);
  constructor(options?: NewStreamOptions, share?: StreamShare, origin: Origin = 'made') {
    super(
      'Stream',
      share instanceof StreamShare ? share : create(options),
      share instanceof StreamShare ? origin : 'made',
    );
  }

  /** Stands for a `CUstream` or `cudaStream_t` of foreign code, which must not destroy it until this is disposed. */
  static wrap(handle: number | bigint, options?: ContextOptions): Stream {
    return new Stream(undefined, wrap(handle, options), 'made');
  }

  /** Becomes one more holder of the stream of a token from `share()` or `transfer()`, and of its context. */
  static adopt(token: Token<Stream>): Stream {
    const { row, context, details } = redeem<{ blocking: boolean }>('Stream', token);
    return new Stream(
      undefined,
      new StreamShare(row, new Timeline(context, row.handle as StreamHandle, details)),
      'adopted',
    );
  }

  /** The `CUstream`, for native libraries. While it is part of a capture, that of the private stream that records for it. */
  get handle(): StreamHandle {
    return inEffect(shareOf(this).timeline).handle as StreamHandle;
  }

  /** The priority that it was made with, clamped to `context.streamPriorities`. */
  get priority(): number {
    const { context, timeline } = shareOf(this);
    // Asking the driver about a capture's own stream can spoil the capture.
    if (timeline.capture) return 0;
    return context.whileOpen((cu) => cu.cuStreamGetPriority(timeline.handle));
  }

  /** Makes this the default stream, and its context current, for `fn` and all that it awaits. Returns what `fn` returns. */
  run<T>(fn: () => T): T {
    const { context, timeline } = shareOf(this);
    return runIn('stream.run', context, timeline, fn);
  }

  /** Resolves when the work that it has been given so far is done. The event loop goes on meanwhile. */
  done(options?: WaitOptions): Promise<void> {
    try {
      checkOptions('stream.done', options, ['signal']);
      const signal = options?.signal;
      checkSignal('stream.done', signal);
      const { timeline } = shareOf(this);
      checkCanWait('stream.done', inEffect(timeline));
      const copies = timeline.unfinishedCopies();
      return copies.length === 0 ? reach(timeline.mark(), signal) : reachAll([timeline.mark()], copies, signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Blocks until the work that it has been given is done. */
  synchronize(): void {
    const { context, timeline } = shareOf(this);
    checkCanWait('stream.synchronize', inEffect(timeline));
    for (const copy of timeline.unfinishedCopies()) copy.finish();
    timeline.synchronize();
    checkUnspoilt(context);
    if (context.hasRetired) tidy(context);
  }

  /** Whether the work that it has been given is done. */
  isDone(): boolean {
    const { timeline } = shareOf(this);
    checkCanWait('stream.isDone', inEffect(timeline));
    const isDone = timeline.unfinishedCopies().length === 0 && timeline.isIdle();
    checkUnspoilt(timeline.context);
    if (isDone) flushPrintf(timeline.context);
    return isDone;
  }

  /**
   * Makes its later work wait, on the device, for the point where `event` was last recorded. That may be in any context,
   * unless the event was made with `{ ipc: true }`. If that point is in a capture, the stream joins the capture.
   */
  waitFor(event: CudaEvent): void {
    const call = 'stream.waitFor';
    const { context, timeline } = shareOf(this);
    const other = shareOfArgument(call, event, 'CudaEvent');
    checkSameBackend(call, context, other.context);
    other.checkWaiter(call, context);
    const point = other.pointInCapture(call);
    if (point) {
      this.#waitInCapture(call, point);
      return;
    }
    checkNotCapturing(
      call,
      inEffect(timeline),
      'the event was not recorded in this capture',
      'Have the stream that launches the graph wait for it.',
    );
    other.context.whileOpen(() => timeline.enqueue((cu, stream) => cu.cuStreamWaitEvent(stream, other.handle, 0)));
  }

  /** @internal */
  protected override tokenDetails(): unknown {
    const { timeline } = shareOf(this);
    checkNotCapturing('stream.share', timeline, "the capture's own stream is private", 'Make another stream.');
    return { blocking: timeline.blocking };
  }

  #waitInCapture(call: string, point: Marker): void {
    const capture = point.timeline.capture as Capture;
    const timeline = inEffect(shareOf(this).timeline);
    if (!timeline.context.is(capture.context))
      throw wrongStream(call, timeline, 'the event is in a capture in', capture.context);
    if (timeline.capture) timeline.waitFor(point);
    // A kernel repeats its last launch if it is given a stream with the same hold.
    else capture.fork(timeline, point, () => renewHold(this));
  }
}

/** The object that stands for the stream of a capture, without holding it. */
export function borrowStream(row: Row, timeline: Timeline): Stream {
  return new Stream(undefined, new StreamShare(row, timeline), 'borrowed');
}

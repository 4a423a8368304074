import { checkFlag, checkInt32, checkOptions, cleanUp, cudaError, invalid, signalOf } from '@cu/base';
import { StreamFlag, type StreamHandle } from '@cu/driver';
import { wrappedStreamKind } from '../context/kinds.ts';
import { withReclaim } from '../context/out-of-memory.ts';
import { redeem } from '../context/redeem.ts';
import { Owned, Resource } from '../context/resource.ts';
import { type Origin, renewHold, shareOf, shareOfArgument } from '../ownership/holder.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { Token } from '../ownership/token.ts';
import type { Capture } from './capture.ts';
import { allDone, streamsOf } from './context-streams.ts';
import { type ContextOptions, current, wrongStream } from './current.ts';
import type { CudaEvent } from './event.ts';
import type { Marker } from './marker.ts';
import { afterQuery, type WaitOptions } from './poller.ts';
import { runIn } from './run.ts';
import type { StreamState } from './stream-state.ts';

/** A holder's share of a stream. */
class StreamShare extends Resource {
  readonly stream: StreamState;

  constructor(entry: LedgerEntry, stream: StreamState) {
    super(entry, stream.context);
    this.stream = stream;
    stream.share = this;
  }

  describe(): string {
    return 'The stream';
  }

  override handOver(): void {
    this.stream.flush();
    this.stream.beforeWork();
  }

  protected override free(): void {
    cleanUp([() => this.stream.close(), () => super.free()]);
  }
}

/** How to make a stream. */
export interface NewStreamOptions extends ContextOptions {
  /** Whether its work runs regardless of the default stream's. By default each waits for the other, as in CUDA. */
  readonly nonBlocking?: boolean;
  /**
   * Whose waiting blocks the device starts first. As in CUDA, 0 is the default and lower numbers are more urgent.
   *
   * It is a hint, which the simulator ignores.
   */
  readonly priority?: number;
}

function create(options: NewStreamOptions | undefined): StreamShare {
  const call = 'new Stream';
  checkOptions(call, options, ['context', 'nonBlocking', 'priority']);
  const { nonBlocking = false, priority = 0 } = options ?? {};
  checkFlag(call, 'nonBlocking', nonBlocking);
  checkInt32(call, 'priority', priority);
  const context = current.chooseContext(call, options);
  const { entry, stream } = withReclaim(context, () =>
    context.within(() => streamsOf(context).create({ blocking: !nonBlocking, priority })),
  );
  return new StreamShare(entry, stream);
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
  const context = current.chooseContext(call, options);
  return context.within((cu) => {
    if (cu.cuStreamGetCtx(handle) !== context.handle) {
      throw cudaError(
        'CU_WRONG_CONTEXT',
        `${call} was given a stream that does not belong to ${context.describe()}.`,
        "Give its owner's context, as { context: Context.attach() }.",
      );
    }
    const blocking = (cu.cuStreamGetFlags(handle) & StreamFlag.NON_BLOCKING) === 0;
    return new StreamShare(context.own(wrappedStreamKind, handle), streamsOf(context).wrap(handle, { blocking }));
  });
}

/**
 * A sequence of GPU work. Disposing of it does not stop the work that it has been given.
 *
 * `new Stream()` is ordered with the default stream, and `{ nonBlocking: true }` opts out. `Stream.wrap(handle)` stands
 * for a stream of foreign code. Across streams:
 *
 * - A launch comes after its buffers' allocation, and after what `from`, `write`, `fill` and `copyTo` put in them.
 * - A copy, a fill and a free come after all the work that those bytes were given.
 * - Two launches are ordered as in CUDA, so they need `stream.waitFor(event)`.
 * - Operations on arrays order themselves, with each other and with launches.
 * - Work that reaches memory through `.pointer` is not seen.
 *
 * `await` never blocks the event loop. On a GPU it polls on every turn for 4 ms, and then with timers that pause for a
 * sixteenth of the time so far, up to 20 ms. A `signal` ends the wait and not the work: after one, leave a copy's host
 * memory alone until its stream is done. Waits do not use the global timers, so a test's fake timers do not hold them
 * up.
 *
 * What a kernel's `printf` writes has been printed by the time that a wait for the kernel ends. Once a module that
 * prints has been loaded, a normal end of the process waits for running kernels too; `process.exit()` waits for half a
 * second at most.
 *
 * These calls can block:
 *
 * | call | waits for | instead |
 * |---|---|---|
 * | `synchronize()`, `dataSync()`, `writeSync()` | The work | `await done()`, `data()`, `write()` |
 * | A module's first use in a context | Its compilation, and running kernels | `await module.load(context)` |
 * | `DeviceBuffer.from` of a large ordinary array | The copy; past 64 MiB in flight, its stream | `alloc` and `await write()` |
 * | Using a buffer, or recording an event, behind a large copy that was not awaited | The rest of that copy | Await the copy |
 * | `PinnedBuffer.alloc`, `PinnedBuffer.register` | Pinning; and the context, if 256 MiB of disposed pinned memory is waiting for it to be idle | Allocate once |
 * | Making a `CudaArray`, `Texture` or `Surface` | The context, if 256 disposed ones, or 256 MiB, are waiting for it to be idle | Make them once |
 * | Any call that finds the device full, `context.trim()` | Pending frees; the context, if a disposed `CudaArray` is waiting for it | |
 * | Sharing an array, or disposing of a shared one | A kernel that still has to check indices on the device for it | Await its stream first |
 * | Disposing of an IPC buffer, or of any on a device without pools | Its work | |
 * | `ManagedBuffer.alloc`, `setLimit`, `disablePeerAccess` | The driver, which may wait for running kernels | Do it at start-up |
 * | `Module.compileSync`, `Module.fromFile` of a `.cu` file, `kernel.callSync` | The compiler; the kernel | `await Module.compile()`, `kernel.call()` |
 * | Making a context, and ending one | The driver; its work | `await context.done()` first |
 */
export class Stream extends Owned<StreamShare> {
  constructor(options?: NewStreamOptions);
  /** @internal */
  constructor(options: undefined, share: StreamShare, origin: Origin);
  constructor(options?: NewStreamOptions, share?: StreamShare, origin: Origin = 'made') {
    const isGiven = share instanceof StreamShare;
    super('Stream', isGiven ? share : create(options), isGiven ? origin : 'made');
  }

  /**
   * Stands for a `CUstream` or `cudaStream_t` of foreign code, which must not destroy it until this is disposed.
   *
   * It refuses a stream of another context. It also refuses the handles of default streams, since work that is given no
   * stream is on the legacy default stream already. The driver may crash on an address that is not a stream.
   */
  static wrap(handle: number | bigint, options?: ContextOptions): Stream {
    return new Stream(undefined, wrap(handle, options), 'made');
  }

  /** Becomes one more holder of the stream of a token from `share()` or `transfer()`, and of its context. */
  static adopt(token: Token<Stream>): Stream {
    const { entry, context, details } = redeem<{ blocking: boolean }>('Stream', token);
    return new Stream(
      undefined,
      new StreamShare(entry, streamsOf(context).wrap(entry.handle as StreamHandle, details)),
      'adopted',
    );
  }

  /** The `CUstream`, for native libraries. While it is part of a capture, that of the private stream that records for it. */
  get handle(): StreamHandle {
    return current.inEffect(shareOf(this).stream).handle as StreamHandle;
  }

  /** The priority that it was made with, clamped to `context.streamPriorities`. */
  get priority(): number {
    const { context, stream } = shareOf(this);
    // Asking the driver about a capture's own stream can invalidate the capture.
    if (stream.isCapturing) return 0;
    return context.whileOpen((cu) => cu.cuStreamGetPriority(stream.handle));
  }

  /** Makes this the default stream, and its context current, for `fn` and all that it awaits. Returns what `fn` returns. */
  run<T>(fn: () => T): T {
    const { context, stream } = shareOf(this);
    return runIn('stream.run', context, stream, fn);
  }

  /** Resolves when the work that it has been given so far is done. The event loop goes on meanwhile. */
  done(options?: WaitOptions): Promise<void> {
    try {
      const signal = signalOf('stream.done', options);
      const { stream } = shareOf(this);
      current.inEffect(stream).checkCanWait('stream.done');
      const pending = stream.pendingWork();
      return pending.length === 0 ? stream.mark().done(signal) : allDone([stream.mark()], pending, signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Blocks until the work that it has been given is done. */
  synchronize(): void {
    const { context, stream } = shareOf(this);
    current.inEffect(stream).checkCanWait('stream.synchronize');
    for (const work of stream.pendingWork()) work.finish();
    stream.synchronize();
    context.checkNotAborted();
    if (context.deferred.areWaiting) context.deferred.releaseIfIdle();
  }

  /** Whether the work that it has been given is done. */
  isDone(): boolean {
    const { stream } = shareOf(this);
    current.inEffect(stream).checkCanWait('stream.isDone');
    return afterQuery(stream.context, stream.pendingWork().length === 0 && stream.isIdle());
  }

  /**
   * Makes its later work wait, on the device, for the point where `event` was last recorded. That may be in any context,
   * unless the event was made with `{ ipc: true }`. If that point is in a capture, the stream joins the capture.
   */
  waitFor(event: CudaEvent): void {
    const call = 'stream.waitFor';
    const { context, stream } = shareOf(this);
    const other = shareOfArgument(call, event, 'CudaEvent');
    context.checkSameBackend(call, other.context);
    other.checkWaiter(call, context);
    const point = other.pointInCapture(call);
    if (point) {
      this.#waitInCapture(call, point);
      return;
    }
    current
      .inEffect(stream)
      .checkNotCapturing(
        call,
        'the event was not recorded in this capture',
        'Have the stream that launches the graph wait for it.',
      );
    other.context.whileOpen(() => stream.enqueue((cu, handle) => cu.cuStreamWaitEvent(handle, other.handle, 0)));
  }

  /** @internal */
  protected override tokenDetails(): unknown {
    const { stream } = shareOf(this);
    stream.checkNotCapturing('stream.share', "the capture's own stream is private", 'Make another stream.');
    return { blocking: stream.blocking };
  }

  #waitInCapture(call: string, point: Marker): void {
    const capture = point.stream.capture as Capture;
    const stream = current.inEffect(shareOf(this).stream);
    if (!stream.context.is(capture.context))
      throw wrongStream(call, stream, 'the event is in a capture in', capture.context);
    if (stream.isCapturing) stream.waitFor(point);
    // A kernel repeats its last launch if it is given a stream with the same hold.
    else capture.fork(stream, point, () => renewHold(this));
  }
}

/** The object that stands for the stream of a capture, without holding it. */
export function borrowStream(entry: LedgerEntry, stream: StreamState): Stream {
  return new Stream(undefined, new StreamShare(entry, stream), 'borrowed');
}

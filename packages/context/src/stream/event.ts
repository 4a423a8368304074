import { cannot, checkFlag, checkOptions, cudaError, hasCode, invalid, signalOf } from '@cu/base';
import { type Backend, EventFlag, type EventHandle } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { eventKind } from '../context/kinds.ts';
import { withReclaim } from '../context/out-of-memory.ts';
import { redeem } from '../context/redeem.ts';
import { Owned, Resource } from '../context/resource.ts';
import { type Origin, shareOf, shareOfArgument } from '../ownership/holder.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { Token } from '../ownership/token.ts';
import { cannotWait } from './capture.ts';
import { type ContextOptions, current } from './current.ts';
import { deferredWork } from './deferred-work.ts';
import { type IpcHandle, ipcHandleOf, openIpcHandle, readIpcHandle } from './ipc-handle.ts';
import type { Marker } from './marker.ts';
import { afterQuery, poll, type WaitOptions } from './poller.ts';
import type { Stream } from './stream.ts';

/** A holder's share of an event. */
class EventShare extends Resource {
  declare readonly entry: LedgerEntry<'isIpc'>;
  /** Where it was last recorded, if that was in a capture. The driver's event knows nothing of that. */
  captured: Marker | undefined;

  get handle(): EventHandle {
    return this.entry.handle as EventHandle;
  }

  describe(): string {
    return 'The event';
  }

  /** Refuses a wait by a stream of `context` that would crash the driver. */
  checkWaiter(call: string, context: ContextState): void {
    if (!this.entry.get('isIpc') || context.is(this.context)) return;
    throw cudaError(
      'CU_WRONG_CONTEXT',
      `${call} cannot wait in ${context.describe()} for an event that ${this.context.describe()} made with { ipc: true }.`,
      'Record an ordinary event beside it, and wait for that.',
    );
  }

  /** Its point in the capture that is under way, if it has one. It throws if that is in one which has ended. */
  pointInCapture(call: string): Marker | undefined {
    const { captured } = this;
    if (!captured || captured.stream.capture === current.capture) return captured;
    // Another holder may have recorded it since.
    if (this.isShared) return undefined;
    throw cudaError(
      'CUDA_ERROR_CAPTURED_EVENT',
      `${call} cannot use an event that was last recorded in a capture, where it only ordered the branches.`,
      'To wait for a graph or to time it, record events around graph.launch().',
    );
  }

  /** Throws unless it stands for real work. */
  checkCanWait(call: string): this {
    if (this.pointInCapture(call)) throw cannotWait(call);
    return this;
  }

  query(): boolean {
    return this.context.within((cu) => cu.cuEventQuery(this.handle));
  }

  ask<T>(call: (cu: Backend, event: EventHandle) => T): T {
    return this.context.within((cu) => call(cu, this.handle));
  }
}

/** How to make an event. */
export interface NewEventOptions extends ContextOptions {
  /** Whether it notes the time, for `elapsedMs`. True by default; an event that only orders work is cheaper without. */
  readonly timing?: boolean;
  /** Whether other processes can open it. Such an event has no timing. */
  readonly ipc?: boolean;
}

function create(options: NewEventOptions | undefined): EventShare {
  const call = 'new CudaEvent';
  checkOptions(call, options, ['context', 'timing', 'ipc']);
  const { ipc = false, timing = !ipc } = options ?? {};
  checkFlag(call, 'ipc', ipc);
  if (ipc && timing) throw invalid(call, 'no timing for an event that other processes can open', options);
  checkFlag(call, 'timing', timing);
  const context = current.chooseContext(call, options);
  const flags = (timing ? EventFlag.DEFAULT : EventFlag.DISABLE_TIMING) | (ipc ? EventFlag.INTERPROCESS : 0);
  const make = (cu: Backend): LedgerEntry => context.own(eventKind, cu.cuEventCreate(flags), { isIpc: Number(ipc) });
  return new EventShare(
    withReclaim(context, () => context.within(make)),
    context,
  );
}

/** A point in a stream, to wait for or to time. One that has never been recorded counts as done. */
export class CudaEvent extends Owned<EventShare> {
  constructor(options?: NewEventOptions);
  /** @internal */
  constructor(options: undefined, share: EventShare, origin: Origin);
  constructor(options?: NewEventOptions, share?: EventShare, origin: Origin = 'made') {
    const isGiven = share instanceof EventShare;
    super('CudaEvent', isGiven ? share : create(options), isGiven ? origin : 'made');
  }

  /** Becomes one more holder of the event of a token from `share()` or `transfer()`, and of its context. */
  static adopt(token: Token<CudaEvent>): CudaEvent {
    const { entry, context } = redeem('CudaEvent', token);
    return new CudaEvent(undefined, new EventShare(entry, context), 'adopted');
  }

  /** Opens the event of another process, which must keep it until this one is disposed. */
  static openIpc(handle: IpcHandle<CudaEvent>, options?: ContextOptions): CudaEvent {
    const call = 'CudaEvent.openIpc';
    checkOptions(call, options, ['context']);
    const { bytes } = readIpcHandle('CudaEvent', handle);
    const context = current.chooseContext(call, options);
    const entry = openIpcHandle('CudaEvent', context, () =>
      context.own(eventKind, context.cu.cuIpcOpenEventHandle(bytes)),
    );
    return new CudaEvent(undefined, new EventShare(entry, context), 'made');
  }

  /**
   * A value with which other processes can `openIpc` an event made with `{ ipc: true }`. From now on it is never collected.
   *
   * In the process that made the event, only streams of its own context can wait for it. Any other wait would crash the
   * driver, and throws `CU_WRONG_CONTEXT`.
   */
  ipcHandle(): IpcHandle<CudaEvent> {
    const event = shareOf(this);
    if (!event.entry.get('isIpc')) {
      throw cannot('event.ipcHandle', 'share this event', 'Make it with { ipc: true }.');
    }
    const bytes = event.ask((cu, handle) => cu.cuIpcGetEventHandle(handle));
    event.isShared = true;
    return ipcHandleOf('CudaEvent', bytes);
  }

  /** The `CUevent`, for native libraries. */
  get handle(): EventHandle {
    return shareOf(this).handle;
  }

  /** Moves the event to the point after the work that `stream` has been given; by default, the current stream. */
  record(stream?: Stream): this {
    const event = shareOf(this);
    const state = current.streamFor('event.record', event, stream);
    deferredWork.recorder?.beforeWait();
    event.captured = state.isCapturing ? state.markAnew() : undefined;
    if (event.captured) return this;
    state.flush();
    state.enqueue((cu, handle) => cu.cuEventRecord(event.handle, handle));
    return this;
  }

  /** Resolves when its stream has got to it. Recording it again meanwhile moves the wait too. */
  async done(options?: WaitOptions): Promise<void> {
    const signal = signalOf('event.done', options);
    const event = shareOf(this).checkCanWait('event.done');
    event.retain();
    try {
      await poll(event.context, event, () => event.query(), signal);
    } finally {
      event.release();
    }
  }

  /** Blocks until its stream has got to it. */
  synchronize(): void {
    const event = shareOf(this).checkCanWait('event.synchronize');
    event.ask((cu, handle) => cu.cuEventSynchronize(handle));
    event.context.checkNotAborted();
  }

  /** Whether its stream has got to it. */
  isDone(): boolean {
    const event = shareOf(this).checkCanWait('event.isDone');
    return afterQuery(event.context, event.query());
  }

  /** The device's time from this event to `end`. Both must be done. */
  elapsedMs(end: CudaEvent): number {
    const call = 'event.elapsedMs';
    const [from, to] = [shareOf(this).checkCanWait(call), shareOfArgument(call, end, 'CudaEvent').checkCanWait(call)];
    if (!from.context.is(to.context)) {
      throw cudaError(
        'CU_WRONG_CONTEXT',
        `${call} cannot time from an event of ${from.context.describe()} to one of ${to.context.describe()}.`,
        'Record both events in one context.',
      );
    }
    try {
      return from.ask((cu, start) => cu.cuEventElapsedTime(start, to.handle));
    } catch (error) {
      if (!hasCode(error, 'CUDA_ERROR_INVALID_HANDLE', 'CUDA_ERROR_NOT_READY')) throw error;
      throw error.code === 'CUDA_ERROR_NOT_READY'
        ? cudaError(error.code, `${call} was called before both events were done.`, 'First `await end.done()`.')
        : cudaError(
            error.code,
            `${call} needs two events that have been recorded, and not made with { timing: false }.`,
          );
    }
  }
}

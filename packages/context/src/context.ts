// Any thread can end a context, so every entry point loads the kinds whose destructors are JavaScript.
import './memory/managed-bytes.ts';
import './memory/shared-taints.ts';
import './reaper.ts';

import { checkSynchronous, cudaError, describeThread, invalid, named, signalOf } from '@cu/base';
import { backend, type ContextHandle, Limit } from '@cu/driver';
import { cacheConfigs } from '@cu/driver/internal';
import { synchronizeAll } from './context/all-streams.ts';
import type { ContextState } from './context/context-state.ts';
import { Device } from './context/device.ts';
import { facade } from './context/facade.ts';
import { withReclaim } from './context/out-of-memory.ts';
import { contextPart } from './context/parts.ts';
import { disablePeerAccess, enablePeerAccess } from './context/peers.ts';
import { redeem } from './context/redeem.ts';
import { Resource } from './context/resource.ts';
import { stack } from './context/stack.ts';
import { topContext } from './context/start.ts';
import { trim } from './context/trim.ts';
import { accountOf } from './memory/account.ts';
import { setMemoryLimit } from './memory/pool.ts';
import { type MemoryReport, reportMemory } from './memory/report.ts';
import { Holder, holdKey, type Origin, shareOf, shareOfArgument } from './ownership/holder.ts';
import type { Token } from './ownership/token.ts';
import { cannotWait } from './stream/capture.ts';
import { streamsOf } from './stream/context-streams.ts';
import { current } from './stream/current.ts';
import { deferredWork } from './stream/deferred-work.ts';
import type { WaitOptions } from './stream/poller.ts';
import { runIn } from './stream/run.ts';

/** What to favour where shared memory and the L1 cache are one piece of hardware. It is only a hint. */
export type CacheConfig = 'none' | 'shared' | 'l1' | 'equal';

/** A holder's share of a context. */
class ContextShare extends Resource {
  constructor(context: ContextState) {
    super(context.entry, context);
  }

  describe(): string {
    return `The ${this.context.describe()}`;
  }

  protected override free(): void {
    this.context.dropHolder();
  }
}

const deviceOf = contextPart('device', ({ cu, ordinal }) => new Device(cu, ordinal));

/**
 * A CUDA context: what owns memory, streams and events on one device. Get one from `device.primaryContext()` or
 * `device.createContext()`. It ends, with all that it owns, when its last holder on any thread is disposed.
 *
 * `import '@cu/context/autoinit'` makes a primary context current on the thread for good. It takes the device in
 * `CUDA_DEVICE`, or else the first that works.
 *
 * **Terminating a Worker**
 *
 * If Workers may be terminated, import `@cu/context` before starting them, on the thread that will terminate them. Then
 * `terminate()` and that thread's exit wait while a Worker binds native code, which would otherwise abort the process,
 * and a Worker's pinned memory stays mapped for as long as the driver knows of it.
 *
 * That thread also gives up what the Worker held, as it does for one that runs out of heap. Device buffers are freed by
 * the time that `terminate()` resolves, in the order of the Worker's work, and other holders' work on them comes after
 * that. The rest, contexts too, is given up once that work is done. Nothing blocks for the work, and the process does
 * not stay alive for it.
 */
export class Context extends Holder<ContextShare> {
  /** @internal */
  static override readonly factories = 'device.primaryContext() or device.createContext()';

  /** Not for users: see `device.primaryContext()`. */
  constructor(share: ContextShare, origin: Origin) {
    super('Context', share, origin);
  }

  /**
   * The context in which new things are made: that of the innermost `run`, unless that `run` has pushed another, and
   * outside any the top of this thread's stack. It is borrowed: disposing of it does nothing.
   */
  static current(): Context | undefined {
    return current.context?.borrowed;
  }

  /** Borrows the context that is current in the driver, such as one that a native library made. It stays theirs. */
  static attach(): Context {
    const context = topContext(backend());
    if (context) return context.borrowed;
    throw cudaError(
      'CU_NO_CONTEXT',
      `Context.attach found no context on the driver's stack of ${describeThread()}.`,
      'Have the other library make its context current first. If it uses the CUDA runtime, take device.primaryContext().',
    );
  }

  /** Becomes one more holder of the context of a token from `share()` or `transfer()`. */
  static adopt(token: Token<Context>): Context {
    return facade.wrap(redeem('Context', token).context, 'adopted');
  }

  /** The driver's id. Holders of one context have equal ids, and no later context reuses it. */
  get id(): number {
    return this[holdKey].share.context.id;
  }

  get device(): Device {
    return deviceOf(this[holdKey].share.context);
  }

  /** The `CUcontext`, for native libraries. */
  get handle(): ContextHandle {
    return shareOf(this).context.handle;
  }

  /**
   * Makes this context current for `fn` and all that it awaits, and for no other task, and holds it until `fn` settles.
   * The driver's stack is left alone. Returns what `fn` returns.
   */
  run<T>(fn: () => T): T {
    return runIn('context.run', shareOf(this).context, undefined, fn);
  }

  /** Puts this context on top of this thread's stack in the driver, where foreign code sees it. */
  push(): void {
    stack.push(shareOf(this).context);
  }

  /** Takes this context off the top of this thread's stack. Throws `CU_WRONG_CONTEXT` if it is not on top. */
  pop(): void {
    stack.pop(this[holdKey].share.context);
  }

  /** Calls a synchronous `fn` between `push()` and `pop()`, and returns what it returns. */
  activate<T>(fn: () => T): T {
    checkSynchronous('context.activate', fn, 'Across `await`, use context.run(fn).');
    const push = stack.push(shareOf(this).context);
    try {
      return fn();
    } finally {
      stack.takeOff(push);
    }
  }

  /** Resolves when the work that its streams have been given, by any thread, is done. */
  async done(options?: WaitOptions): Promise<void> {
    const signal = signalOf('context.done', options);
    const { context } = shareOf(this);
    checkNoCaptureIn(context, 'context.done');
    const streams = streamsOf(context);
    deferredWork.recorder?.beforeWait();
    await streams.done(streams.pending, signal);
  }

  /** Blocks until the work that its streams have been given, by any thread, is done. */
  synchronize(): void {
    const { context } = shareOf(this);
    checkNoCaptureIn(context, 'context.synchronize');
    deferredWork.recorder?.beforeWait();
    for (const work of streamsOf(context).pending) work.finish();
    synchronizeAll(context);
    context.checkNotAborted();
    context.deferred.releaseIfIdle();
  }

  /** What is live, pooled, pinned and free, and the most that has been live. */
  memory(): MemoryReport {
    return reportMemory(shareOf(this).context);
  }

  /** Makes the `peakBytes` of `memory()` start again from what is live now, for all threads. */
  resetPeakMemory(): void {
    const { context } = shareOf(this);
    context.whileOpen(() => accountOf(context).resetPeak());
  }

  /**
   * Gives pooled memory back to the device, for other libraries or processes. Blocks until this thread's frees are done.
   *
   * Freed memory goes to the context's pool, since taking it from the driver again costs about 10 ms for each GiB. Once
   * a thread has made and freed less than 64 MiB in a second, it collects its garbage, as soon as one of its contexts
   * has no work. Pools that have 64 MiB or more unused then go back to the driver, each when its own context has no
   * work. That needs a turn of the event loop; `context.trim()` does it at once. On the simulator only `trim()` does,
   * since a run there must not depend on the clock.
   */
  trim(): void {
    trim(shareOf(this).context);
  }

  /**
   * Limits the device memory that its buffers and arrays may have at once, on all threads. An allocation that would pass the
   * limit is treated as one on a full device. `Infinity` removes the limit.
   *
   * It also counts `CudaArray`s, but not what the driver and NVIDIA's libraries take for themselves. The pool gives
   * back what it has beyond the limit whenever the host blocks on a stream.
   */
  setMemoryLimit(byteLength: number): void {
    if (byteLength !== Number.POSITIVE_INFINITY && !(Number.isSafeInteger(byteLength) && byteLength >= 0)) {
      throw invalid('context.setMemoryLimit', 'a whole number of bytes, or Infinity', byteLength);
    }
    setMemoryLimit(shareOf(this).context, byteLength);
  }

  /**
   * Lets kernels in this context use the buffers of `peer`, which is on another device. It holds for all threads, and
   * goes one way.
   */
  enablePeerAccess(peer: Context): void {
    enablePeerAccess(...peerStatesOf('context.enablePeerAccess', this, peer));
  }

  /**
   * Undoes `enablePeerAccess`, if that was called. Blocks until this context's work is done.
   *
   * The driver does not count grants, and another library may rely on this one. So in a primary context, this withdraws
   * only the access to cu's own pool.
   */
  disablePeerAccess(peer: Context): void {
    disablePeerAccess(...peerStatesOf('context.disablePeerAccess', this, peer));
  }

  /** A `CU_LIMIT_`, by the rest of its name. */
  limit(name: keyof typeof Limit): number {
    const limit = named('context.limit', Limit, name);
    return shareOf(this).context.within((cu) => cu.cuCtxGetLimit(limit));
  }

  /**
   * Sets a limit. The driver may round it, so read it back to see what it is. It can block until running kernels end.
   *
   * The limits are `STACK_SIZE`, `PRINTF_FIFO_SIZE`, `MALLOC_HEAP_SIZE`, `DEV_RUNTIME_PENDING_LAUNCH_COUNT`,
   * `DEV_RUNTIME_SYNC_DEPTH` (before sm_90), `MAX_L2_FETCH_GRANULARITY` and `PERSISTING_L2_CACHE_SIZE`.
   *
   * Set `PRINTF_FIFO_SIZE` and `MALLOC_HEAP_SIZE` before the first kernel that uses them. The simulator keeps limits and
   * cache preferences, and they have no effect there.
   */
  setLimit(name: keyof typeof Limit, value: number): void {
    const call = 'context.setLimit';
    const limit = named(call, Limit, name);
    if (!Number.isSafeInteger(value) || value < 0) throw invalid(call, `a whole number for ${name}`, value);
    const { context } = shareOf(this);
    withReclaim(context, () => context.withinSlow((cu) => cu.cuCtxSetLimit(limit, value)));
  }

  /** The preference of kernels that have none of their own. */
  get cacheConfig(): CacheConfig {
    const config = shareOf(this).context.within((cu) => cu.cuCtxGetCacheConfig());
    return (Object.keys(cacheConfigs) as CacheConfig[]).find((name) => cacheConfigs[name] === config) ?? 'none';
  }

  /** Sets `cacheConfig`. */
  setCacheConfig(config: CacheConfig): void {
    const value = named('context.setCacheConfig', cacheConfigs, config);
    shareOf(this).context.within((cu) => cu.cuCtxSetCacheConfig(value));
  }

  /** The range of its streams' priorities. `highest` is the lower number. */
  get streamPriorities(): { readonly lowest: number; readonly highest: number } {
    const [lowest, highest] = shareOf(this).context.within((cu) => cu.cuCtxGetStreamPriorityRange());
    return { lowest, highest };
  }

  /**
   * Has a profiler that is attached, such as Nsight Systems, start collecting. With none it does nothing.
   *
   * It marks the range for `nsys profile --capture-range=cudaProfilerApi` or `ncu --profile-from-start off`.
   */
  startProfiler(): void {
    shareOf(this).context.withinSlow((cu) => cu.cuProfilerStart());
  }

  /** Has an attached profiler stop collecting. */
  stopProfiler(): void {
    shareOf(this).context.withinSlow((cu) => cu.cuProfilerStop());
  }

  /**
   * Ends the context whoever holds it, after waiting for its work, and frees all that any thread made in it. A primary
   * or attached context lives on in the driver for as long as foreign code holds it.
   */
  destroy(): void {
    const { context } = this[holdKey].share;
    checkNoCaptureIn(context, 'context.destroy');
    context.destroy();
  }
}

function peerStatesOf(call: string, own: Context, peer: Context): [context: ContextState, owner: ContextState] {
  const [context, owner] = [shareOf(own).context, shareOfArgument(call, peer, 'Context').context];
  context.checkSameBackend(call, owner);
  return [context, owner];
}

function checkNoCaptureIn(context: ContextState, call: string): void {
  if (current.capture?.context.is(context)) throw cannotWait(call);
}

facade.wrap = (context, origin) => new Context(new ContextShare(context), origin);

import { checkOptions, cleanUp, invalid, launchesBlock, requireOptions, signalOf } from '@cu/base';
import type { Context, ContextOptions, DeviceBuffer, WaitOptions } from '@cu/context';
import { current, Holder, shareOf } from '@cu/context/internal';
import type { Kernel } from '@cu/module';
import { type Geometry, launcherOf, spanOf } from '@cu/module/internal';
import { Dispatcher } from './dispatcher.ts';
import { BatchKernel, isPlainSize } from './node-params.ts';

/** The size of a launch in a batch. Where it runs is the batch's to say. */
export type BatchLaunchOptions = Geometry;

const optionNames = ['threads', 'grid', 'block', 'sharedBytes', 'cooperative', 'cluster'];

/** A batch ends as any holder does, but has no tokens: its launches wait on one thread. */
class BatchHolder extends Holder<Dispatcher> {
  constructor(dispatcher: Dispatcher) {
    super('Batch', dispatcher, 'made');
  }
}

/**
 * Launches that do not depend on each other, run side by side through CUDA graphs that it reuses. That makes a launch
 * several times cheaper, and lets small kernels fill the device together.
 *
 * A batch belongs to one thread, and has no `share()`. Give each Worker its own. A queue's `keep` does not take a
 * batch.
 *
 * **Order**
 *
 * | between a launch and | the order |
 * |---|---|
 * | Another launch of the batch | None, unless `done()` was called between the two. |
 * | Work that the current stream has at `add`, or had at `new Batch()` | The launch comes after it. |
 * | Copies, fills, reads and frees of its buffers, and `share()` | As for `launch`: in the order of the calls. |
 * | `context.done()`, `context.synchronize()` on this thread | They wait for it. |
 * | Later launches on other streams | None: await `done()` first. But `dispose()` makes the current stream wait for the batch, and so does calling `done()` inside `stream.run` or a queue's item. |
 *
 * On the simulator, two launches of a batch that use the same bytes, one of them to write, are a `CU_SIM_STREAM_RACE`.
 * That holds even if the batch happened to run them in order. Atomics do not race with each other, and a copy or a fill
 * of the buffer between the two launches orders them. The simulator remembers at least the batch's last 16,384 uses of
 * buffers. The lines that the finding names are where the launches were sent, which may be a later `add` or `done()`.
 *
 * **When launches start**
 *
 * `add` copies the arguments, and holds the launch in JavaScript. The held launches are sent as one graph when:
 *
 * - there are 512 of them (64, the first time);
 * - the event loop turns, or a later `add` finds that they have waited 4 ms. While the device still has two of the
 *   batch's graphs to run, they wait until the first of those ends, and more launches collect meanwhile;
 * - `done()` or `dispose()` is called;
 * - one of their buffers is read, written, shared, disposed of, collected or given to a launch elsewhere.
 *
 * A batch's graphs run one after another, and up to 64 launches of a graph run at once (8 while the device keeps up
 * with that, which is cheaper for the host). A graph's size is a power of two, and it is built on first use, so a small
 * batch builds only small graphs.
 *
 * A batch's memory does not grow with the count of launches. When some 32,000 have been sent and have not ended, `add`
 * blocks until the device catches up, as `launch` does when the driver's queue is full. To keep the event loop free
 * behind slow kernels, await `done()` more often than that.
 *
 * **Keeping it fast**
 *
 * - Make views of a few large buffers, and upload before the first `add`. A buffer that is written or disposed of after
 *   each `add` has each launch sent by itself, and those do not run side by side.
 * - Keep to a few kernels and sizes. The driver takes several times as long to give a node another kernel or size as to
 *   give it other arguments, so a batch sorts the launches of each graph. Give sizes as numbers where you can: an array
 *   is checked anew each time.
 * - Cooperative launches, launches with clusters, and launches that are given memory of another context use no graph.
 *   They go straight to the batch's stream, one after another, at the cost of a `launch`.
 *
 * **What can go wrong**
 *
 * | case | outcome |
 * |---|---|
 * | A kernel faults | `done()` rejects with the fatal error, and `add` throws it when it next sends a graph. `dispose()` is silent. |
 * | The driver refuses a graph, for lack of memory say | Its launches are lost. The next `done()` rejects with the error, or else `dispose()` throws it. If neither is called, it is an unhandled rejection when the batch is collected or its thread ends. The batch stays usable. |
 * | A module is disposed of after `add` | Its launches run. It is unloaded after the batch's next graph, `done()` or `dispose()`. |
 * | The context's last holder is disposed of | The context ends when the held launches have been sent and have run. |
 * | `context.destroy()`, `process.exit()` | Held launches may never run. After `destroy()`, the batch's calls throw `CU_DISPOSED`. |
 * | `new Batch`, `add` or `done` inside `Graph.capture` | `CU_NOT_CAPTURABLE`. Use `launch` there, on forked streams. |
 */
export class Batch implements Disposable {
  readonly #holder: BatchHolder;
  readonly #dispatcher: Dispatcher;
  readonly #kernels = new WeakMap<object, BatchKernel>();

  /** Makes a batch in a context, by default the current one. It has a non-blocking stream of its own. */
  constructor(options?: ContextOptions) {
    const call = 'new Batch';
    checkOptions(call, options, ['context']);
    checkNotCapturing(call);
    this.#dispatcher = Dispatcher.create(current.chooseContext(call, options));
    this.#holder = new BatchHolder(this.#dispatcher);
    this.#dispatcher.follow();
  }

  /** The context that it belongs to. It is borrowed: disposing of it does nothing. */
  get context(): Context {
    return this.#dispatcher.context.borrowed;
  }

  /** Whether it can no longer be used: it was disposed, or its context has ended. */
  get disposed(): boolean {
    return this.#holder.disposed;
  }

  /**
   * Checks a launch as `kernel.launch` does, and adds it. It starts after the work that the current stream has been
   * given, in any order with the other launches up to the next `done()`. Blocks if the device is far behind.
   */
  add<Args extends readonly unknown[]>(
    kernel: Kernel<Args>,
    options: BatchLaunchOptions,
    ...args: NoInfer<Args>
  ): void {
    if (current.capture) checkNotCapturing('batch.add');
    // `args` is only ever spread on this path, which lets V8 pass it on without making the array.
    if (this.#dispatcher.pushKnown(kernel, options, ...args)) return;
    this.#addAnew(kernel as Kernel<never>, options, ...args);
  }

  /**
   * Resolves when all that has been added is done. Launches that are added after the call start after those. A signal
   * ends the wait, and not the work.
   */
  async done(options?: WaitOptions): Promise<void> {
    const call = 'batch.done';
    const signal = signalOf(call, options);
    checkNotCapturing(call);
    await shareOf(this.#holder).done(signal);
  }

  /**
   * Ends the batch without waiting. The launches that have been added still run, and the current stream's later work
   * starts after them. A second call does nothing.
   */
  dispose(): void {
    const join = (): void => {
      if (!this.disposed) this.#dispatcher.join();
    };
    cleanUp([join, () => this.#holder.dispose(), () => this.#dispatcher.throwFailure()]);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #addAnew(kernel: Kernel<never>, options: BatchLaunchOptions, ...args: readonly unknown[]): void {
    const dispatcher = shareOf(this.#holder);
    const batchKernel = this.#kernels.get(kernel) ?? this.#register(kernel);
    shareOf(kernel.module);
    if (!isPlainSize(options)) requireOptions('batch.add', options, optionNames);
    const operands = batchKernel.packer.pack(args);
    const canWait = this.#checkBuffers(batchKernel, operands);
    const params = batchKernel.paramsFor(options);
    if (params.isEmpty) return;

    if (params.isOrdinary && canWait && !launchesBlock) dispatcher.push(params, operands);
    // This is also how a size that breaks a limit gets the driver's own refusal.
    else batchKernel.launcher.launchOn(dispatcher.direct(), options, args);
  }

  #register(kernel: object): BatchKernel {
    const launcher = launcherOf(kernel);
    if (!launcher) {
      const remedy = 'Call it as batch.add(module.kernel(name), { threads }, ...args).';
      throw invalid('batch.add', 'a Kernel', kernel, remedy);
    }
    const batchKernel = new BatchKernel(kernel, launcher, this.#dispatcher.context);
    this.#kernels.set(kernel, batchKernel);
    return batchKernel;
  }

  /**
   * Returns whether the launch can wait in the backlog. Another context could end meanwhile, or take its grant back. And only
   * a launch of its own passes taints on.
   */
  #checkBuffers({ launcher }: BatchKernel, args: readonly unknown[]): boolean {
    const { context } = this.#dispatcher;
    let canWait = true;
    for (let index = 0; index < args.length; index++) {
      const span = spanOf(args[index]);
      if (!span) continue;
      launcher.checkBuffer(index, args[index] as DeviceBuffer, context);
      canWait &&= span.allocation.context.is(context) && !span.allocation.memoryBehind(span).allocation.mayBeTainted;
    }
    return canWait;
  }
}

function checkNotCapturing(call: string): void {
  current.checkNotCapturing(
    call,
    'a batch runs its launches through graphs of its own',
    'Use kernel.launch() in the capture, on forked streams for launches that are to run side by side.',
  );
}

import {
  checkInt32,
  checkOptions,
  checkSignal,
  checkSynchronous,
  checkWholeNumber,
  cleanUp,
  cudaError,
  invalid,
  onAbort,
  signalOf,
} from '@cu/base';
import { type Context, type ContextOptions, Stream, type Token, type WaitOptions } from '@cu/context';
import { current, type Holder, holdKey, shareOf } from '@cu/context/internal';
import { BackPressure } from './back-pressure.ts';
import { callAsHost, callAsStep, isInStepOf } from './deadlock.ts';
import type { Item } from './item.ts';
import { addWait, QueuePoint } from './point.ts';
import { Scheduler } from './scheduler.ts';
import { addSharedWait, readToken } from './shared-point.ts';

/** How to make a queue. */
export interface QueueOptions extends ContextOptions {
  /** The priority of its stream. As in CUDA, 0 is the default and lower numbers are more urgent. */
  readonly priority?: number;
  /** Fails the queue with the signal's reason. Work that the GPU has been given still runs. */
  readonly signal?: AbortSignal;
  /** How many unfinished items make `ready()` wait. 1,024 by default. */
  readonly highWaterMark?: number;
}

/** How to add an item to a queue. */
export interface ItemOptions {
  /** Buffers, or anything else of these packages that has `dispose()`. Disposing of them is put off until the item has run. */
  readonly keep?: readonly Disposable[];
  /** Fails the item with the signal's reason, and so those behind it, unless it has settled. */
  readonly signal?: AbortSignal;
}

/**
 * GPU work and host functions, in order. After an item fails, every later one fails with the same error, so only `done()`
 * needs handling.
 *
 * A queue owns a non-blocking stream, `queue.stream`. That starts after the work that the current stream has been given
 * when the queue is made, when its first item is added, and at the first item after each `done()`. The current stream's
 * other work runs beside it. Items behind a host function wait in JavaScript and never on the GPU, so the event loop,
 * other queues and blocking calls all go on meanwhile.
 *
 * A function runs with the queue's context and stream current, and with the `AsyncLocalStorage` values of the code that
 * added it. A host function can read results back and launch more work.
 *
 * | case | what happens |
 * |---|---|
 * | An `async` function for `submit` | `CU_INVALID_ARGUMENT`, since what follows an `await` would be out of order. Use `host`. |
 * | `submit`'s function returns a promise, as in `() => buffer.data()` | The item's promise follows it. Later items do not wait for it. `done()` does wait for it, unless `done()` was called from one of the queue's own `submit` functions. If it rejects, the queue fails. |
 * | An item adds items | They go to the end of the queue. |
 * | `dispose()` with items left | They still run, as a disposed stream's work does, and new ones throw `CU_DISPOSED`. To drop them, abort the queue's signal. |
 * | The context ends | The items that are left fail with `CU_DISPOSED`. A queue holds its context only while a function runs. |
 * | Any use inside `Graph.capture` | `CU_NOT_CAPTURABLE`. An item can capture and launch graphs. |
 * | Many items are ready at once | The event loop gets a turn after 256, or on a GPU after 2 ms. A loop that awaits each `submit` gives it one every 256 too. |
 *
 * **Failure**
 *
 * An item that throws or rejects fails the queue for good. Its own promise, those behind it, `done()`, `ready()` and
 * all later items reject with that same error, and their functions are not called. It is enough to await one of them,
 * so `await queue.done()` is the one place that must see the error, however long after the failure. To go on after an
 * error, catch it inside the function, or make a new queue. Bad arguments are thrown by the call, and do not fail the
 * queue.
 *
 * A failure that nothing awaits is one unhandled rejection, with the item's own error. By default that ends the process
 * with code 1, or a Worker with an `'error'` event.
 *
 * | a failure that nothing has awaited | is raised |
 * |---|---|
 * | Of a disposed queue | At the next turn of the event loop. Await its promises before anything else, as you would any promise. |
 * | Of any other queue | When the queue is collected, or its thread has nothing left to do. |
 * | At `process.exit()` | It goes to the `'unhandledRejection'` listeners. With none it is printed, and an exit code of 0 becomes 1. |
 * | That reached other queues through `waitFor` | Once, and not at all if any of those queues is awaited. Through a shared point, it passes to the queues that were already waiting. |
 * | From an aborted signal | Never. |
 *
 * A kernel fault or a finding comes after its `submit` has resolved. It rejects the next thing that waits for the GPU,
 * which is a host item, `done()` or `ready()`, and all behind that.
 *
 * | `signal` of | when it aborts |
 * |---|---|
 * | The queue | Every item that has not settled rejects with its reason. |
 * | An item | That item fails, and so do those behind it. Those ahead go on. |
 * | `done`, `ready` | Only that wait ends. |
 *
 * Nothing stops work that the GPU has been given. A host function is called with `{ signal }`, which aborts if its item
 * is cancelled; pass that on to `fetch` or `buffer.data`. It keeps its stream and its buffers until it ends.
 *
 * **Waiting for oneself**
 *
 * A host function that waits for its own queue's `done()`, for a later item, or for a `ready()` that needs one, would
 * never end. That wait rejects with `CU_DEADLOCK`, as does one that leads back through other queues of the thread.
 *
 * The queue sees `await`, `return` and `Promise.all` and similar functions, on its own promises and on chains of `then`
 * from them. A callback given to `then` is not a wait. The queue does not see a wait through a promise of your own that
 * other code settles, or a cycle through another thread. A task that a host function starts counts as part of it until
 * the function ends.
 */
export class Queue implements Disposable {
  readonly #scheduler: Scheduler;
  readonly #backPressure: BackPressure;
  readonly #stopListening: (() => void) | undefined;
  #isDisposed = false;
  /** Whether it has been given no item since it was made, or since the last `done()`. */
  #isStarting = true;

  constructor(options?: QueueOptions) {
    const call = 'new Queue';
    checkOptions(call, options, ['context', 'priority', 'signal', 'highWaterMark']);
    const { context, priority = 0, signal, highWaterMark = 1024 } = options ?? {};
    checkInt32(call, 'priority', priority);
    checkWholeNumber(call, 'highWaterMark', highWaterMark, 1);
    checkSignal(call, signal);
    refuseInCapture(call);

    const outer = current.chooseStream(call, { context });
    const scheduler = new Scheduler(new Stream({ context: outer.context.borrowed, nonBlocking: true, priority }));
    try {
      scheduler.follow(outer);
    } catch (error) {
      scheduler.stream.dispose();
      throw error;
    }
    this.#scheduler = scheduler;
    this.#backPressure = new BackPressure(scheduler, highWaterMark);
    this.#stopListening = signal && onAbort(signal, (reason) => scheduler.abortFrom(0, reason));
  }

  /** Its stream, which is the queue's to dispose of. Work that is given to it directly passes the items that wait. */
  get stream(): Stream {
    return this.#scheduler.stream;
  }

  /** The context that it belongs to. It is borrowed: disposing of it does nothing. */
  get context(): Context {
    return this.#scheduler.stream.context;
  }

  /** Whether it takes no more items: it was disposed, or its context has ended. */
  get disposed(): boolean {
    return this.#isDisposed || this.#scheduler.stream.disposed;
  }

  /**
   * Calls a synchronous `fn` that enqueues GPU work, with the queue's stream current: at once, unless items wait ahead of
   * it. Resolves with what `fn` returns, without waiting for the GPU.
   */
  submit<T>(fn: () => T, options?: ItemOptions): Promise<Awaited<T>> {
    const call = 'queue.submit';
    checkSynchronous(
      call,
      fn,
      'What follows an `await` would be out of order. queue.host(fn) takes an async function.',
    );
    const scheduler = this.#schedulerForItem(call);
    const { keep, signal } = readItemOptions(call, options);
    const run = (item: Item): Awaited<T> => callAsStep(item, () => scheduler.stream.run(fn)) as Awaited<T>;
    return scheduler.add({ kind: 'step', run, keep, signal }).promise;
  }

  /**
   * Calls `fn`, with the queue's stream current, when the earlier work is done. Later items wait until its result has
   * settled. `fn` is given a signal that aborts if the item is cancelled while it runs.
   */
  host<T>(fn: (options: { readonly signal: AbortSignal }) => T, options?: ItemOptions): Promise<Awaited<T>> {
    const call = 'queue.host';
    if (typeof fn !== 'function') throw invalid(call, 'a function', fn);
    const scheduler = this.#schedulerForItem(call);
    const run = async (item: Item): Promise<Awaited<T>> => {
      const { signal } = item;
      await scheduler.reach(item);
      signal.throwIfAborted();
      return await scheduler.stream.run(() => callAsHost(item, () => fn({ signal })));
    };
    return scheduler.add({ kind: 'barrier', run, ...readItemOptions(call, options) }).promise;
  }

  /** The point after the items that it has so far, for other queues to `waitFor`. */
  mark(): QueuePoint {
    return new QueuePoint(this.#schedulerForItem('queue.mark'));
  }

  /**
   * Makes later items come after a point of any queue, in any context; for one of another thread, pass the token from
   * its `share()`. It is an item: it resolves when the order is assured, and fails if the point will never be reached.
   *
   * The wait is in JavaScript while the point is behind a host function, and on the device from then on. A point needs
   * no disposing, and outlives its queue. If an item ahead of it fails, so do the queues that wait for it.
   *
   * If the other queue fails, or its thread exits first, the wait fails with `CU_POINT_FAILED` and the reason.
   * `terminate()` runs no handler, so a wait for a Worker that may be terminated needs a `signal` that you abort on the
   * Worker's `'exit'` event. Share a point before its queue is given more work: otherwise the waiters need its thread's
   * event loop to tell them that it has been reached.
   */
  waitFor(point: QueuePoint | Token<QueuePoint>, options?: Pick<ItemOptions, 'signal'>): Promise<void> {
    const call = 'queue.waitFor';
    checkOptions(call, options, ['signal']);
    const { signal } = readItemOptions(call, options);
    const scheduler = this.#schedulerForItem(call);
    const item = QueuePoint.itemOf(point);
    if (item) return addWait(scheduler, item, signal).promise;
    const token = readToken(point);
    if (token) return addSharedWait(scheduler, token, signal).promise;
    throw invalid(
      call,
      'a point or its token',
      point,
      'Pass other.mark(), or from another thread other.mark().share().',
      'For a CudaEvent, use queue.submit(() => queue.stream.waitFor(event)).',
    );
  }

  /**
   * Resolves when fewer than `highWaterMark` items are unfinished, in JavaScript or on the GPU. A producer that awaits it
   * before each item uses bounded memory. Rejects if the queue has failed.
   *
   * It checks the GPU twice for each `highWaterMark` items, so the later half keeps the device busy while the producer
   * wakes. An item that waits in JavaScript takes about 1 KB.
   */
  ready(options?: WaitOptions): Promise<void> {
    return this.#wait('queue.ready', options, (signal) => this.#backPressure.ready(signal));
  }

  /** Resolves when its items so far, those that they add, and all their GPU work are done. Rejects if one fails. */
  done(options?: WaitOptions): Promise<void> {
    const scheduler = this.#scheduler;
    // The promise of the step that is asking may hang on this one.
    const waitsForSteps = !isInStepOf(scheduler);
    const run = (item: Item): Promise<void> => {
      const steps = waitsForSteps ? scheduler.openSteps() : [];
      return steps.length === 0 ? scheduler.reach(item) : Promise.all(steps).then(() => scheduler.reach(item));
    };
    return this.#wait('queue.done', options, (signal) => {
      this.#isStarting = true;
      return scheduler.add({ kind: 'watch', goesLast: true, run, signal }).promise;
    });
  }

  /** Takes no more items. As with a stream, those that it has still run: to drop them, abort its signal. */
  dispose(): void {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    this.#scheduler.reporter.release();
    this.#scheduler.whenEmpty(() => {
      this.#stopListening?.();
      this.#scheduler.stream.dispose();
    });
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #schedulerForItem(call: string): Scheduler {
    const scheduler = this.#scheduler;
    this.#checkOpen(call);
    // A queue is often declared before the launches that prepare its data, or used again after some.
    // The caller needs no stream of its own, so it does not matter if it has outlived the one that it had.
    if (this.#isStarting && !scheduler.failure)
      cleanUp([() => scheduler.follow(current.streamIn(scheduler.streamState.context))]);
    this.#isStarting = false;
    return scheduler;
  }

  #checkOpen(call: string): void {
    if (this.#isDisposed) {
      throw cudaError(
        'CU_DISPOSED',
        `${call} was called on a queue that has been disposed.`,
        'A `using` declaration disposes at the end of its block, so `await queue.done()` inside that block.',
      );
    }
    const { context } = this.#scheduler.streamState;
    if (!context.isLive) throw context.ended('The queue');
    refuseInCapture(call);
  }

  #wait(call: string, options: WaitOptions | undefined, wait: (signal?: AbortSignal) => Promise<void>): Promise<void> {
    try {
      const signal = signalOf(call, options);
      this.#checkOpen(call);
      return wait(signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }
}

function refuseInCapture(call: string): void {
  current.checkNotCapturing(
    call,
    'a graph cannot hold items that wait in JavaScript',
    'Capture inside queue.submit(fn) instead.',
  );
}

function readItemOptions(call: string, options: ItemOptions | undefined): { keep?: Holder[]; signal?: AbortSignal } {
  checkOptions(call, options, ['keep', 'signal']);
  const { keep, signal } = options ?? {};
  // A signal that has aborted fails the item, as it would a moment later.
  if (!(signal instanceof AbortSignal)) checkSignal(call, signal);
  if (keep === undefined) return { signal };
  if (!Array.isArray(keep)) throw invalid(call, 'an array for "keep"', keep);
  const holders = Array.from(keep, (value: Holder) => {
    if (!value?.[holdKey])
      throw invalid(call, 'buffers, or other objects of @cu that hold something, in "keep"', value);
    shareOf(value);
    return value;
  });
  return { keep: holders, signal };
}

import { AsyncResource } from 'node:async_hooks';
import { cleanUp, onAbort } from '@cu/base';
import { deferDisposal, type Holder } from '@cu/context/internal';
import { ItemPromise, type Settleable } from './item-promise.ts';
import type { Scheduler } from './scheduler.ts';

/** What an item does when its turn comes. */
export interface Work<T> {
  /**
   * A `step` is over when `run` returns, and a `barrier` when the promise that `run` returns has settled. A `watch` is a
   * step that only observes: it does not count as an item, and aborting it harms no other.
   */
  readonly kind: 'step' | 'barrier' | 'watch';
  run(item: Item): T | Promise<T>;
  readonly keep?: readonly Holder[];
  readonly signal?: AbortSignal;
  /** Whether it also waits for what the items ahead of it go on to add. */
  readonly goesLast?: boolean;
  /** Whether only the queue awaits it, so that a subscription does not count as handling a failure. */
  readonly isPrivate?: boolean;
}

/** How an item ended. */
export type Outcome<T> = { readonly value: T } | { readonly error: unknown };

/** One entry of a scheduler: its outcome, and what it holds until then. */
export class Item<T = unknown> {
  readonly scheduler: Scheduler;
  readonly kind: Work<T>['kind'];
  /** How many items its scheduler had been given, with this one. */
  position: number;
  /** The `position` of its first ancestor, if an item of its own scheduler added it, and else its own first `position`. */
  readonly root: number;
  next: Item | undefined;
  /** Dropped when it starts, so that a promise which is kept does not keep the function. */
  work: Work<T> | undefined;
  outcome: Outcome<T> | undefined;
  /** Whether it is a host function that has been called and has not ended. */
  isHosting = false;
  readonly #isPrivate: boolean;
  #isWatched = false;
  #resumeDisposals: (() => void)[] | undefined;
  #caller: AsyncResource | undefined;
  #result: Settleable<T> | undefined;
  #controller: AbortController | undefined;
  #stopListening: (() => void) | undefined;

  constructor(scheduler: Scheduler, work: Work<T>, position: number, root: number) {
    this.scheduler = scheduler;
    this.kind = work.kind;
    this.work = work;
    this.position = position;
    this.root = root;
    this.#isPrivate = work.isPrivate ?? false;
    this.#resumeDisposals = work.keep?.map(deferDisposal);
    if (work.signal) this.#stopListening = onAbort(work.signal, (reason) => scheduler.abort(this, reason));
  }

  /** The promise of its result. Nobody has to handle it. */
  get promise(): Promise<T> {
    const { outcome } = this;
    if (this.#result) return this.#result.promise;
    if (outcome && 'value' in outcome && !this.scheduler.isTurnUsedUp) return Promise.resolve(outcome.value);
    this.#result = ItemPromise.of(this);
    if (outcome) this.#result.settle(outcome);
    return this.#result.promise;
  }

  /** The same, for the queues' own use: subscribing to this one does not count as handling a failure. */
  unwatched(): Promise<T> {
    return new Promise((resolve, reject) => Promise.prototype.then.call(this.promise, resolve, reject));
  }

  /** Aborts if it is rejected from outside while it runs. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  /** Notes the async context of the code that added it, for when other code starts it. */
  defer(): void {
    this.#caller = new AsyncResource('QueueItem');
  }

  start(): T | Promise<T> {
    const [work, caller] = [this.work as Work<T>, this.#caller];
    this.work = this.#caller = undefined;
    return caller ? caller.runInAsyncScope(work.run, work, this) : work.run(this);
  }

  /** Lets go of what it keeps, and so carries out the disposals that were put off. */
  release(): void {
    const steps = this.#resumeDisposals;
    this.#resumeDisposals = undefined;
    if (steps) cleanUp(steps);
  }

  /** Only the first outcome counts. */
  settle(outcome: Outcome<T>): void {
    if (this.outcome) return;
    this.outcome = outcome;
    this.#stopListening?.();
    this.#result?.settle(outcome);
    if (this.#isWatched) this.watch();
  }

  /** Notes that something has subscribed to its promise, and so will handle a failure. */
  watch(): void {
    if (this.#isPrivate) return;
    this.#isWatched = true;
    if (this.outcome && 'error' in this.outcome) this.scheduler.reporter.markHandled(this.outcome.error);
  }

  /** Rejects it from outside. One that has started keeps what it keeps until its function ends. */
  cancel(error: unknown): void {
    if (this.outcome) return;
    this.settle({ error });
    if (this.work) this.discard();
    else this.#controller?.abort(error);
  }

  /** Lets go of everything, after a failure. */
  discard(): void {
    this.work = this.#caller = undefined;
    try {
      this.release();
    } catch {
      // The failure that led here is the one to report.
    }
  }
}

import { isPromise } from 'node:util/types';
import { nextTurn, now } from '@cu/base';
import type { Stream } from '@cu/context';
import { type StreamState, shareOf } from '@cu/context/internal';
import { currentHost } from './deadlock.ts';
import { FailureReporter } from './failure-reporter.ts';
import { Item, type Work } from './item.ts';

/** After so many items, or so long, the event loop and the other queues get a turn. */
const maxItemsPerTurn = 256;
const maxTurnMs = 2;

/** The inside of a queue: its items, which it starts in order, and what a failure does to them. */
export class Scheduler {
  readonly stream: Stream;
  readonly streamState: StreamState;
  /** What its barriers wait for, in this scheduler or in others. */
  readonly waits = new Map<Item, Set<Item>>();
  /** How many items it has been given. */
  addedCount = 0;
  /** How many of them are known to be done, on the GPU too. */
  doneCount = 0;
  /** Its first failure, which every later item gets. */
  failure: { readonly error: unknown } | undefined;
  readonly reporter = new FailureReporter();
  /** The items that have not started. */
  #first: Item | undefined;
  #last: Item | undefined;
  /** The waiting items that other items of this queue added. */
  readonly #children = new Set<Item>();
  /** The items that have started, and whose promises have not settled. */
  readonly #unsettled = new Set<Item>();
  /** The item that later ones wait for: a step that is on the call stack, or a barrier. */
  #current: Item | undefined;
  #isPaused = false;
  #startedThisTurn = 0;
  #nextTurn: Promise<void> | undefined;
  #onEmpty: (() => void) | undefined;

  constructor(stream: Stream) {
    this.stream = stream;
    this.streamState = shareOf(stream).stream;
  }

  /** Adds an item, and starts it at once if nothing is ahead of it. */
  add<T>(work: Work<T>): Item<T> {
    const isWatch = work.kind === 'watch';
    const position = isWatch ? this.addedCount : ++this.addedCount;
    const parent = isWatch ? undefined : this.#parent();
    const item = new Item(this, work, position, parent?.root ?? position);
    if (this.failure) item.cancel(this.failure.error);
    else if (work.signal?.aborted) this.abort(item, work.signal.reason);
    if (item.outcome) return item;

    this.#append(item);
    if (parent) this.#children.add(item);
    if (this.#current || this.#isPaused) item.defer();
    else this.#advance();
    return item;
  }

  /** Resolves when the stream has done what it has been given, which `item` is at the end of. */
  reach(item: Item): Promise<void> {
    const count = item.kind === 'watch' ? item.position : item.position - 1;
    return this.stream.done({ signal: item.signal }).then(() => {
      this.doneCount = Math.max(this.doneCount, count);
    });
  }

  /** The promises of the steps that have started and are still to settle. */
  openSteps(): Promise<unknown>[] {
    return [...this.#unsettled].filter(({ kind }) => kind === 'step').map((item) => item.unwatched());
  }

  /** Orders its stream's later work after what `other` has been given. */
  follow(other: StreamState): void {
    other.flush();
    this.streamState.waitFor(other.mark());
  }

  /** Aborts an item, and those behind it unless it is a watch. */
  abort(item: Item, reason: unknown): void {
    if (item.kind !== 'watch') this.abortFrom(item.position, reason);
    item.cancel(reason);
  }

  /** As `fail`, for what the program has asked for, and which is therefore not reported as unhandled. */
  abortFrom(position: number, reason: unknown): void {
    this.reporter.markExpected(reason);
    this.fail(reason, position);
  }

  /** Rejects the items from `position` on, and all that are added later. Those ahead go on. */
  fail(error: unknown, position: number): void {
    this.reporter.set(error);
    this.failure ??= { error };
    const failed = [...this.#unsettled].filter((item) => item.position >= position);
    if (this.#current && this.#current.position >= position) failed.push(this.#current);
    let item = this.#first;
    this.#first = this.#last = undefined;
    while (item) {
      const { next } = item;
      if (item.position >= position) failed.push(item);
      else this.#append(item);
      item = next;
    }
    // The lists are in order before this, since cancelling calls the user's listeners.
    for (const each of failed) {
      each.next = undefined;
      this.#forget(each);
      each.cancel(error);
    }
    this.#notifyIfEmpty();
  }

  /** Calls `listener` once no item is left. None may be added from now on. */
  whenEmpty(listener: () => void): void {
    this.#onEmpty = listener;
    this.#notifyIfEmpty();
  }

  /** Whether it has started so many items that the event loop is due a turn. */
  get isTurnUsedUp(): boolean {
    return this.#startedThisTurn >= maxItemsPerTurn;
  }

  nextTurn(): Promise<void> {
    this.#nextTurn ??= nextTurn().then(() => {
      this.#nextTurn = undefined;
      this.#startedThisTurn = 0;
    });
    return this.#nextTurn;
  }

  /** The item of this scheduler whose function the current task is part of. */
  #parent(): Item | undefined {
    const item = this.#current;
    return item && (item.kind === 'step' || item === currentHost()) ? item : undefined;
  }

  #append(item: Item): void {
    item.next = undefined;
    if (this.#last) this.#last.next = item;
    else this.#first = item;
    this.#last = item;
  }

  /** Starts items until one must be waited for. The first always starts, so that `submit` runs at once. */
  #advance(): void {
    let endMs: number | undefined;
    for (let item = this.#first; item; item = this.#first) {
      this.#first = item.next;
      if (!item.next) this.#last = undefined;
      item.next = undefined;
      if (item.outcome) continue;
      if (item.work?.goesLast && this.#hasDescendantOf(item.root)) {
        item.position = this.addedCount;
        this.#append(item);
        continue;
      }
      this.#start(item);
      if (this.#current) return;
      if (!this.#first) break;

      // A simulated run must not depend on the clock.
      const nowMs = this.streamState.context.ownsTime ? 0 : now();
      endMs ??= nowMs + maxTurnMs;
      if (this.isTurnUsedUp || nowMs > endMs) {
        this.#pause();
        return;
      }
    }
    this.#notifyIfEmpty();
  }

  #pause(): void {
    this.#isPaused = true;
    this.nextTurn().then(() => {
      this.#isPaused = false;
      this.#advance();
    });
  }

  #hasDescendantOf(position: number): boolean {
    for (const { root } of this.#children) if (root <= position) return true;
    return false;
  }

  #start(item: Item): void {
    this.#startedThisTurn++;
    this.#children.delete(item);
    this.#current = item;
    try {
      const result = item.start();
      if (isPromise(result)) {
        this.#settleWith(item, result);
        if (item.kind === 'barrier') return;
      } else this.#succeed(item, result);
    } catch (error) {
      this.#failOwn(item, error);
    }
    this.#current = undefined;
  }

  #settleWith(item: Item, result: Promise<unknown>): void {
    const resume = (): void => {
      if (item !== this.#current) {
        this.#notifyIfEmpty();
        return;
      }
      this.#current = undefined;
      if (this.#first && this.isTurnUsedUp) this.#pause();
      else this.#advance();
    };
    this.#unsettled.add(item);
    result.then(
      (value) => {
        this.#succeed(item, value);
        resume();
      },
      (error) => {
        this.#failOwn(item, error);
        resume();
      },
    );
  }

  #succeed(item: Item, value: unknown): void {
    try {
      item.release();
      item.settle({ value });
      this.#forget(item);
    } catch (error) {
      this.#failOwn(item, error);
    }
  }

  #failOwn(item: Item, error: unknown): void {
    const wasCancelled = item.outcome !== undefined;
    item.discard();
    item.settle({ error });
    this.#forget(item);
    if (!wasCancelled) this.fail(error, item.position);
  }

  #forget(item: Item): void {
    this.#children.delete(item);
    this.#unsettled.delete(item);
    this.waits.delete(item);
  }

  #notifyIfEmpty(): void {
    const listener = this.#onEmpty;
    if (!listener || this.#first || this.#unsettled.size > 0) return;
    // A cancelled host function may never end, and holds the stream by itself.
    if (this.#current && !this.#current.outcome) return;
    this.#onEmpty = undefined;
    listener();
  }
}

// An `await` of a plain promise cannot be seen. One of a subclass calls its `then`, which lets a queue refuse a wait
// that would never end, and make a loop of awaits give the event loop a turn.

import { beginWait } from './deadlock.ts';
import type { Item, Outcome } from './item.ts';

/** A promise, and the means to settle it. */
export interface Settleable<T> {
  readonly promise: Promise<T>;
  settle(outcome: Outcome<T>): void;
}

type Handler<In, Out> = ((value: In) => Out | PromiseLike<Out>) | null;

/** Whether `then` was called to resolve another promise, as by `await`, `return` and `Promise.all`, and not with a callback. */
function isResolver(handler: unknown): boolean {
  return typeof handler === 'function' && handler.name === '' && String(handler).endsWith('{ [native code] }');
}

function ignore(): void {}

/** The promise of an item, or one that is chained to it. */
export class ItemPromise<T> extends Promise<T> {
  #item: Item | undefined;

  /** Makes the promise of `item`, and the function that settles it. */
  static of<T>(item: Item<T>): Settleable<T> {
    let [resolve, reject]: [(value: T) => void, (error: unknown) => void] = [ignore, ignore];
    const promise = new ItemPromise<T>((...resolvers) => {
      [resolve, reject] = resolvers;
    });
    promise.#item = item;
    const settle = (outcome: Outcome<T>): void => {
      if ('value' in outcome) resolve(outcome.value);
      else {
        // One failure rejects many promises, and `done()` is where it is meant to be handled.
        Promise.prototype.then.call(promise, undefined, ignore);
        reject(outcome.error);
      }
    };
    return { promise, settle };
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(onValue?: Handler<T, A>, onError?: Handler<unknown, B>): Promise<A | B> {
    const item = this.#item;
    const isWait = item !== undefined && isResolver(onValue);
    if (isWait) {
      // The waiter handles it, also on the two ways below that do not subscribe now.
      super.then(undefined, ignore);
      const deadlock = beginWait(item);
      if (deadlock) return Promise.reject(deadlock).then(onValue, onError);
    }
    item?.watch();
    if (isWait && item.outcome && item.scheduler.isTurnUsedUp)
      return item.scheduler.nextTurn().then(() => super.then(onValue, onError));
    const chained = super.then(onValue, onError) as ItemPromise<A | B>;
    chained.#item = item;
    return chained;
  }

  /** The built-in one gives `then` functions that look like resolvers. */
  override finally(onEnd?: (() => void) | null): Promise<T> {
    return this.then(
      async (value) => {
        await onEnd?.();
        return value;
      },
      async (error) => {
        await onEnd?.();
        throw error;
      },
    );
  }
}

// Every `await` of the GPU is a query that is repeated from the event loop.

import { nextTurn, now, onAbort, pause, singleton } from '@cu/base';
import type { ContextState } from '../context/context-state.ts';
import { flushPrintf } from '../context/printf.ts';
import { collectWhileWaiting } from '../ownership/pacing.ts';

/** How to wait. */
export interface WaitOptions {
  /** Ends the wait, with the signal's reason. It does not end the work. */
  readonly signal?: AbortSignal;
}

interface Wait {
  isDone(): boolean;
  resolve(): void;
  reject(reason: unknown): void;
  /** Whether it is polled on every turn, however long it takes. */
  readonly neverPauses: boolean;
  stopListening: (() => void) | undefined;
  settled: boolean;
}

/** How long a wait is polled on every turn of the event loop, since a timer wakes up to a millisecond late. */
const defaultEagerMs = 4;
/** After that, a pause is this part of the time waited so far. */
const delayShare = 1 / 16;
const maxDelayMs = 20;
/** A lone wait is asked about several times in a turn, since a turn of the event loop costs more than a query. */
const loneQueryCount = 4;
/** So that thousands of waits do not make one turn of the event loop long. */
const maxQueuesPerTurn = 256;

class Poller {
  /** Waits that must end in order share a queue, and only its first is asked about. */
  readonly #queues = new Map<object, Wait[]>();
  readonly #poll = (): void => this.#turn();
  #eagerUntil = 0;
  /** Counts the turns, so that a pause which a turn has overtaken does not begin another. */
  #turnCount = 0;
  #isTurnComing = false;

  wait(queueKey: object, isDone: () => boolean, signal: AbortSignal | undefined, eagerMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const wait: Wait = {
        isDone,
        resolve,
        reject,
        neverPauses: eagerMs === Infinity,
        stopListening: undefined,
        settled: false,
      };
      if (signal) wait.stopListening = onAbort(signal, (reason) => settle(wait).reject(reason));
      const queue = this.#queues.get(queueKey);
      if (queue) queue.push(wait);
      else this.#queues.set(queueKey, [wait]);
      if (!wait.neverPauses) this.#eagerUntil = Math.max(this.#eagerUntil, now() + eagerMs);
      this.#turnSoon();
    });
  }

  #turnSoon(): void {
    if (this.#isTurnComing) return;
    this.#isTurnComing = true;
    nextTurn().then(this.#poll);
  }

  #turn(): void {
    this.#isTurnComing = false;
    this.#turnCount++;
    const queues = this.#queues;
    const rotates = queues.size > maxQueuesPerTurn;
    let visits = 0;
    let mayPause = true;
    for (const [key, queue] of queues) {
      if (++visits > maxQueuesPerTurn) {
        if (queue[0]?.neverPauses) mayPause = false;
        break;
      }
      for (let tries = queues.size === 1 ? loneQueryCount : 1; queue[0] && tries > 0; ) {
        if (advance(queue[0])) queue.shift();
        else tries--;
      }
      if (queue[0]?.neverPauses) mayPause = false;
      if (queue.length === 0 || rotates) queues.delete(key);
      if (queue.length > 0 && rotates) queues.set(key, queue);
    }
    if (queues.size === 0) return;
    collectWhileWaiting();

    const lateMs = now() - this.#eagerUntil;
    if (lateMs < 0 || !mayPause) this.#turnSoon();
    else this.#turnAfter(Math.min(1 + Math.floor(lateMs * delayShare), maxDelayMs));
  }

  #turnAfter(delayMs: number): void {
    const turnCount = this.#turnCount;
    pause(delayMs).then(() => turnCount === this.#turnCount && !this.#isTurnComing && this.#turn());
  }
}

function settle(wait: Wait): Wait {
  wait.settled = true;
  wait.stopListening?.();
  return wait;
}

/** Asks about one wait, and says whether it is over. */
function advance(wait: Wait): boolean {
  try {
    if (!wait.settled && wait.isDone()) settle(wait).resolve();
  } catch (error) {
    settle(wait).reject(error);
  }
  return wait.settled;
}

const poller = singleton('poller', () => new Poller());

/**
 * Resolves once `isDone()` is true, and rejects if it throws. Waits with the same `queueKey` must end in the order in
 * which they began. `expectedMs` is how long the work should take, where that is known.
 */
export function poll(
  context: ContextState | Pick<ContextState, 'ownsTime'>,
  queueKey: object,
  isDone: () => boolean,
  signal?: AbortSignal,
  expectedMs = 0,
): Promise<void> {
  const eagerMs = context.ownsTime ? Infinity : defaultEagerMs + expectedMs;
  if (!('entry' in context)) return poller.wait(queueKey, isDone, signal, eagerMs);
  const since = context.entry.load('aborts');
  return poller.wait(queueKey, () => afterQuery(context, isDone(), since), signal, eagerMs);
}

/**
 * Returns `isDone`, which the driver has just said of some work, after printing what that work printed. Throws if it may
 * have been aborted. `since` is the context's count of aborts when the wait began.
 */
export function afterQuery(context: ContextState, isDone: boolean, since?: number): boolean {
  context.checkNotAborted(since);
  if (isDone) flushPrintf(context);
  return isDone;
}

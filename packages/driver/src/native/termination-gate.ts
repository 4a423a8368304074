/** The word's low bits count the threads that are inside. One of these two is added when the gate closes. */
const closedForExit = 1 << 29;
const closedForGood = 1 << 30;
const countMask = closedForExit - 1;

/** How long a thread is held at a gate that closed for an exit. A later 'exit' listener may be waiting for that thread. */
const exitHoldMs = 1000;
/** A thread that stays inside for longer is taken to have died there. Loading a large library can take many seconds. */
const maxInsideMs = 30_000;

/**
 * One word of shared memory that keeps some threads from being stopped in the middle of a call. They enter the gate
 * for the call. The thread that is about to stop them closes it, and waits until none is inside.
 */
export class TerminationGate {
  readonly word: Int32Array;

  constructor(word: Int32Array = new Int32Array(new SharedArrayBuffer(4))) {
    this.word = word;
  }

  get isEmpty(): boolean {
    return (Atomics.load(this.word, 0) & countMask) === 0;
  }

  /** Counts this thread in, unless the gate is closed. */
  tryEnter(): boolean {
    for (;;) {
      const state = Atomics.load(this.word, 0);
      if (state > countMask) return false;
      if (Atomics.compareExchange(this.word, 0, state, state + 1) === state) return true;
    }
  }

  leave(): void {
    Atomics.sub(this.word, 0, 1);
    Atomics.notify(this.word, 0);
  }

  /** Blocks while the gate is closed, which is usually until this thread is stopped. */
  waitWhileClosed(): void {
    for (let state = Atomics.load(this.word, 0); state > countMask; state = Atomics.load(this.word, 0)) {
      const outcome = Atomics.wait(this.word, 0, state, state & closedForGood ? Infinity : exitHoldMs);
      if (outcome === 'timed-out') Atomics.and(this.word, 0, ~closedForExit);
    }
  }

  /** Closes the gate of threads that this thread's exit will stop, and blocks until it is empty. */
  closeForExit(): void {
    for (;;) {
      const state = Atomics.or(this.word, 0, closedForExit) | closedForExit;
      if ((state & countMask) === 0 || Atomics.wait(this.word, 0, state, maxInsideMs) === 'timed-out') return;
    }
  }

  /** Closes the gate at once, for good, and resolves when it is empty. */
  async close(): Promise<void> {
    for (;;) {
      const state = Atomics.or(this.word, 0, closedForGood) | closedForGood;
      if (
        (state & countMask) === 0 ||
        (await Atomics.waitAsync(this.word, 0, state, maxInsideMs).value) === 'timed-out'
      )
        return;
    }
  }
}

// One failure rejects many of a queue's promises, and `done()` may be awaited long after it. So those promises count as
// handled, and the failure becomes one unhandled rejection when the program can no longer be expected to ask for it.

import { nextTurn } from '@cu/base';

/** A failure that the program has not been given. */
interface Report {
  readonly error: unknown;
}

const unheard = new Set<Report>();
const collected = new FinalizationRegistry(raise);

function withdraw(report: Report): boolean {
  const wasDue = unheard.delete(report);
  if (wasDue && unheard.size === 0) process.off('beforeExit', raiseAll).off('exit', reportAtExit);
  return wasDue;
}

function raise(report: Report): void {
  if (withdraw(report)) void Promise.reject(report.error);
}

/** The turn lets an `await` that is about to happen hear of the failure first. */
function raiseSoon(report: Report): void {
  nextTurn().then(() => raise(report));
}

function raiseAll(): void {
  unheard.forEach(raiseSoon);
}

/** After `process.exit()` Node looks at no more promises, so this does what it would have done. */
function reportAtExit(): void {
  for (const report of unheard) {
    withdraw(report);
    const promise = Promise.reject(report.error);
    promise.catch(() => {});
    if (process.emit('unhandledRejection', report.error, promise)) continue;
    console.error('Nothing awaited this failure of a queue or a batch:', report.error);
    process.exitCode ||= 1;
  }
}

/** Raises a failure that the program has not heard of when its owner is disposed or collected, or the thread ends. */
export class Alarm {
  /** What its owner has failed with. To hear of any of them is to know that it has failed. */
  readonly #errors = new Set<unknown>();
  /** An item is rejected before its line fails. */
  #lastHeard: Report | undefined;
  #isHeard = false;
  #report: Report | undefined;
  /** The alarm that has this one's failure too, and raises it for both. */
  #source: Alarm | undefined;
  #holdsSource = false;
  /** How many ways there still are to hear of a failure: the owner, and each queue that waits for it. */
  #holdCount = 1;

  /** Notes a failure. */
  set(error: unknown): void {
    const isNew = !this.#errors.has(error);
    this.#errors.add(error);
    if (this.#lastHeard && Object.is(this.#lastHeard.error, error)) this.heard(error);
    if (!isNew || this.#isHeard || this.#report) return;
    // Until its stack is read, an error keeps the objects of its frames, and so its queue, from being collected.
    if (error instanceof Error) void error.stack;
    this.#report = { error };
    if (unheard.size === 0) process.on('beforeExit', raiseAll).on('exit', reportAtExit);
    unheard.add(this.#report);
    collected.register(this, this.#report);
    if (this.#holdCount === 0) raiseSoon(this.#report);
  }

  /** Notes a failure that the program asked for, as by aborting a signal. */
  excuse(error: unknown): void {
    this.#errors.add(error);
  }

  /** Notes a failure that comes from `source`, so that to hear of it from either is enough. */
  inherit(source: Alarm, error: unknown): void {
    if (this.#errors.size > 0) return;
    this.excuse(error);
    this.#source = source;
    this.#holdsSource = this.#holdCount > 0;
    if (this.#holdsSource) source.hold();
  }

  /** Notes that the program has been given `error`. */
  heard(error: unknown): void {
    this.#lastHeard = { error };
    if (!this.#errors.has(error)) return;
    this.#isHeard = true;
    if (this.#report) withdraw(this.#report);
    this.#source?.heard(error);
  }

  /** Puts off raising a failure until a matching `release`. */
  hold(): void {
    this.#holdCount++;
  }

  /** Notes that one way to hear of a failure has gone. */
  release(): void {
    if (--this.#holdCount > 0) return;
    if (this.#report) raiseSoon(this.#report);
    if (this.#holdsSource) this.#source?.release();
    this.#holdsSource = false;
  }
}

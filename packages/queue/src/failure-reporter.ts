// One failure rejects many of a queue's promises, and `done()` may be awaited long after it. So those promises count as
// handled, and the failure becomes one unhandled rejection when the program can no longer be expected to ask for it.

import { nextTurn } from '@cu/base';

/** A failure that the program has not been given. */
interface Report {
  readonly error: unknown;
}

const unhandled = new Set<Report>();
const collected = new FinalizationRegistry(raise);

function withdraw(report: Report): boolean {
  const wasDue = unhandled.delete(report);
  if (wasDue && unhandled.size === 0) process.off('beforeExit', raiseAll).off('exit', reportAtExit);
  return wasDue;
}

function raise(report: Report): void {
  if (withdraw(report)) void Promise.reject(report.error);
}

/** The turn lets an `await` that is about to happen handle the failure first. */
function raiseSoon(report: Report): void {
  nextTurn().then(() => raise(report));
}

function raiseAll(): void {
  unhandled.forEach(raiseSoon);
}

/** After `process.exit()` Node looks at no more promises, so this does what it would have done. */
function reportAtExit(): void {
  for (const report of unhandled) {
    withdraw(report);
    const promise = Promise.reject(report.error);
    promise.catch(() => {});
    if (process.emit('unhandledRejection', report.error, promise)) continue;
    console.error('Nothing awaited this failure of a queue or a batch:', report.error);
    process.exitCode ||= 1;
  }
}

/** Raises a failure that the program has not handled, when its owner is disposed or collected, or the thread ends. */
export class FailureReporter {
  /** What its owner has failed with. Handling any one of them counts for all. */
  readonly #errors = new Set<unknown>();
  /** An item is rejected before its scheduler fails. */
  #lastHandled: Report | undefined;
  #isHandled = false;
  #report: Report | undefined;
  /** The reporter from which the failure was inherited, and which raises it for both. */
  #source: FailureReporter | undefined;
  #holdsSource = false;
  /** How many objects can still deliver the failure: the owner, and each queue that waits for the owner. */
  #holdCount = 1;

  /** Notes a failure. */
  set(error: unknown): void {
    const isNew = !this.#errors.has(error);
    this.#errors.add(error);
    if (this.#lastHandled && Object.is(this.#lastHandled.error, error)) this.markHandled(error);
    if (!isNew || this.#isHandled || this.#report) return;
    // Until its stack is read, an error keeps the objects of its frames, and so its queue, from being collected.
    if (error instanceof Error) void error.stack;
    this.#report = { error };
    if (unhandled.size === 0) process.on('beforeExit', raiseAll).on('exit', reportAtExit);
    unhandled.add(this.#report);
    collected.register(this, this.#report);
    if (this.#holdCount === 0) raiseSoon(this.#report);
  }

  /** Notes a failure that the program asked for, as by aborting a signal. */
  markExpected(error: unknown): void {
    this.#errors.add(error);
  }

  /** Notes a failure that comes from `source`, so that handling it through either is enough. */
  inherit(source: FailureReporter, error: unknown): void {
    if (this.#errors.size > 0) return;
    this.markExpected(error);
    this.#source = source;
    this.#holdsSource = this.#holdCount > 0;
    if (this.#holdsSource) source.hold();
  }

  /** Notes that the program has been given `error`. */
  markHandled(error: unknown): void {
    this.#lastHandled = { error };
    if (!this.#errors.has(error)) return;
    this.#isHandled = true;
    if (this.#report) withdraw(this.#report);
    this.#source?.markHandled(error);
  }

  /** Puts off raising a failure until a matching `release`. */
  hold(): void {
    this.#holdCount++;
  }

  /** Notes that one of the objects that could deliver the failure has gone. */
  release(): void {
    if (--this.#holdCount > 0) return;
    if (this.#report) raiseSoon(this.#report);
    if (this.#holdsSource) this.#source?.release();
    this.#holdsSource = false;
  }
}

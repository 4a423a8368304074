import { isPromise } from 'node:util/types';
import { invalid, warn } from '@cu/base';
import { current, deferredWork, isHolder, type Recorder } from '@cu/context/internal';
import { checkOneArgument } from '../core/arguments.ts';
import { contentsOf, findArrays } from '../core/find-arrays.ts';
import type { NDArray } from '../core/ndarray.ts';
import { currentScope, disposeAll, Scope } from '../core/scope.ts';
import { compute, flushBeforeAccess } from './flush.ts';
import { lazyOf, valuesOf } from './lazy-array.ts';
import { freeOrphans } from './orphans.ts';
import { recorded } from './value.ts';
import { Window } from './window.ts';

/** A scope whose operations are recorded in a window. Every scope is one. */
class RecordingScope extends Scope {
  readonly window: Window;

  constructor(isOutermost: boolean) {
    super();
    const outer = windowOf(this.outer);
    // What a capture records has to be complete when the capture ends.
    this.window = outer && !isOutermost && outer.capture === current.capture ? outer : new Window();
    this.window.scopeCount++;
    deferredWork.recorder ??= recorder;
  }

  /** Closes it, and enqueues what it must. If that fails, its results are disposed of too. */
  succeed<T>(result: T): T {
    let spared: readonly NDArray[];
    try {
      spared = this.close(result);
    } catch (error) {
      return this.#leaveAndThrow(error);
    }
    try {
      this.#leave(spared);
    } catch (error) {
      disposeAll(spared);
      throw error;
    }
    return result;
  }

  /** Closes it, enqueues what it must, and throws `error` whatever comes of that. */
  fail(error: unknown): never {
    try {
      this.close(undefined);
    } catch (other) {
      warnOfSuppressed(other, error);
    }
    return this.#leaveAndThrow(error);
  }

  /** For when its function has returned a promise. */
  suspend(): void {
    // The function goes on after the capture has ended, when it is too late to record anything in that.
    if (this.window.capture) compute(valuesOf(this.arrays));
    this.window.pause();
  }

  #leave(spared: readonly NDArray[]): void {
    const { window } = this;
    const values = valuesOf(spared);
    if (--window.scopeCount === 0) window.end(values);
    else if (windowOf(this.outer) === window) window.addReturned(values);
    else window.flush(values);
  }

  #leaveAndThrow(error: unknown): never {
    try {
      this.#leave([]);
    } catch (other) {
      warnOfSuppressed(other, error);
    }
    throw error;
  }
}

function warnOfSuppressed(error: unknown, thrown: unknown): void {
  const { code } = error as NodeJS.ErrnoException;
  // The function has met this already, as when a read needed a write that cannot be enqueued.
  if (code !== undefined && code === (thrown as NodeJS.ErrnoException | undefined)?.code) return;
  warn(
    'CU_UNAWAITED_FAILURE',
    'The function of cu.scope threw, and then the work that it had asked for until then failed too.',
    'Arrays that it wrote to in place may still have their old values.',
    String(error),
  );
}

const recorder: Recorder = {
  beforeAccess: flushBeforeAccess,
  beforeAllocation: freeOrphans,
  beforeWait() {
    if (recorded.isRunning) return;
    // Only the caller's own work may fail the caller.
    for (let scope = currentScope(); scope; scope = scope.outer) windowOf(scope)?.flush();
    Window.tryFlushAll();
  },
};

function windowOf(scope: Scope | undefined): Window | undefined {
  return (scope as RecordingScope | undefined)?.window;
}

/** The window in which this task's operations are recorded, if a scope is open. */
export function currentWindow(): Window | undefined {
  return windowOf(currentScope());
}

/**
 * Calls `fn`, which may be async, and then disposes of the arrays that it made, even if it throws. It spares those that
 * it returns, also inside lists, plain objects, Maps, Sets and a Graph's result, which pass to the scope around it; and
 * those given to `keep`.
 *
 * Its operations run together, in as few kernels as they can, and the intermediates that nothing asks for are never stored.
 */
export function scope<T>(fn: () => T): T;
export function scope<T>(fn: () => T, ...extra: []): T {
  checkOneArgument('cu.scope', fn, extra);
  if (typeof fn !== 'function') throw invalid('cu.scope', 'a function', fn);
  return runScope(fn, false);
}

/** As `scope`. With `isOutermost`, its results do not stay recorded for a scope around it. */
export function runScope<T>(fn: () => T, isOutermost: boolean): T {
  const opened = new RecordingScope(isOutermost);
  let result: T;
  try {
    result = opened.open(fn);
    if (isPromise(result)) opened.suspend();
  } catch (error) {
    return opened.fail(error);
  }
  if (!isPromise(result)) return opened.succeed(result);
  return result.then(
    (value) => opened.succeed(value),
    (error) => opened.fail(error),
  ) as T;
}

/** Takes an array, or those in a list or a plain object, out of every scope: it lives until it is disposed. */
export function keep<T extends object>(arrays: T): T;
export function keep<T extends object>(arrays: T, ...extra: []): T {
  checkOneArgument('cu.keep', arrays, extra);
  if (!isHolder(arrays, 'NDArray') && !contentsOf(arrays)) {
    throw invalid('cu.keep', 'an NDArray, or a list or a plain object of them', arrays);
  }
  findArrays('cu.keep', arrays, (x) => {
    const lazy = lazyOf(x);
    if (lazy) windowOf(x.scope)?.addKept(lazy);
    x.scope = undefined;
    return false;
  });
  return arrays;
}

import { isPromise } from 'node:util/types';
import { invalid } from '@cu/base';
import { current, isHolder } from '@cu/context/internal';
import { checkOneArgument } from '../core/arguments.ts';
import { contentsOf, findArrays } from '../core/find-arrays.ts';
import type { NDArray } from '../core/ndarray.ts';
import { currentScope, disposeAll, Scope } from '../core/scope.ts';
import { compute } from './flush.ts';
import type { LazyArray } from './lazy-array.ts';
import { Window } from './window.ts';

/** A scope whose operations are recorded in a window. Every scope is one. */
class RecordingScope extends Scope {
  readonly window: Window;

  constructor(isOutermost: boolean) {
    super();
    const outer = (this.outer as RecordingScope | undefined)?.window;
    // What a capture records has to be complete when the capture ends.
    this.window = outer && !isOutermost && outer.capture === current.capture ? outer : new Window();
    this.window.scopeCount++;
  }

  /** Closes it, and enqueues what it must. If that fails, its results are disposed of too. */
  end(result: unknown): void {
    const { window } = this;
    let spared: NDArray[] = [];
    try {
      spared = this.close(result);
    } finally {
      try {
        const isLast = --window.scopeCount === 0;
        if (isLast) window.end(lazyArraysOf(spared));
        else if ((this.outer as RecordingScope | undefined)?.window === window)
          window.addReturned(lazyArraysOf(spared));
        else window.flush(lazyArraysOf(spared).flatMap(({ value }) => value ?? []));
      } catch (error) {
        disposeAll(spared);
        // biome-ignore lint/correctness/noUnsafeFinally: the caller must hear that its work was not enqueued
        throw error;
      }
    }
  }

  /** For when its function has returned a promise. */
  suspend(): void {
    const { window } = this;
    // The function goes on after the capture has ended, when it is too late to record anything in that.
    if (window.capture) compute(lazyArraysOf(this.arrays).flatMap(({ value }) => value ?? []));
    window.suspend();
  }
}

/** The window in which this task's operations are recorded, if a scope is open. */
export function currentWindow(): Window | undefined {
  return (currentScope() as RecordingScope | undefined)?.window;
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
  const succeed = <R>(result: R): R => {
    opened.end(result);
    return result;
  };
  const fail = (error: unknown): never => {
    opened.end(undefined);
    throw error;
  };
  let result: T;
  try {
    result = opened.open(fn);
    if (isPromise(result)) opened.suspend();
  } catch (error) {
    return fail(error);
  }
  return isPromise(result) ? (result.then(succeed, fail) as T) : succeed(result);
}

/** Takes an array, or those in a list or a plain object, out of every scope: it lives until it is disposed. */
export function keep<T extends object>(arrays: T): T;
export function keep<T extends object>(arrays: T, ...extra: []): T {
  checkOneArgument('cu.keep', arrays, extra);
  if (!isHolder(arrays, 'NDArray') && !contentsOf(arrays)) {
    throw invalid('cu.keep', 'an NDArray, or a list or a plain object of them', arrays);
  }
  findArrays('cu.keep', arrays, (x) => {
    if (x.lazy) (x.scope as RecordingScope | undefined)?.window.addKept(x.lazy as LazyArray);
    x.scope = undefined;
    return false;
  });
  return arrays;
}

function lazyArraysOf(arrays: readonly NDArray[]): LazyArray[] {
  const found: LazyArray[] = [];
  for (const { lazy } of arrays) if (lazy) found.push(lazy as LazyArray);
  return found;
}

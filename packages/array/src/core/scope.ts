import { AsyncLocalStorage } from 'node:async_hooks';
import { isPromise } from 'node:util/types';
import { cleanUp, invalid, singleton } from '@cu/base';
import { isHolder } from '@cu/context/internal';
import { checkOneArgument } from './arguments.ts';
import { contentsOf, findArrays } from './find-arrays.ts';
import { isStandIn } from './fusing.ts';
import type { NDArray } from './ndarray.ts';

const scopes = singleton('arrayScopes', () => ({
  /** The innermost scope of each async task. */
  current: new AsyncLocalStorage<Scope>(),
  /** While no scope is open, a new array skips the lookup of the current one. */
  openCount: 0,
}));

const minPruneCount = 64;

/** One call of `scope`. */
export class Scope {
  /** Kept after it has closed, for the tasks that outlive it. */
  outer = scopes.current.getStore();
  isOpen = true;
  #arrays: NDArray[] = [];
  #pruneAt = minPruneCount;

  add(x: NDArray): void {
    if (this.#arrays.length >= this.#pruneAt) {
      this.#arrays = this.#own();
      this.#pruneAt = Math.max(minPruneCount, 2 * this.#arrays.length);
    }
    this.#arrays.push(x);
  }

  /** Hands the arrays in `result` to the scope around it, and disposes of the others. If the search fails, of all. */
  close(result: unknown): void {
    const parent = nearestOpen(this.outer);
    this.outer = parent;
    const arrays = this.#own();
    let spared = 0;
    let isSearched = false;
    try {
      if (arrays.length > 0) {
        findArrays('cu.scope', result, (x) => {
          if (x.scope !== this || !x.storage) return false;
          x.scope = parent;
          parent?.add(x);
          return ++spared === arrays.length;
        });
      }
      isSearched = true;
    } finally {
      this.#arrays = [];
      this.isOpen = false;
      scopes.openCount--;
      cleanUp(arrays.map((x) => () => (x.scope === this || !isSearched) && x.dispose()));
    }
  }

  #own(): NDArray[] {
    return this.#arrays.filter((x) => x.scope === this && x.storage);
  }
}

/** Enters a new array in the scope that is open, and returns that. */
export function joinScope(x: NDArray): Scope | undefined {
  if (scopes.openCount === 0) return undefined;
  const open = nearestOpen(scopes.current.getStore());
  open?.add(x);
  return open;
}

/**
 * Calls `fn`, which may be async, and then disposes of the arrays that it made, even if it throws. It spares those that
 * it returns, also inside lists, plain objects, Maps, Sets and a Graph's result, which pass to the scope around it; and
 * those given to `keep`.
 */
export function scope<T>(fn: () => T): T;
export function scope<T>(fn: () => T, ...extra: []): T {
  checkOneArgument('cu.scope', fn, extra);
  if (typeof fn !== 'function') throw invalid('cu.scope', 'a function', fn);
  const opened = new Scope();
  const succeed = <R>(result: R): R => {
    opened.close(result);
    return result;
  };
  const fail = (error: unknown): never => {
    opened.close(undefined);
    throw error;
  };
  let result: T;
  scopes.openCount++;
  try {
    result = scopes.current.run(opened, fn);
  } catch (error) {
    return fail(error);
  }
  return isPromise(result) ? (result.then(succeed, fail) as T) : succeed(result);
}

/** Takes an array, or those in a list or a plain object, out of every scope: it lives until it is disposed. */
export function keep<T extends object>(arrays: T): T;
export function keep<T extends object>(arrays: T, ...extra: []): T {
  checkOneArgument('cu.keep', arrays, extra);
  if (!isHolder(arrays, 'NDArray') && !isStandIn(arrays) && !contentsOf(arrays)) {
    throw invalid('cu.keep', 'an NDArray, or a list or a plain object of them', arrays);
  }
  findArrays('cu.keep', arrays, (x) => {
    x.scope = undefined;
    return false;
  });
  return arrays;
}

function nearestOpen(innermost: Scope | undefined): Scope | undefined {
  let found = innermost;
  while (found && !found.isOpen) found = found.outer;
  return found;
}

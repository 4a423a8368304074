// Which arrays end with which scope. ../lazy/scope.ts opens and closes scopes, and runs what they have recorded.

import { AsyncLocalStorage } from 'node:async_hooks';
import { cleanUp, singleton } from '@cu/base';
import { holdKey } from '@cu/context/internal';
import { findArrays } from './find-arrays.ts';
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
  outer = currentScope();
  isOpen = true;
  /** The user's function. It is dropped on closing, or a disposed array would keep all that it closes over alive. */
  fn: ((...args: never[]) => unknown) | undefined;
  /** The source of that function, once it has closed, for the error of an array that is used too late. */
  source = '';
  #arrays: NDArray[] = [];
  #pruneAt = minPruneCount;

  /** Calls `fn` in it. It stays open until `close`. */
  open<T>(fn: () => T): T {
    scopes.openCount++;
    this.fn = fn;
    return scopes.current.run(this, fn);
  }

  add(x: NDArray): void {
    if (this.#arrays.length >= this.#pruneAt) {
      for (const old of this.#arrays) if (old.scope === this && old[holdKey].ended) old.scope = undefined;
      this.#arrays = this.arrays;
      this.#pruneAt = Math.max(minPruneCount, 2 * this.#arrays.length);
    }
    this.#arrays.push(x);
  }

  /** Those that it would dispose of. */
  get arrays(): NDArray[] {
    return this.#arrays.filter((x) => this.#has(x));
  }

  /**
   * Hands the arrays in `result` to the scope around it, and returns them. It disposes of the others, or of all if the
   * search fails.
   */
  close(result: unknown): NDArray[] {
    const parent = nearestOpen(this.outer);
    this.outer = parent;
    const arrays = this.#arrays;
    const liveCount = arrays.reduce((count, x) => (this.#has(x) ? count + 1 : count), 0);
    const spared: NDArray[] = [];
    let isSearched = false;
    try {
      if (liveCount > 0) {
        findArrays('cu.scope', result, (x) => {
          if (!this.#has(x)) return false;
          x.scope = parent;
          parent?.add(x);
          return spared.push(x) === liveCount;
        });
      }
      isSearched = true;
    } finally {
      this.#arrays = [];
      this.isOpen = false;
      scopes.openCount--;
      // V8 gives a slice of the script, and copies nothing.
      if (!isSearched || spared.length < liveCount) this.source = Function.prototype.toString.call(this.fn);
      this.fn = undefined;
      if (!isSearched) for (const x of spared) x.scope = this;
      disposeAll(arrays, this);
    }
    return spared;
  }

  #has(x: NDArray): boolean {
    return x.scope === this && !x[holdKey].ended;
  }
}

/** The innermost scope that is open for this task. */
export function currentScope(): Scope | undefined {
  return scopes.openCount === 0 ? undefined : nearestOpen(scopes.current.getStore());
}

/** Enters a new array in the scope that is open, and returns that. */
export function joinScope(x: NDArray): Scope | undefined {
  const open = currentScope();
  open?.add(x);
  return open;
}

/** Takes an array out of every scope. It is computed first, if its operation is only recorded. */
export function leaveScopes<A extends NDArray>(x: A): A {
  if (x.storage) x.scope = undefined;
  return x;
}

/** Disposes of them all, or of all that are in `scope`, even if one throws. */
export function disposeAll(arrays: readonly NDArray[], scope?: Scope): void {
  let count = 0;
  try {
    while (count < arrays.length) disposeIfIn(scope, arrays[count++] as NDArray);
  } finally {
    if (count < arrays.length) cleanUp(arrays.slice(count).map((x) => () => disposeIfIn(scope, x)));
  }
}

function disposeIfIn(scope: Scope | undefined, x: NDArray): void {
  if (!scope) x.dispose();
  else if (x.scope !== scope) return;
  // A disposed array names a closed scope only if that scope disposed of it.
  else if (x[holdKey].ended) x.scope = undefined;
  else x.dispose();
}

function nearestOpen(innermost: Scope | undefined): Scope | undefined {
  let found = innermost;
  while (found && !found.isOpen) found = found.outer;
  return found;
}

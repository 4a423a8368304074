import { AsyncLocalStorage } from 'node:async_hooks';
import { isMap, isPromise, isSet } from 'node:util/types';
import type { Graph } from '@cu/context';
import { cleanUp, invalid, isHolder } from '@cu/context/internal';
import { singleton } from '@cu/driver/internal';
import { isStandIn } from './fuse/fusing.ts';
import type { NDArray } from './ndarray.ts';

const scopes = singleton('arrayScopes', () => ({
  /** The innermost scope of each async task. */
  current: new AsyncLocalStorage<Scope>(),
  /** While there are none, a new array need not look. */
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

  /** Hands the arrays in `result` to the scope around it, and disposes of the others. */
  close(result: unknown): void {
    const heir = nearestOpen(this.outer);
    this.outer = heir;
    for (const x of arraysIn(result)) {
      if (x.scope !== this) continue;
      x.scope = heir;
      heir?.add(x);
    }
    const arrays = this.#own();
    this.#arrays = [];
    this.isOpen = false;
    scopes.openCount--;
    cleanUp(arrays.map((x) => () => x.dispose()));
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
export function scope<T>(fn: () => T): T {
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
export function keep<T extends object>(arrays: T): T {
  if (!isHolder(arrays, 'NDArray') && !isStandIn(arrays) && !contentsOf(arrays)) {
    throw invalid('cu.keep', 'an NDArray, or a list or a plain object of them', arrays);
  }
  for (const x of arraysIn(arrays)) x.scope = undefined;
  return arrays;
}

function nearestOpen(innermost: Scope | undefined): Scope | undefined {
  let found = innermost;
  while (found && !found.isOpen) found = found.outer;
  return found;
}

function arraysIn(root: unknown): NDArray[] {
  if (isHolder<NDArray>(root, 'NDArray')) return [root];
  const arrays: NDArray[] = [];
  // A Set's iterator reaches what is added meanwhile, and each thing once, so neither depth nor cycles matter.
  const found = new Set([root]);
  for (const value of found) {
    if (isHolder<NDArray>(value, 'NDArray')) arrays.push(value);
    else for (const inner of contentsOf(value) ?? []) if (typeof inner === 'object') found.add(inner);
  }
  return arrays;
}

/** What a container holds. Getters are not called, since they could throw, or make new arrays. */
function contentsOf(value: unknown): Iterable<unknown> | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (Array.isArray(value) || isSet(value)) return value;
  if (isHolder<Graph>(value, 'Graph')) return [value.result];
  if (isMap(value)) return [...value.keys(), ...value.values()];
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) return undefined;
  return Reflect.ownKeys(value).map((key) => Object.getOwnPropertyDescriptor(value, key)?.value);
}

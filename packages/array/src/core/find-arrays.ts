// Finds the arrays in what a scope returns, or `keep` is given.

import { isMap, isSet } from 'node:util/types';
import { cudaError } from '@cu/base';
import type { Graph } from '@cu/context';
import { isHolder } from '@cu/context/internal';
import { isPlainObject } from './arguments.ts';
import type { NDArray } from './ndarray.ts';

/** The most that a Set holds. */
const maxContainers = 2 ** 24;

/** Reading a container of this many plain values again costs less than remembering it. */
const maxLeafSize = 16;

/** V8 keeps `new Array(length)` past this length as a table of the indices in use, which may be very few. */
const maxDenseLength = 2 ** 25;

/** Calls `visit` with the arrays in `root`, at any depth, until it returns true. An array may come twice. */
export function findArrays(call: string, root: unknown, visit: (x: NDArray) => boolean): void {
  if (isHolder<NDArray>(root, 'NDArray')) return void visit(root);
  // A Set's iterator reaches what is added meanwhile, and each thing once, so neither depth nor cycles matter.
  const containers = new Set<unknown>().add(root);
  for (const container of containers) {
    for (const value of contentsOf(container) ?? []) {
      if (!isObject(value)) continue;
      if (isHolder<NDArray>(value, 'NDArray')) {
        if (visit(value)) return;
      } else if (!containers.has(value) && !isLeaf(value)) {
        if (containers.size === maxContainers) throw tooManyContainers(call);
        containers.add(value);
      }
    }
  }
}

/** What a container holds. Getters are not called, since they could throw, or make new arrays. */
export function contentsOf(value: unknown): Iterable<unknown> | undefined {
  if (!isObject(value)) return undefined;
  if (Array.isArray(value)) return isSparse(value) ? Object.values(value) : value;
  if (isSet(value)) return value;
  if (isHolder<Graph>(value, 'Graph')) return [value.result];
  if (isMap(value)) return keysAndValues(value);
  if (!isPlainObject(value)) return undefined;
  return Reflect.ownKeys(value).map((key) => Object.getOwnPropertyDescriptor(value, key)?.value);
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

function isSparse(list: readonly unknown[]): boolean {
  return list.length > maxDenseLength && !(0 in list && 1 in list && list.length >>> 1 in list);
}

function* keysAndValues(map: ReadonlyMap<unknown, unknown>): Generator<unknown> {
  yield* map.keys();
  yield* map.values();
}

/** Whether it is no container, or a small one with no objects in it, as the rows and the items of `toArray` can be. */
function isLeaf(value: object): boolean {
  let count = 0;
  for (const inner of contentsOf(value) ?? []) if (isObject(inner) || ++count > maxLeafSize) return false;
  return true;
}

function tooManyContainers(call: string): Error {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} cannot search more than ${maxContainers} nested lists and objects for arrays.`,
    'Hold large data in a typed array, as data() gives, or in an instance of a class, which is not searched.',
  );
}

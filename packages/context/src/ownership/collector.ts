// What cu needs of V8's garbage collector, all of which works inside a synchronous loop, where no finalizer runs.

import { inspect } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { createContext, runInContext, runInNewContext } from 'node:vm';

type Gc = (options?: { type: 'minor' }) => void;

let gc: Gc | undefined;
let realm: object | undefined;

/** Collects the young generation. That takes about 0.1 ms however large the heap is, and clears no `WeakRef`. */
export function collectYoungObjects(): void {
  gc ??= findGc();
  gc({ type: 'minor' });
}

/** Collects the whole heap. */
export function collectAllObjects(): void {
  gc ??= findGc();
  releaseWeakTargets();
  gc();
}

/**
 * V8 keeps the target of a `WeakRef` that has been made or read until the next microtask checkpoint. This realm has a
 * microtask queue of its own, so running a script in it passes a checkpoint and runs none of the program's microtasks.
 */
export function releaseWeakTargets(): void {
  realm ??= createContext({}, { microtaskMode: 'afterEvaluate' });
  runInContext('0', realm);
}

/**
 * Calls the `inspect.custom` method of each member of `set`, which must return ''. Only `inspect` can list a `WeakSet`.
 * Returns false if it was cut short: `inspect` takes a stack overflow for a reason to stop, and says so only in its text.
 */
export function visitMembers(set: WeakSet<object>): boolean {
  const options = {
    showHidden: true,
    customInspect: true,
    depth: 1,
    maxArrayLength: null,
    compact: true,
    colors: false,
  };
  return /^WeakSet \{[\s,]*\}$/.test(inspect(set, options));
}

/** The flag is the process's: while it is set, each new Worker gets a global `gc`. Another thread may clear it too soon. */
function findGc(): Gc {
  const inNewRealm = (): Gc | undefined => runInNewContext('globalThis.gc');
  let found = inNewRealm();
  while (!found) {
    setFlagsFromString('--expose-gc');
    found = inNewRealm();
    setFlagsFromString('--no-expose-gc');
  }
  return found;
}

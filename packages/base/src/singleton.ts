// A process may hold several copies of these packages. They work as one if they agree on the shape of what they share.

import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { cudaError } from './error.ts';

/** Goes up with any change to what copies share: singletons, internal objects, the ledger's layout or tokens. */
export const protocol = 8;

interface Stamped<T> {
  readonly protocol: number;
  readonly value: T;
}

/** Throws unless something that another copy made can be used by this one. */
export function checkProtocol(theirs: number, what: string): void {
  if (theirs === protocol) return;
  throw cudaError(
    'CU_VERSION_MISMATCH',
    `Two copies of the @cu packages in this process cannot share ${what}: one speaks protocol ${protocol}, the other ${theirs}.`,
    'Find them with `npm ls @cu/driver`, and bring them to one version (`npm dedupe`).',
  );
}

function unstamp<T>(stamped: Stamped<T>, name: string): T {
  checkProtocol(stamped.protocol, name);
  return stamped.value;
}

/** The one value of this name on this thread, whichever copy made it. */
export function singleton<T>(name: string, make: () => T): T {
  const registry = globalThis as Record<symbol, Stamped<T> | undefined>;
  const key = Symbol.for(`cu.${name}`);
  registry[key] ??= { protocol, value: make() };
  return unstamp(registry[key], name);
}

/** What this thread, or one that started it, last bequeathed under this name. */
export function inherited<T>(name: string): T | undefined {
  const stamped = getEnvironmentData(`cu.${name}`) as Stamped<T> | undefined;
  return stamped && unstamp(stamped, name);
}

/** Gives a copy of `value` to every Worker that this thread starts from now on, and to their Workers. */
export function bequeath<T>(name: string, value: T): T {
  setEnvironmentData(`cu.${name}`, { protocol, value } satisfies Stamped<T>);
  return value;
}

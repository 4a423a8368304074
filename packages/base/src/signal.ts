import { checkOptions, invalid } from './checks.ts';

const listeners = new WeakMap<AbortSignal, Set<(reason: unknown) => void>>();

/** Throws unless `signal` is absent or is a signal that has not been aborted. */
export function checkSignal(call: string, signal: AbortSignal | undefined): void {
  if (signal === undefined) return;
  if (typeof signal?.throwIfAborted !== 'function' || typeof signal.addEventListener !== 'function') {
    throw invalid(call, 'an AbortSignal for "signal"', signal);
  }
  signal.throwIfAborted();
}

/** The signal of a wait that takes no other option, after checking both. */
export function signalOf(
  call: string,
  options: { readonly signal?: AbortSignal } | undefined,
): AbortSignal | undefined {
  checkOptions(call, options, ['signal']);
  checkSignal(call, options?.signal);
  return options?.signal;
}

/** Calls `listener` if `signal` aborts, until the function that it returns is called. */
export function onAbort(signal: AbortSignal, listener: (reason: unknown) => void): () => void {
  const all = listeners.get(signal) ?? listen(signal);
  all.add(listener);
  return () => all.delete(listener);
}

/** Node warns at a signal's eleventh listener, so ours share one. */
function listen(signal: AbortSignal): Set<(reason: unknown) => void> {
  const all = new Set<(reason: unknown) => void>();
  listeners.set(signal, all);
  signal.addEventListener('abort', () => {
    for (const listener of all) listener(signal.reason);
  });
  return all;
}

/** Settles as `work` does, unless `signal` aborts first. The work goes on either way. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason);
    work.then(resolve, reject).finally(onAbort(signal, reject));
  });
}

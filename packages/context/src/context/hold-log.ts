// A Worker that is terminated runs no clean-up. So a Worker logs its holds in the ledger, and the thread that started it
// gives them up when it has gone (../reaper.ts). A hold is logged after it is taken, and struck out before it is given up:
// a Worker that is stopped in between leaks it, and nothing is ever released twice.

import { subscribe } from 'node:diagnostics_channel';
import { threadId, type Worker } from 'node:worker_threads';
import { bequeath, hasCode, inherited, singleton } from '@cu/base';
import { defineKind } from '../ownership/kind.ts';
import type { Ledger } from '../ownership/ledger.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { ContextState } from './context-state.ts';

/**
 * Says that a thread has a log, which is to be read when `worker` ends. Its handle is the `identity` of the thread's presence.
 * A thread has one for each of its `enclosingWorkers`, and the first counts its holds of the context.
 */
const logHeaderKind = defineKind({
  name: 'hold log',
  fields: ['worker'],
  cells: ['contextHolds'],
  isBookkeeping: true,
});
/** One hold of the entry whose `identity` is its handle. */
const holdKind = defineKind({ name: 'hold', fields: ['presence'], isBookkeeping: true });

/** The numbers of the watched Workers whose end also ends this thread: its own, and its ancestors'. */
const enclosingWorkers = singleton('enclosingWorkers', () => inherited<readonly number[]>('enclosingWorkers') ?? []);

/** Calls `onStart` for each Worker that this thread starts, with a number that no other Worker has. */
export function numberWorkers(onStart: (worker: Worker, number: number) => void): void {
  let next = threadId * 2 ** 32;
  bequeath('enclosingWorkers', [next, ...enclosingWorkers]);
  subscribe('worker_threads', (message) => {
    const number = next++;
    bequeath('enclosingWorkers', [next, ...enclosingWorkers]);
    onStart((message as { worker: Worker }).worker, number);
  });
}

/** What this thread holds in one context. */
export class HoldLog {
  readonly #context: ContextState;
  readonly #headers: LedgerEntry<'worker', 'contextHolds'>[];

  private constructor(context: ContextState) {
    this.#context = context;
    this.#headers = enclosingWorkers.map((worker) => context.own(logHeaderKind, context.presence.identity, { worker }));
  }

  /** A new log, unless no thread would read it. */
  static of(context: ContextState): HoldLog | undefined {
    return enclosingWorkers.length > 0 ? new HoldLog(context) : undefined;
  }

  /** Logs a hold of a resource. Remove the result before giving that up. */
  add(entry: LedgerEntry): LedgerEntry | undefined {
    try {
      return this.#context.own(holdKind, entry.identity, { presence: this.#context.presence.identity });
    } catch (error) {
      // A full ledger must not fail a call that has already got its resource.
      if (hasCode(error, 'CU_TOO_MANY_RESOURCES')) return undefined;
      throw error;
    }
  }

  /** Counts a hold of the context itself in or out. */
  count(step: 1 | -1): void {
    const first = this.#headers[0];
    if (first?.isLive) first.add('contextHolds', step);
  }

  /** For a thread that has given everything up by itself. */
  close(): void {
    for (const header of this.#headers) header.remove();
  }
}

/** Whether the Worker with this number has left a log in a context, or one below it has. */
export function hasLeftLog(ledger: Ledger, context: LedgerEntry, worker: number): boolean {
  return ledger.entries(context.identity, logHeaderKind).some((header) => header.get('worker') === worker);
}

/** Erases those logs, and returns their holds, which are now the caller's to give up. */
export function takeLogs(context: ContextState, worker: number): { entries: LedgerEntry[]; contextHolds: number } {
  const { ledger } = context;
  const all = context.entries(logHeaderKind);
  const presences = new Set(all.filter((each) => each.get('worker') === worker).map(({ handle }) => handle));
  let contextHolds = 0;
  for (const header of all.filter(({ handle }) => presences.has(handle))) {
    const count = header.load('contextHolds');
    if (header.remove()) contextHolds += count;
  }
  for (const presence of presences) ledger.identified(presence).remove();
  const holds = context.entries(holdKind).filter((hold) => presences.has(hold.get('presence')) && hold.remove());
  return { entries: holds.map(({ handle }) => ledger.identified(handle)).filter(({ isLive }) => isLive), contextHolds };
}

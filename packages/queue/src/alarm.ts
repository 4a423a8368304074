// A queue's promises cause no unhandled rejection, so a failure that nobody awaits would pass in silence. A promise can be
// awaited long after its queue was disposed, so the warning is given only when that can no longer happen.

import { inspect } from 'node:util';
import { CudaError } from '@cu/driver';
import { warn, warnDirectly } from '@cu/driver/internal';

/** A failure as text, since the error itself could keep its queue from being collected. */
interface Report {
  readonly text: string;
  /** A finding that nobody was told of fails the process, also if a queue's wait took it from the simulator. */
  readonly isFinding: boolean;
}

const unheard = new Set<Report>();
const collected = new FinalizationRegistry(sound);

function withdraw(report: Report): boolean {
  const wasDue = unheard.delete(report);
  if (unheard.size === 0) process.off('exit', soundAll);
  return wasDue;
}

function sound(report: Report): void {
  if (!withdraw(report)) return;
  if (report.isFinding) process.exitCode ||= 1;
  warn('CU_QUEUE_FAILED', 'A queue failed, and nothing awaited it. Await queue.done() to get this error:', report.text);
}

function soundAll(): void {
  warnDirectly();
  for (const report of unheard) sound(report);
}

/** Warns of a line's failure if the program has not heard of it when the line is collected, or the thread ends. */
export class Alarm {
  /** An item is rejected before its line fails. */
  #lastHeard: { readonly error: unknown } | undefined;
  #failure: { readonly error: unknown; readonly report: Report } | undefined;

  /** Notes the line's first failure. */
  set(error: unknown): void {
    if (this.#lastHeard && Object.is(this.#lastHeard.error, error)) return;
    const isFinding = error instanceof CudaError && error.code.startsWith('CU_SIM_') && error.code !== 'CU_SIM_ENDED';
    const report = { text: inspect(error, { customInspect: false }), isFinding };
    this.#failure = { error, report };
    if (unheard.size === 0) process.on('exit', soundAll);
    unheard.add(report);
    collected.register(this, report);
  }

  /** Notes that the program has been given `error`, or is itself the source of it. */
  heard(error: unknown): void {
    this.#lastHeard = { error };
    if (this.#failure && Object.is(this.#failure.error, error)) withdraw(this.#failure.report);
  }
}

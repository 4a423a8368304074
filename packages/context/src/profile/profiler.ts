// Watches this thread's work for all the profiles that are being taken of it.

import { AsyncLocalStorage } from 'node:async_hooks';
import { threadId } from 'node:worker_threads';
import { callSite } from '@cu/base';
import type { ContextState } from '../context/context-state.ts';
import { accountOf } from '../memory/account.ts';
import { type Caller, type Profiler, profiling, type RangeCall, type Work } from '../stream/profiling.ts';
import type { StreamState } from '../stream/stream-state.ts';
import type { ProfileLog } from './log.ts';
import { type Timer, timerOf } from './timer.ts';

/** The profiler of this thread, from the start of a profile until none is left. */
export class ThreadProfiler implements Profiler {
  /** The ranges that each async task is inside. */
  readonly ranges = new AsyncLocalStorage<readonly RangeCall[]>();
  #logs: readonly ProfileLog[] = [];
  readonly #timers = new Set<Timer>();
  readonly #streamNumbers = new WeakMap<StreamState, number>();
  #streamCount = 0;
  #rangeCount = 0;

  /** This thread's profiler, if a profile is being taken. */
  static get active(): ThreadProfiler | undefined {
    return profiling.profiler as ThreadProfiler | undefined;
  }

  /** Has this thread's work written to `log`, until `stop`. */
  static start(log: ProfileLog): ThreadProfiler {
    const profiler = ThreadProfiler.active ?? new ThreadProfiler();
    profiler.#logs = [...profiler.#logs, log];
    profiling.profiler = profiler;
    return profiler;
  }

  /** Stops writing new work to `log`. It still gets the times of the operations that have been enqueued. */
  stop(log: ProfileLog): void {
    this.#logs = this.#logs.filter((other) => other !== log);
    if (this.#logs.length > 0) return;
    profiling.profiler = undefined;
    // On Node 20, a storage that is in use slows every promise down.
    this.ranges.disable();
  }

  /** The logs that are being written. The list is replaced, never changed. */
  get logs(): readonly ProfileLog[] {
    return this.#logs;
  }

  /** The ranges that work is inside, if it is inside a new one of this name. */
  nest(name: string): readonly RangeCall[] {
    return [...(this.ranges.getStore() ?? []), { id: ++this.#rangeCount, name }];
  }

  caller(): Caller {
    return { site: callSite(), ranges: this.ranges.getStore() ?? [] };
  }

  measure(stream: StreamState, { caller, ...work }: Work, enqueue: () => void): void {
    const { context } = stream;
    const logs = this.#logs;
    context.within(() => {
      const operation = {
        ...work,
        ...(caller ?? this.caller()),
        threadId,
        device: context.ordinal,
        contextId: context.id,
        stream: this.#numberOf(stream),
        liveBytes: accountOf(context).liveBytes,
        isSimulated: context.ownsTime,
      };
      this.noteMemory(context, operation.liveBytes);
      // A transfer may block the host until it is done. And it must not wait for room on a multiprocessor, as the blocker does.
      this.#timerIn(context).time(stream, enqueue, { blocks: work.kind !== 'transfer' }, (timing) => {
        for (const log of logs) log.addOperation(operation, timing);
      });
      for (const log of logs) log.awaitedCount++;
    });
  }

  noteMemory(context: ContextState, liveBytes: number): void {
    for (const log of this.#logs) log.noteMemory(context, liveBytes);
  }

  /** Gives the logs the operations that have finished, without waiting. It throws what a wait for them would. */
  read(): void {
    for (const timer of this.#timers) {
      try {
        timer.read();
      } catch (error) {
        timer.abandon();
        throw error;
      }
    }
  }

  #timerIn(context: ContextState): Timer {
    const timer = timerOf(context);
    if (!this.#timers.has(timer)) timer.setClock();
    this.#timers.add(timer);
    return timer;
  }

  #numberOf(stream: StreamState): number {
    if (stream.handle === null) return 0;
    if (!this.#streamNumbers.has(stream)) this.#streamNumbers.set(stream, ++this.#streamCount);
    return this.#streamNumbers.get(stream) as number;
  }
}

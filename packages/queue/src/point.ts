import type { Token } from '@cu/context';
import type { Marker } from '@cu/context/internal';
import { noteWait } from './deadlock.ts';
import type { Item, Work } from './item.ts';
import type { Scheduler } from './scheduler.ts';
import { SharedPoint } from './shared-point.ts';

/** The place in a queue after the items that it had when `mark()` was called. It needs no disposing. */
export class QueuePoint {
  readonly #item: Item<Marker>;
  #shared: SharedPoint | undefined;

  /** @internal */
  constructor(scheduler: Scheduler) {
    const run = (): Marker => {
      scheduler.streamState.flush();
      const marker = scheduler.streamState.mark();
      this.#shared?.record(marker);
      return marker;
    };
    this.#item = scheduler.add({ kind: 'step', isPrivate: true, run });
  }

  /** A value for `postMessage` or `workerData`, which queues of any thread can `waitFor`, any number of times. */
  share(): Token<QueuePoint> {
    this.#shared ??= new SharedPoint(this.#item);
    return this.#shared.token as unknown as Token<QueuePoint>;
  }

  /** @internal */
  static itemOf(value: unknown): Item<Marker> | undefined {
    return typeof value === 'object' && value !== null && #item in value ? value.#item : undefined;
  }
}

/** Adds a wait for a point of this thread: in JavaScript until the point is in its stream, and then on the device. */
export function addWait(scheduler: Scheduler, point: Item<Marker>, signal: AbortSignal | undefined): Item<void> {
  scheduler.streamState.context.checkSameBackend('queue.waitFor', point.scheduler.streamState.context);
  const { reporter } = point.scheduler;
  const run: Work<void>['run'] = (item) => {
    const wait = (marker: Marker): void => {
      if (!item.outcome) scheduler.streamState.waitFor(marker);
    };
    const fail = (error: unknown): never => {
      if (!item.outcome) scheduler.reporter.inherit(reporter, error);
      throw error;
    };
    return point.outcome && 'value' in point.outcome ? wait(point.outcome.value) : point.promise.then(wait, fail);
  };
  const item = scheduler.add({ kind: 'barrier', run, signal });
  if (item.outcome) return item;
  noteWait(item, point);
  // A failure of the point's queue may yet be handled through this queue.
  reporter.hold();
  const release = (): void => reporter.release();
  item.unwatched().then(release, release);
  return item;
}

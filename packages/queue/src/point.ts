import type { Token } from '@cu/context';
import { checkSameBackend, type Marker } from '@cu/context/internal';
import { noteWait } from './deadlock.ts';
import type { Item, Work } from './item.ts';
import type { Line } from './line.ts';
import { SharedPoint } from './shared-point.ts';

/** The place in a queue after the items that it had when `mark()` was called. It needs no disposing. */
export class QueuePoint {
  readonly #item: Item<Marker>;
  #shared: SharedPoint | undefined;

  /** @internal */
  constructor(line: Line) {
    const run = (): Marker => {
      line.timeline.flush();
      const marker = line.timeline.mark();
      this.#shared?.record(marker);
      return marker;
    };
    this.#item = line.add({ kind: 'step', isPrivate: true, run });
  }

  /** A value for `postMessage` or `workerData`, which queues of any thread can `waitFor`, any number of times. */
  share(): Token<QueuePoint> {
    this.#shared ??= new SharedPoint(this.#item);
    return this.#shared.token;
  }

  /** @internal */
  static itemOf(value: unknown): Item<Marker> | undefined {
    return typeof value === 'object' && value !== null && #item in value ? value.#item : undefined;
  }
}

/** Adds a wait for a point of this thread: in JavaScript until the point is in its stream, and then on the device. */
export function addWait(line: Line, point: Item<Marker>, signal: AbortSignal | undefined): Item<void> {
  checkSameBackend('queue.waitFor', line.timeline.context, point.line.timeline.context);
  const { alarm } = point.line;
  const run: Work<void>['run'] = (item) => {
    const wait = (marker: Marker): void => {
      if (!item.outcome) line.timeline.waitFor(marker);
    };
    const fail = (error: unknown): never => {
      if (!item.outcome) line.alarm.inherit(alarm, error);
      throw error;
    };
    return point.outcome && 'value' in point.outcome ? wait(point.outcome.value) : point.promise.then(wait, fail);
  };
  const item = line.add({ kind: 'barrier', run, signal });
  if (item.outcome) return item;
  noteWait(item, point);
  // A failure of the point's queue may yet be heard of through this one.
  alarm.hold();
  const release = (): void => alarm.release();
  item.unwatched().then(release, release);
  return item;
}

import { type CudaError, cudaError } from '@cu/base';
import { EventFlag, type StreamHandle } from '@cu/driver';
import type { Capture } from './capture.ts';
import { Marker } from './marker.ts';
import { Timeline } from './timeline.ts';

/** A private stream that records into a capture. Its markers are edges of the graph: only other lanes can wait for them. */
export class Lane extends Timeline {
  override readonly capture: Capture;
  /** The point after its last work, once something has asked for that. */
  #tip: Marker | undefined;
  #markerCount = 0;

  constructor(capture: Capture, handle: StreamHandle) {
    super(capture.context, handle, { blocking: false });
    this.capture = capture;
  }

  override mark(): Marker {
    this.#tip ??= this.context.within((cu) => {
      const marker = new Marker(this, ++this.#markerCount);
      marker.event = cu.cuEventCreate(EventFlag.DISABLE_TIMING);
      this.capture.own('event', marker.event);
      cu.cuEventRecord(marker.event, this.handle);
      return marker;
    });
    return this.#tip;
  }

  /** As `mark`, but also after any work that foreign code has given its handle. */
  markAnew(): Marker {
    this.beforeWork();
    return this.mark();
  }

  override beforeWork(): void {
    this.#tip = undefined;
  }

  override isIdle(): never {
    throw cannotWait('This call');
  }

  override synchronize(): never {
    throw cannotWait('This call');
  }
}

/** The error for a call that a graph cannot record. */
export function notCapturable(call: string, reason: string, remedy: string): CudaError {
  return cudaError('CU_NOT_CAPTURABLE', `${call} cannot be used inside Graph.capture: ${reason}.`, remedy);
}

/** Throws `notCapturable` if `timeline` records into a graph. */
export function checkNotCapturing(call: string, timeline: Timeline, reason: string, remedy: string): void {
  if (timeline.capture) throw notCapturable(call, reason, remedy);
}

/** The error for a call that would have the host wait for recorded work. */
export function cannotWait(call: string): CudaError {
  return notCapturable(
    call,
    'it waits for work, which a capture records and does not run',
    'Call it after graph.launch().',
  );
}

/** Throws `cannotWait` if `timeline` records into a graph. */
export function checkCanWait(call: string, timeline: Timeline): void {
  if (timeline.capture) throw cannotWait(call);
}

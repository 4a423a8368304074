import { EventFlag, type StreamHandle } from '@cu/driver';
import { eventKind } from '../context/kinds.ts';
import { cannotWait } from '../stream/capture.ts';
import { streamsOf } from '../stream/context-streams.ts';
import { Marker } from '../stream/marker.ts';
import { StreamState } from '../stream/stream-state.ts';
import type { GraphCapture } from './capture.ts';

/** A private stream that records into a capture. Its markers are edges of the graph, which the host cannot wait for. */
export class CaptureStream extends StreamState {
  override readonly capture: GraphCapture;
  /** The point after its last work, once something has asked for that. */
  #tip: Marker | undefined;
  #markerCount = 0;

  constructor(capture: GraphCapture, handle: StreamHandle) {
    super(streamsOf(capture.context), handle, { blocking: false });
    this.capture = capture;
  }

  override mark(): Marker {
    this.#tip ??= this.context.within((cu) => {
      const marker = new Marker(this, ++this.#markerCount);
      marker.event = cu.cuEventCreate(EventFlag.DISABLE_TIMING);
      this.capture.own(eventKind, marker.event);
      cu.cuEventRecord(marker.event, this.handle);
      return marker;
    });
    return this.#tip;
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

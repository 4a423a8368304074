import { Access, Allocation, type ContextState, type Marker, pin, type Timeline } from '@cu/context/internal';
import { HeartbeatState } from './watchdog-protocol.ts';

/**
 * A word of pinned memory that the device sets while a rank's collective runs. The watchdog reads it without the driver,
 * which a stuck collective can hold up. As each collective writes it, it also orders a rank's work across streams.
 */
export class Heartbeat {
  readonly word: Int32Array;
  readonly #allocation: Allocation;
  /** The point after the last collective. Where that is not known, as in a graph, it is the end of its stream. */
  #end: Marker | Timeline | undefined;

  constructor(context: ContextState) {
    const { row, memory, byteOffset } = pin(context, 'pinnedMemory', Int32Array.BYTES_PER_ELEMENT);
    this.word = new Int32Array(memory, byteOffset, 1);
    const pointer = context.within((cu) => cu.cuMemHostGetDevicePointer(this.word, 0));
    this.#allocation = new Allocation(row, context, undefined, pointer).track();
  }

  /** The point after all the collectives so far, if there have been any. */
  get end(): Marker | undefined {
    if (this.#end && 'mark' in this.#end) this.#end = this.#end.mark();
    return this.#end;
  }

  /** Comes before a group's calls of NCCL. */
  start(timeline: Timeline): void {
    this.#set(timeline, HeartbeatState.Running);
    if (!timeline.capture) this.#end = timeline;
  }

  /** Comes after NCCL has launched them. */
  stop(timeline: Timeline): void {
    this.#set(timeline, HeartbeatState.Idle);
    if (timeline.capture) {
      timeline.capture.holdings.beforeEachLaunch((launcher) => {
        this.#end = launcher;
      });
    } else {
      this.#allocation.afterCopy(timeline, { wrote: true });
      this.#end = timeline.mark();
    }
  }

  dispose(): void {
    this.#allocation.end();
  }

  #set(timeline: Timeline, beat: HeartbeatState): void {
    const allocation = this.#allocation;
    allocation.beforeKernel(timeline, Access.Write, 0, this.word.byteLength);
    timeline.enqueue((cu, stream) => cu.cuMemsetD32Async(allocation.pointer, beat, 1, stream));
  }
}

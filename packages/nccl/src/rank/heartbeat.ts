import { Allocation, type ContextState, type Marker, type StreamState } from '@cu/context/internal';
import { HeartbeatState } from './watchdog-protocol.ts';

/**
 * A word of pinned memory that the device sets while a rank's collective runs. The watchdog reads it without the driver,
 * which a stuck collective can hold up. As each collective writes it, it also orders a rank's work across streams.
 */
export class Heartbeat {
  readonly word: Int32Array;
  readonly #allocation: Allocation;
  /** The point after the last collective. Where that is not known, as in a graph, it is the end of its stream. */
  #end: Marker | StreamState | undefined;

  constructor(context: ContextState) {
    [this.#allocation, this.word] = Allocation.pinWords(context, 1);
  }

  /** The point after all the collectives so far, if there have been any. */
  get end(): Marker | undefined {
    if (this.#end && 'mark' in this.#end) this.#end = this.#end.mark();
    return this.#end;
  }

  /** Comes before a group's calls of NCCL. */
  start(stream: StreamState): void {
    this.#set(stream, HeartbeatState.Running);
    if (!stream.isCapturing) this.#end = stream;
  }

  /** Comes after NCCL has launched them. */
  stop(stream: StreamState): void {
    this.#set(stream, HeartbeatState.Idle);
    if (stream.isCapturing) {
      stream.beforeEachLaunch((launcher) => {
        this.#end = launcher;
      });
    } else {
      this.#allocation.afterCopy(stream, { wrote: true });
      this.#end = stream.mark();
    }
  }

  dispose(): void {
    this.#allocation.release();
  }

  #set(stream: StreamState, beat: HeartbeatState): void {
    const allocation = this.#allocation;
    stream.declareAccess({ reads: [], writes: [{ allocation, start: 0, end: this.word.byteLength }] });
    stream.enqueue((cu, handle) => cu.cuMemsetD32Async(allocation.pointer, beat, 1, handle));
  }
}

// Memory that is allocated inside a capture is ordinary memory, which the graph holds. The driver's own memory nodes would
// not do: a graph that leaves one unfreed cannot be launched twice.
//
// A temporary's memory is reused for what is written whole as it is made, such as an operation's result. Nobody can tell,
// since each launch writes that again after the temporary's last use. Blank memory, from `alloc` or `empty`, may turn out to
// be the graph's input, which the temporary's work would overwrite. So it is new, unless too much would lie unused.

import { formatBytes, hasCode, unlessRefused } from '@cu/base';
import { Allocation } from '../memory/allocation.ts';
import { Span } from '../memory/span.ts';
import { collectAll } from '../ownership/pacing.ts';
import type { Access } from '../stream/access.ts';
import { notCapturable } from '../stream/capture.ts';
import { HazardTracker } from '../stream/hazard-tracker.ts';
import type { Marker } from '../stream/marker.ts';
import type { StreamState } from '../stream/stream-state.ts';
import type { GraphCapture } from './capture.ts';

/** A temporary that the program is done with. */
interface FreeBlock {
  readonly allocation: Allocation;
  /** The points after the recorded work on it. */
  readonly ends: readonly Marker[];
}

/** Blank memory is new until a capture's unused temporaries take this part of the device. */
const maxFreeShare = 1 / 16;

/** The order of a capture's work on memory, and the reuse of its temporaries. */
export class CaptureMemory {
  readonly #capture: GraphCapture;
  readonly #hazards = new Map<Allocation, HazardTracker>();
  /** What has been allocated in the capture, and is still the program's. */
  readonly #made = new Set<Allocation>();
  /** Those of them that are blank, and were temporaries before. */
  readonly #reusedBlanks = new Set<Allocation>();
  /** By size. */
  readonly #blocks = new Map<number, FreeBlock[]>();
  #freeBytes = 0;
  #maxFreeBytes: number | undefined;

  constructor(capture: GraphCapture) {
    this.#capture = capture;
  }

  /** The hazard tracker for this capture's recorded work on an allocation. */
  hazardsOf(allocation: Allocation): HazardTracker {
    return this.#hazards.get(allocation) ?? this.#follow(allocation);
  }

  /** Notes that recorded work is about to be given these bytes, and returns `hazardsOf` them. */
  use(allocation: Allocation, access: Access, start: number, end: number): HazardTracker {
    this.#capture.resources.addBytes(allocation, access, start, end);
    return this.hazardsOf(allocation);
  }

  /** Allocates in a stream's order. */
  allocate(stream: StreamState, byteLength: number, isBlank: boolean): Allocation {
    const mayReuse = !isBlank || this.#hasTooMuchFree();
    const allocation = (mayReuse && this.#reuse(stream, byteLength)) || this.#allocateAnew(stream, byteLength);
    this.#made.add(allocation);
    const isReused = this.#hazards.has(allocation);
    if (isBlank && isReused) this.#reusedBlanks.add(allocation);
    // It starts without the errors of an earlier launch, or of a temporary.
    if (!isBlank || isReused) new Span(allocation, 0, allocation.byteLength).noteCopy(stream);
    return allocation;
  }

  /** Throws if blank memory that a temporary has used is about to outlive the capture. */
  checkSurvivors(): void {
    // It may only have been dropped.
    if (this.#reusedBlanks.size > 0) collectAll();
    const [survivor] = this.#reusedBlanks;
    if (!survivor) return;
    throw notCapturable(
      `Uninitialised memory of ${formatBytes(survivor.byteLength)} that outlives the capture`,
      'the capture has so many temporaries that this had to take the memory of one, whose work would overwrite it',
      'Allocate it before the capture, or allocate the temporaries once and use them again.',
    );
  }

  /** Takes note that nothing but graphs has `allocation` now. */
  offer(allocation: Allocation): void {
    this.#reusedBlanks.delete(allocation);
    if (!this.#made.delete(allocation) || !allocation.isUntouched) return;
    const ends = unlessRefused(
      () => this.hazardsOf(allocation).ends(),
      () => undefined,
    );
    if (!ends) return;
    const blocks = this.#blocks.get(allocation.byteLength) ?? [];
    blocks.push({ allocation, ends });
    this.#blocks.set(allocation.byteLength, blocks);
    this.#freeBytes += allocation.byteLength;
  }

  clear(): void {
    this.#hazards.clear();
    this.#made.clear();
    this.#reusedBlanks.clear();
    this.#blocks.clear();
  }

  #hasTooMuchFree(): boolean {
    const { cu, ordinal } = this.#capture.context;
    this.#maxFreeBytes ??= cu.cuDeviceTotalMem(ordinal) * maxFreeShare;
    return this.#freeBytes > this.#maxFreeBytes;
  }

  #follow(allocation: Allocation, born?: Marker): HazardTracker {
    const hazards = new HazardTracker(this.#capture.context, allocation.entry, born);
    this.#hazards.set(allocation, hazards);
    return hazards;
  }

  /** Takes only a free block whose work is behind the stream already, since a new edge would hold up a branch. */
  #reuse(stream: StreamState, byteLength: number): Allocation | undefined {
    const blocks = this.#blocks.get(byteLength) ?? [];
    const index = blocks.findLastIndex(({ ends }) => ends.every((end) => stream.isAfter(end)));
    return index < 0 ? undefined : this.#take(stream, blocks, index);
  }

  /** For a full device: takes the smallest free block that is large enough, even if that holds up a branch. */
  #reuseAny(stream: StreamState, byteLength: number): Allocation | undefined {
    const fitting = [...this.#blocks].filter(([size, blocks]) => size >= byteLength && blocks.length > 0);
    const blocks = fitting.sort(([a], [b]) => a - b)[0]?.[1];
    return blocks && this.#take(stream, blocks, 0);
  }

  #take(stream: StreamState, blocks: FreeBlock[], index: number): Allocation {
    const [{ allocation, ends }] = blocks.splice(index, 1) as [FreeBlock];
    this.#freeBytes -= allocation.byteLength;
    for (const end of ends) stream.waitFor(end);
    this.#follow(allocation, stream.mark());
    allocation.retain();
    return allocation;
  }

  #allocateAnew(stream: StreamState, byteLength: number): Allocation {
    try {
      const allocation = Allocation.create(this.#capture.outside, byteLength);
      this.#capture.resources.add(allocation);
      return allocation;
    } catch (error) {
      if (!hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY')) throw error;
      // Running out has had unreachable temporaries reclaimed, and those are free blocks now.
      const reused = this.#reuse(stream, byteLength) ?? this.#reuseAny(stream, byteLength);
      if (reused) return reused;
      throw error;
    }
  }
}

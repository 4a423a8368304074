// Memory that is allocated inside a capture is ordinary memory, which the graph holds. The driver's own memory nodes would
// not do: a graph that leaves one unfreed cannot be launched twice.
//
// A temporary's memory is reused for what is written whole as it is made, such as an operation's result. Nobody can tell,
// since each launch writes that again after the temporary's last use. Blank memory, from `alloc` or `empty`, may turn out to
// be the graph's input, which the temporary's work would overwrite. So it is new, unless too much would lie unused.

import { formatBytes, hasCode, unlessRefused } from '@cu/base';
import type { DeviceHandle } from '@cu/driver';
import { Allocation } from './allocation.ts';
import type { Capture } from './capture.ts';
import { notCapturable } from './lane.ts';
import type { Marker } from './marker.ts';
import { collectAll } from './pacing.ts';
import { Span } from './span.ts';
import { noteCopy } from './taint.ts';
import type { Timeline } from './timeline.ts';
import { type Access, Usage } from './usage.ts';

/** A temporary that the program is done with. */
interface Spare {
  readonly allocation: Allocation;
  /** The points after the recorded work on it. */
  readonly ends: readonly Marker[];
}

/** Blank memory is new until a capture's unused temporaries take this part of the device. */
const maxSpareShare = 1 / 16;

/** The order of a capture's work on memory, and the reuse of its temporaries. */
export class CaptureMemory {
  readonly #capture: Capture;
  readonly #usages = new Map<Allocation, Usage>();
  /** What has been allocated in the capture, and is still the program's. */
  readonly #made = new Set<Allocation>();
  /** Those of them that are blank, and were temporaries before. */
  readonly #reusedBlanks = new Set<Allocation>();
  /** By size. */
  readonly #spares = new Map<number, Spare[]>();
  #spareBytes = 0;
  #maxSpareBytes: number | undefined;

  constructor(capture: Capture) {
    this.#capture = capture;
  }

  /** What the lanes have been given of an allocation. */
  usageOf(allocation: Allocation): Usage {
    return this.#usages.get(allocation) ?? this.#follow(allocation);
  }

  /** Notes that recorded work is about to be given these bytes, and returns `usageOf` them. */
  use(allocation: Allocation, access: Access, start: number, end: number): Usage {
    this.#capture.holdings.addBytes(allocation, access, start, end);
    return this.usageOf(allocation);
  }

  /** Allocates in a lane's order. */
  allocate(lane: Timeline, byteLength: number, isBlank: boolean): Allocation {
    const mayReuse = !isBlank || this.#hasTooManySpares();
    const allocation = (mayReuse && this.#reuse(lane, byteLength)) || this.#allocateAnew(lane, byteLength);
    this.#made.add(allocation);
    const isReused = this.#usages.has(allocation);
    if (isBlank && isReused) this.#reusedBlanks.add(allocation);
    // It starts without the errors of an earlier launch, or of a temporary.
    if (!isBlank || isReused) noteCopy(lane, new Span(allocation, 0, allocation.row.size));
    return allocation;
  }

  /** Throws if blank memory that a temporary has used is about to outlive the capture. */
  checkSurvivors(): void {
    // It may only have been dropped.
    if (this.#reusedBlanks.size > 0) collectAll();
    const [survivor] = this.#reusedBlanks;
    if (!survivor) return;
    throw notCapturable(
      `Uninitialised memory of ${formatBytes(survivor.row.size)} that outlives the capture`,
      'the capture has so many temporaries that this had to take the memory of one, whose work would overwrite it',
      'Allocate it before the capture, or allocate the temporaries once and use them again.',
    );
  }

  /** Takes note that nothing but graphs has `allocation` now. */
  offer(allocation: Allocation): void {
    this.#reusedBlanks.delete(allocation);
    if (!this.#made.delete(allocation) || !allocation.isUntouched) return;
    const ends = unlessRefused(
      () => this.usageOf(allocation).ends(),
      () => undefined,
    );
    if (!ends) return;
    const spares = this.#spares.get(allocation.row.size) ?? [];
    spares.push({ allocation, ends });
    this.#spares.set(allocation.row.size, spares);
    this.#spareBytes += allocation.row.size;
  }

  clear(): void {
    this.#usages.clear();
    this.#made.clear();
    this.#reusedBlanks.clear();
    this.#spares.clear();
  }

  #hasTooManySpares(): boolean {
    const { cu, row } = this.#capture.context;
    this.#maxSpareBytes ??= cu.cuDeviceTotalMem(row.device as DeviceHandle) * maxSpareShare;
    return this.#spareBytes > this.#maxSpareBytes;
  }

  #follow(allocation: Allocation, born?: Marker): Usage {
    const usage = new Usage(this.#capture.context, allocation.row, born);
    this.#usages.set(allocation, usage);
    return usage;
  }

  /** Takes only a spare whose work is behind the lane already, since a new edge would hold up a branch. */
  #reuse(lane: Timeline, byteLength: number): Allocation | undefined {
    const spares = this.#spares.get(byteLength) ?? [];
    const index = spares.findLastIndex(({ ends }) => ends.every((end) => lane.isAfter(end)));
    return index < 0 ? undefined : this.#take(lane, spares, index);
  }

  /** For a full device: takes the smallest spare that is large enough, even if that holds up a branch. */
  #reuseAny(lane: Timeline, byteLength: number): Allocation | undefined {
    const fitting = [...this.#spares].filter(([size, spares]) => size >= byteLength && spares.length > 0);
    const spares = fitting.sort(([a], [b]) => a - b)[0]?.[1];
    return spares && this.#take(lane, spares, 0);
  }

  #take(lane: Timeline, spares: Spare[], index: number): Allocation {
    const [{ allocation, ends }] = spares.splice(index, 1) as [Spare];
    this.#spareBytes -= allocation.row.size;
    for (const end of ends) lane.waitFor(end);
    this.#follow(allocation, lane.mark());
    allocation.retain();
    return allocation;
  }

  #allocateAnew(lane: Timeline, byteLength: number): Allocation {
    try {
      const allocation = Allocation.create(this.#capture.outside, byteLength);
      this.#capture.holdings.add(allocation);
      return allocation;
    } catch (error) {
      if (!hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY')) throw error;
      // Running out has had unreachable temporaries reclaimed, and those are spares now.
      const spare = this.#reuse(lane, byteLength) ?? this.#reuseAny(lane, byteLength);
      if (spare) return spare;
      throw error;
    }
  }
}

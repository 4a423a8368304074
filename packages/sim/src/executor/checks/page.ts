/** A page has this many bytes of memory, as a power of two. */
export const PAGE_SHIFT = 12;
/** Gives the offset within a page. */
export const PAGE_MASK = (1 << PAGE_SHIFT) - 1;
/** No cell is longer than this power of two. */
export const MAX_CELL_SHIFT = 4;
const CLOSED = 31;
const MAX_THREAD_ID = 2 ** 31 - 1;

/** Records in a row of cells whose stamps are equal, and whose threads are evenly spaced. */
export interface Run {
  readonly cell: number;
  readonly length: number;
  readonly threadId: number;
  readonly step: number;
  readonly stamp: number;
}

/** A record, of two words, for each cell. */
export type Plane = Int32Array;

/** Clean planes by their length. Making one costs far more than clearing it, and most launches are small. */
const spare = new Map<number, Plane[]>();
const MAX_SPARE = 256;

function takePlane(length: number): Plane {
  return spare.get(length)?.pop() ?? new Int32Array(length);
}

function giveBack(plane: Plane): void {
  const planes = spare.get(plane.length) ?? [];
  spare.set(plane.length, planes);
  if (planes.length < MAX_SPARE) planes.push(plane.fill(0));
}

/** Where the run ends that starts with the record at `start`. */
function endOfRun(plane: Plane, start: number, step: number): number {
  const { length } = plane;
  const stamp = plane[start + 1] as number;
  let next = (plane[start] as number) + step;
  let at = start + 2;
  // Nearly all of closing a page is here, so rising numbers, none of which can be 0, are taken four at a time.
  if (step === 1 && next > 0) {
    for (; at + 8 <= length && next < MAX_THREAD_ID - 4; at += 8, next += 4) {
      const differences =
        ((plane[at + 7] as number) ^ stamp) |
        ((plane[at + 6] as number) ^ (next + 3)) |
        ((plane[at + 5] as number) ^ stamp) |
        ((plane[at + 4] as number) ^ (next + 2)) |
        ((plane[at + 3] as number) ^ stamp) |
        ((plane[at + 2] as number) ^ (next + 1)) |
        ((plane[at + 1] as number) ^ stamp) |
        ((plane[at] as number) ^ next);
      if (differences !== 0) break;
    }
  }
  for (; at < length && next !== 0 && plane[at] === next && plane[at + 1] === stamp; at += 2) next += step;
  return at;
}

/** Gives up, if there are more than `limit`. */
function runsIn(plane: Plane, limit: number): Run[] | undefined {
  const runs: Run[] = [];
  const { length } = plane;
  for (let at = 0; at < length; ) {
    const threadId = plane[at] as number;
    if (threadId === 0) {
      at += 2;
      continue;
    }
    if (runs.length === limit) return undefined;
    const stamp = plane[at + 1] as number;
    const step = at + 2 < length ? (plane[at + 2] as number) - threadId : 0;
    const end = endOfRun(plane, at, step);
    runs.push({ cell: at / 2, length: (end - at) / 2, threadId, step, stamp });
    at = end;
  }
  return runs;
}

/** What holds a page's planes, and must let go of them when it gains or loses one, or is closed. */
export interface PageWatcher {
  release(): void;
}

/** A set of the words of a page. Each method takes the offset of any byte of a word. */
class PolledWords {
  readonly #bits: number[] = Array(1 << (PAGE_SHIFT - 6)).fill(0);

  add(offset: number): void {
    (this.#bits[(offset & PAGE_MASK) >> 6] as number) |= 1 << ((offset >> 2) & 15);
  }

  has(offset: number): boolean {
    return ((this.#bits[(offset & PAGE_MASK) >> 6] as number) & (1 << ((offset >> 2) & 15))) !== 0;
  }
}

const PLANES = ['writes', 'reads', 'others'] as const;

/**
 * Who last touched each cell of a page of memory. A cell is as long as the narrowest access so far, so each is touched
 * whole. A plane exists once it has a record. A closed page keeps its planes as runs, which is next to nothing for the
 * usual kernel, whose neighbouring threads touch neighbouring cells. Otherwise each of the three planes takes 8 bytes a
 * cell, so scattered 4-byte accesses can cost 6 times the page's size, and scattered single bytes 24 times.
 */
export class Page {
  /** The last write. */
  writes: Plane | undefined;
  /** The last read. */
  reads: Plane | undefined;
  /** An earlier access that the last ones do not stand for, since they were not ordered after it. */
  others: Plane | undefined;
  /** The length of a cell as a power of two; for a closed page, more than any access has. */
  shift: number;
  openings = 1;
  #polled: PolledWords | undefined;
  #closedShift = 0;
  #runs: (Run[] | undefined)[] = [];
  #watchers: PageWatcher[] | undefined;

  constructor(
    readonly number: number,
    shift: number,
  ) {
    this.shift = shift;
  }

  get isClosed(): boolean {
    return this.shift === CLOSED;
  }

  get cellBytes(): number {
    return 1 << (this.isClosed ? this.#closedShift : this.shift);
  }

  /** The words that a thread has polled, which are therefore flags. */
  get polled(): PolledWords {
    this.#polled ??= new PolledWords();
    return this.#polled;
  }

  /** The offset in memory of the cell whose record is at this index of a plane. */
  offsetOf(at: number): number {
    return this.number * 2 ** PAGE_SHIFT + ((at >> 1) << this.shift);
  }

  /** Has a watcher released at the next change of its planes. */
  watch(watcher: PageWatcher): void {
    this.#watchers ??= [];
    if (!this.#watchers.includes(watcher)) this.#watchers.push(watcher);
  }

  newPlane(): Plane {
    this.#releaseWatchers();
    return takePlane(2 << (PAGE_SHIFT - this.shift));
  }

  /** Cuts its cells to this length. */
  refine(shift: number): void {
    const ratio = this.shift - shift;
    this.shift = shift;
    for (const name of PLANES) {
      const coarse = this[name];
      if (!coarse) continue;
      const fine = this.newPlane();
      for (let at = 0; at < fine.length; at++) fine[at] = coarse[((at >> (ratio + 1)) << 1) | (at & 1)] as number;
      giveBack(coarse);
      this[name] = fine;
    }
  }

  close(): void {
    if (this.isClosed) return;
    this.#releaseWatchers();
    this.#runs = PLANES.map((name) => {
      const plane = this[name];
      // A run takes the room of some sixteen words.
      const runs = plane && runsIn(plane, plane.length / 32);
      if (runs) this.#drop(name);
      return runs;
    });
    this.#closedShift = this.shift;
    this.shift = CLOSED;
  }

  open(): void {
    this.shift = this.#closedShift;
    this.openings++;
    for (const [index, name] of PLANES.entries()) {
      const runs = this.#runs[index];
      if (!runs) continue;
      const plane = this.newPlane();
      for (const { cell, length, threadId, step, stamp } of runs) {
        for (let each = 0; each < length; each++) {
          plane[2 * (cell + each)] = threadId + each * step;
          plane[2 * (cell + each) + 1] = stamp;
        }
      }
      this[name] = plane;
    }
    this.#runs = [];
  }

  /** Forgets all that an open page has seen. */
  clear(): void {
    this.#releaseWatchers();
    for (const name of PLANES) this.#drop(name);
    this.#polled = undefined;
  }

  /** All its records, the last writes first. */
  runs(): Run[] {
    const all: Run[] = [];
    for (const [index, name] of PLANES.entries()) {
      const plane = this[name];
      for (const run of (plane ? runsIn(plane, Infinity) : this.#runs[index]) ?? []) all.push(run);
    }
    return all;
  }

  #releaseWatchers(): void {
    if (this.#watchers === undefined) return;
    for (const watcher of this.#watchers) watcher.release();
    this.#watchers = undefined;
  }

  #drop(name: (typeof PLANES)[number]): void {
    const plane = this[name];
    if (plane) giveBack(plane);
    this[name] = undefined;
  }
}

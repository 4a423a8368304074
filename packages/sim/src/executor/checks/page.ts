/** A page has this many bytes of memory, as a power of two. */
export const PAGE_SHIFT = 12;
/** No cell is longer than this power of two. */
export const MAX_CELL_SHIFT = 4;
const CLOSED = 31;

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
    let end = at + 2;
    for (let next = threadId + step; end < length && next !== 0 && plane[end] === next && plane[end + 1] === stamp; ) {
      end += 2;
      next += step;
    }
    runs.push({ cell: at / 2, length: (end - at) / 2, threadId, step, stamp });
    at = end;
  }
  return runs;
}

const PLANES = ['writes', 'reads', 'others'] as const;

/**
 * Who last touched each cell of a page of memory. A cell is as long as the narrowest access so far, so each is touched
 * whole. A plane exists once it has a record. A closed page keeps its planes as runs, which is next to nothing for the
 * usual kernel, whose neighbouring threads touch neighbouring cells.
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
  #closedShift = 0;
  #runs: (Run[] | undefined)[] = [];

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

  newPlane(): Plane {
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
    for (const name of PLANES) this.#drop(name);
  }

  /** All its records, the last writes first. */
  runs(): Run[] {
    return PLANES.flatMap((name, index) => {
      const plane = this[name];
      return (plane ? runsIn(plane, Infinity) : this.#runs[index]) ?? [];
    });
  }

  #drop(name: (typeof PLANES)[number]): void {
    const plane = this[name];
    if (plane) giveBack(plane);
    this[name] = undefined;
  }
}

// What a tile kernel does, as found by a first tracing in which each tile has one element. It holds for every device.

import type { ScalarType } from '../../emit/types.ts';

/** The rows and the columns of a tile. */
export type TileShape = readonly [rows: number, columns: number];

/** One call of `load` for more than one row and one column. */
export interface LoadSite {
  /** The number of its array among the kernel's. */
  readonly array: number;
  readonly shape: TileShape;
  readonly byteLength: number;
  /** How many loops it is in. */
  readonly depth: number;
  /** Whether its array has been cut short, which a tensor map knows nothing of. */
  readonly isTruncated: boolean;
  /** The registers that say which tile it loads. */
  readonly registers: readonly string[];
  useCount: number;
  /** Whether its last use is in no branch or loop that the load is not in, so that its memory is free after that. */
  endsInScope: boolean;
  /** Whether it is multiplied or transposed. */
  needsShared: boolean;
}

/** The numbers of two arrays whose arguments may have memory in common. */
export type Overlap = readonly [number, number];

/** A tile kernel's loads, stores and tiles, from which its plan is made. */
export class Survey {
  /** The shapes of the tiles whose elements are in registers at some point, with the bytes of an element. */
  readonly inRegisters: { readonly shape: TileShape; readonly bytes: number }[] = [];
  readonly loads: LoadSite[] = [];
  /** The array of each call of `store`, and those that overlap it. */
  readonly stored: number[] = [];
  /** The arrays that it reads in any way. */
  readonly read = new Set<number>();
  /** Those of them whose elements the function itself reads, as the producers then do long before the consumers. */
  readonly readAhead = new Set<number>();
  /** The types of the factors of its products. */
  readonly factors = new Set<ScalarType>();
  /** Whether it does something along rows that needs each in one warp. */
  needsWholeRows = false;
  /** The registers in which `tile.forEach` gives the index of a row of tiles. */
  readonly rowIndexes: string[] = [];
  /** Whether it calls `tile.forEach`. */
  sharesOutTiles = false;
  /** Whether going through a tile of `tile.forEach` once more, without its stores, changes nothing. */
  mayRepeatTiles = false;
  /** The lines that all threads run alike. */
  uniformLines: readonly string[] = [];

  /** Counts a store to an array as one to each that overlaps it, and a read of those as one of it. */
  addOverlaps(overlaps: readonly Overlap[]): void {
    const written = overlaps
      .flatMap(([a, b]): Overlap[] => [
        [a, b],
        [b, a],
      ])
      .filter(([array]) => this.stored.includes(array));
    for (const [array, other] of written) {
      this.stored.push(other);
      if (this.read.has(other)) this.read.add(array);
    }
  }

  /** Whether some element of an array may be written after another thread has read or written it. */
  isRevisited(array: number): boolean {
    const storeCount = this.stored.filter((each) => each === array).length;
    return storeCount > 1 || (storeCount === 1 && this.read.has(array));
  }
}

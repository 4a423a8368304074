// Which elements of a matrix each lane of a warp holds. The PTX ISA leaves that open; this is as measured on sm_90.

import { FORMATS } from './formats.ts';
import { doubleOf, floatOf } from './scratch.ts';

/** The type of a matrix's elements. */
export interface Element {
  readonly name: string;
  readonly bits: number;
  /** The number that an element is, from its bits at the bottom of `lo`, or from both words of a double. */
  readonly decode: (lo: number, hi: number) => number;
}

const signed = (bits: number) => ({ bits, decode: (lo: number) => (lo << (32 - bits)) >> (32 - bits) });
const unsigned = (bits: number) => ({ bits, decode: (lo: number) => lo & ((1 << bits) - 1) });

/** The types of elements, by name. */
export const ELEMENTS: ReadonlyMap<string, Element> = new Map(
  Object.entries({
    f16: { bits: 16, decode: (lo: number) => FORMATS.f16.decode(lo) },
    bf16: { bits: 16, decode: (lo: number) => floatOf(lo << 16) },
    tf32: { bits: 32, decode: (lo: number) => floatOf(lo & ~0x1fff) },
    f32: { bits: 32, decode: floatOf },
    f64: { bits: 64, decode: doubleOf },
    s32: signed(32),
    s8: signed(8),
    u8: unsigned(8),
    s4: signed(4),
    u4: unsigned(4),
    b1: unsigned(1),
  }).map(([name, element]) => [name, { name, ...element }]),
);

/** A is `m` by `k`, B is `k` by `n`, and C and D are `m` by `n`. */
export interface MatrixShape {
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

/**
 * One matrix of `A * B + C`, spread over a warp. It is cut into tiles of 8 lines of 4 runs of elements, and each lane
 * has one run of each tile.
 */
export class Fragment {
  readonly rows: number;
  readonly columns: number;
  /** How many elements a run has. */
  readonly runLength: number;
  /** Whether a run lies along a row, or down a column. */
  readonly runsAlongRows: boolean;
  /** How many elements a lane holds. */
  readonly length: number;
  /** How many words they take. */
  readonly wordCount: number;
  /** How many registers an instruction names. For halves in A and B that is always 8: the words repeat. */
  readonly registerCount: number;
  /** `row * columns + column` for each element of lane 0, then of lane 1, and so on. */
  readonly places: Uint16Array;

  constructor(
    readonly role: 'a' | 'b' | 'c',
    { m, n, k }: MatrixShape,
    readonly element: Element,
  ) {
    this.rows = role === 'b' ? k : m;
    this.columns = role === 'a' ? k : n;
    this.runLength = role === 'c' ? 2 : Math.ceil(32 / element.bits);
    // The shape with 32 columns is the one with 32 rows, transposed.
    this.runsAlongRows = role === 'a' || (role === 'c' && n !== 32);
    this.length = (this.rows * this.columns) / 32;
    this.wordCount = (this.length * element.bits) / 32;
    this.registerCount = element.name === 'f16' && role !== 'c' ? 8 : this.wordCount / Math.ceil(element.bits / 32);

    const tiles = this.#tiles(role === 'b' && n !== 32);
    this.places = Uint16Array.from({ length: 32 * this.length }, (_, at) => {
      const [lane, index] = [Math.floor(at / this.length), at % this.length];
      const [firstLine, firstAlong] = tiles[Math.floor(index / this.runLength)] as [number, number];
      const line = firstLine + (lane >> 2);
      const along = firstAlong + (lane & 3) * this.runLength + (index % this.runLength);
      return this.runsAlongRows ? line * this.columns + along : along * this.columns + line;
    });
  }

  /** Puts the numbers that a lane holds, in `words` from `first` on, in their places in a row-major matrix. */
  unpack(lane: number, words: Int32Array, first: number, matrix: Float64Array): void {
    const { bits, decode } = this.element;
    for (let index = 0; index < this.length; index++) {
      const at = first + ((index * bits) >> 5);
      const value = decode((words[at] as number) >> ((index * bits) & 31), words[at + 1] ?? 0);
      matrix[this.places[lane * this.length + index] as number] = value;
    }
  }

  /** Where the tiles start, in the order of a lane's registers. */
  #tiles(goesAlongFirst: boolean): [line: number, along: number][] {
    const [lineCount, lineLength] = this.runsAlongRows ? [this.rows, this.columns] : [this.columns, this.rows];
    const [downBit, alongBit] = goesAlongFirst ? [2, 1] : [1, 2];
    return Array.from({ length: 8 }, (_, tile): [number, number] => [
      (tile & 4 ? 16 : 0) + (tile & downBit ? 8 : 0),
      tile & alongBit ? 4 * this.runLength : 0,
    ]).filter(([line, along]) => line < lineCount && along < lineLength);
  }
}

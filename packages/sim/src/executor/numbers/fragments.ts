// Which elements of a matrix each lane of a warp holds. For `wmma` the PTX ISA leaves that open; this is as on sm_90.

import { FORMATS, type Format } from './formats.ts';
import { valuesOf } from './halves.ts';
import { asFloat, asWords, doubleOf, floatOf } from './scratch.ts';

/** The most elements that an operand of any product has: B of a `wgmma` of single bits. */
export const MAX_ELEMENTS = 256 * 256;

/** The type of a matrix's elements. */
export interface Element {
  readonly name: string;
  readonly bits: number;
  /** The number that an element is, from its bits at the bottom of `lo`, or from both words of a double. */
  readonly decode: (lo: number, hi: number) => number;
  /** The bits of a sum that takes at most a word. */
  readonly encode?: (value: number) => number;
}

const signed = (bits: number) => ({ bits, decode: (lo: number) => (lo << (32 - bits)) >> (32 - bits) });
const unsigned = (bits: number) => ({ bits, decode: (lo: number) => lo & ((1 << bits) - 1) });

/** A format that is decoded by a table, which is made on first use. */
function tabulated(format: Format, bits: number): Pick<Element, 'bits' | 'decode'> {
  const mask = (1 << bits) - 1;
  let table: Float32Array | undefined;
  const decode = (lo: number): number => {
    table ??= valuesOf(format);
    return table[lo & mask] as number;
  };
  return { bits, decode };
}

function encodeFloat(value: number): number {
  asFloat[0] = value;
  return Number.isNaN(value) ? FORMATS.f32.encode(value, 'rn') : (asWords[0] as number);
}

/** The types of elements, by name. */
export const ELEMENTS: ReadonlyMap<string, Element> = new Map(
  Object.entries<Omit<Element, 'name'>>({
    e4m3: tabulated(FORMATS.e4m3, 8),
    e5m2: tabulated(FORMATS.e5m2, 8),
    f16: { ...tabulated(FORMATS.f16, 16), encode: (value) => FORMATS.f16.encode(value, 'rn') },
    bf16: { bits: 16, decode: (lo) => floatOf(lo << 16) },
    tf32: { bits: 32, decode: (lo) => floatOf(lo & ~0x1fff) },
    f32: { bits: 32, decode: floatOf, encode: encodeFloat },
    f64: { bits: 64, decode: doubleOf },
    s32: { ...signed(32), encode: (value) => value | 0 },
    s8: signed(8),
    u8: unsigned(8),
    s4: signed(4),
    u4: unsigned(4),
    b1: unsigned(1),
  }).map(([name, { bits, decode, encode }]) => [name, { name, bits, decode, encode }]),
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
  /** How many registers an instruction names. For halves in A and B of `wmma` that is always 8: the words repeat. */
  readonly registerCount: number;
  /** `row * columns + column` for each element of lane 0, then of lane 1, and so on. */
  readonly places: Uint16Array;

  constructor(
    readonly role: 'a' | 'b' | 'c',
    { m, n, k }: MatrixShape,
    readonly element: Element,
    isWmma: boolean,
  ) {
    this.rows = role === 'b' ? k : m;
    this.columns = role === 'a' ? k : n;
    this.runLength = role === 'c' ? 2 : Math.ceil(32 / element.bits);
    // The shape of `wmma` with 32 columns is the one with 32 rows, transposed.
    const isTransposed = isWmma && n === 32;
    this.runsAlongRows = role === 'a' || (role === 'c' && !isTransposed);
    this.length = (this.rows * this.columns) / 32;
    this.wordCount = (this.length * element.bits) / 32;
    const repeats = isWmma && element.name === 'f16' && role !== 'c';
    this.registerCount = repeats ? 8 : this.wordCount / Math.ceil(element.bits / 32);

    const tiles = this.#tiles(role === 'b' && !isTransposed ? 8 : 16);
    this.places = Uint16Array.from({ length: 32 * this.length }, (_, at) => {
      const [lane, index] = [Math.floor(at / this.length), at % this.length];
      const [firstLine, firstAlong] = tiles[Math.floor(index / this.runLength)] as [number, number];
      const line = firstLine + (lane >> 2);
      const along = firstAlong + (lane & 3) * this.runLength + (index % this.runLength);
      return this.runsAlongRows ? line * this.columns + along : along * this.columns + line;
    });
  }

  /** Where the tiles start, in the order of a lane's registers: down a band of lines, along it, and then to the next. */
  #tiles(bandLines: number): [line: number, along: number][] {
    const [lineCount, lineLength] = this.runsAlongRows ? [this.rows, this.columns] : [this.columns, this.rows];
    const tiles: [number, number][] = [];
    for (let band = 0; band < lineCount; band += bandLines) {
      for (let along = 0; along < lineLength; along += 4 * this.runLength) {
        for (let line = band; line < Math.min(band + bandLines, lineCount); line += 8) tiles.push([line, along]);
      }
    }
    return tiles;
  }
}

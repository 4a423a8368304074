// A tile in shared memory, laid out as the copy engine writes it and as `wgmma` reads it. Its inner axis is cut into spans
// of up to 128 bytes. A panel has one span of each outer line, and a swizzle spreads a span's chunks over the banks.

import { type ScalarType, valueTypes } from '../../emit/types.ts';
import { Pointer } from '../../language/pointer.ts';
import type { AnyValue } from '../../language/value.ts';
import type { Lines } from '../plan/distribution.ts';
import { chunkBytes, inMemoryOrder } from '../plan/layout.ts';
import type { Count } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';

/** A thread's elements of a tile, by its rows and then its columns. */
export type Elements = readonly (readonly AnyValue[])[];

/** A thread's element of a tile that may be broadcast. */
export function elementAt(elements: Elements, i: number, j: number): AnyValue {
  const row = (elements[i] ?? elements[0]) as readonly AnyValue[];
  return (row[j] ?? row[0]) as AnyValue;
}

/** The swizzle repeats after this many outer lines. */
const swizzleLines = 8;

/** The widest span that `byteCount` is a multiple of. */
export function spanFor(byteCount: number): number {
  return [128, 64, 32].find((bytes) => byteCount % bytes === 0) ?? chunkBytes;
}

/** The addresses of the elements of a tile in shared memory. */
export class SharedTile {
  readonly type: ScalarType;
  readonly shape: TileShape;
  readonly isRowMajor: boolean;
  /** Its address. */
  readonly base: Count;
  readonly elementBytes: number;
  /** The lengths of its axes, in the order of memory. */
  readonly outer: number;
  readonly inner: number;
  readonly spanBytes: number;
  readonly panelBytes: number;

  constructor(type: ScalarType, shape: TileShape, isRowMajor: boolean, base: Count) {
    this.type = type;
    this.shape = shape;
    this.isRowMajor = isRowMajor;
    this.base = base;
    this.elementBytes = valueTypes[type].bytes;
    [this.outer, this.inner] = inMemoryOrder(isRowMajor, shape) as [number, number];
    this.spanBytes = spanFor(this.inner * this.elementBytes);
    this.panelBytes = this.outer * this.spanBytes;
  }

  /** How many elements a span has. */
  get spanLength(): number {
    return this.spanBytes / this.elementBytes;
  }

  /** The same memory, with its rows as columns. */
  transposed(): SharedTile {
    return new SharedTile(this.type, [this.shape[1], this.shape[0]], !this.isRowMajor, this.base);
  }

  /** The same memory, with its outer lines as rows. */
  inMemoryOrder(): SharedTile {
    return this.isRowMajor ? this : this.transposed();
  }

  /** Gives the addresses at constant distances from an element. Those that the swizzle treats alike share a register. */
  around(row: Count, column: Count): (down: number, across: number) => Pointer {
    const { spanBytes, spanLength, panelBytes, elementBytes, isRowMajor } = this;
    const [outer, inner] = inMemoryOrder(isRowMajor, [row, column]) as [Count, Count];
    const known = new Map<number, Count>();
    const addressAt = (line: Count, position: Count): Count => {
      const inPanel = line.mulAdd(spanBytes, position.rem(spanLength).mul(elementBytes));
      const swizzled = inPanel.xor(inPanel.shr(3).and(spanBytes - chunkBytes));
      return position.div(spanLength).mulAdd(panelBytes, swizzled).add(this.base);
    };
    return (down, across) => {
      const [lines, positions] = inMemoryOrder(isRowMajor, [down, across]) as [number, number];
      const [nearLines, nearPositions] = [lines % swizzleLines, positions % spanLength];
      const key = nearLines * spanLength + nearPositions;
      const base = known.get(key) ?? addressAt(outer.add(nearLines), inner.add(nearPositions));
      known.set(key, base);
      const byteOffset = (lines - nearLines) * spanBytes + ((positions - nearPositions) / spanLength) * panelBytes;
      return new Pointer(this.type, { space: 'shared', base, byteOffset });
    };
  }

  /** Reads a thread's elements. */
  read(rows: Lines, columns: Lines): Elements {
    const at = this.around(rows.first, columns.first);
    const width = this.#widthFor(columns);
    const starts = columns.steps.filter((_, index) => index % width === 0);
    return rows.steps.map((down) => starts.flatMap((across) => at(down, across).load(0, width)));
  }

  /** Writes a thread's elements. */
  write(rows: Lines, columns: Lines, elements: Elements): void {
    const at = this.around(rows.first, columns.first);
    const width = this.#widthFor(columns);
    for (const [i, down] of rows.steps.entries()) {
      for (let j = 0; j < columns.steps.length; j += width)
        at(down, columns.steps[j] as number).store(0, elements[i]?.slice(j, j + width) as AnyValue[]);
    }
  }

  /** A thread's columns come in pairs. */
  #widthFor({ steps }: Lines): number {
    return this.isRowMajor && steps.length > 1 ? 2 : 1;
  }
}

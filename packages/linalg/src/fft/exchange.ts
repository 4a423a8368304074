// Where a tile's points lie in shared memory between two rounds.

import type { Round, Tile } from './tile.ts';

/** Point `p` of line `l` is element `l * pitch + p + floor(p / period) * padding`. */
export interface Exchange {
  readonly pitch: number;
  /** The length of the transforms so far. All points of a butterfly are then at constant distances from its first. */
  readonly period: number;
  readonly padding: number;
}

/** Shared memory serves this much at once, if no two threads want different words of a bank. */
const bankBytes = 128;
/** Later threads repeat the pattern of these, or nearly. */
const sampledThreads = 64;

/** For each round but the last, the smallest layout among those with the fewest bank conflicts. */
export function chooseExchanges(tile: Tile, elementBytes: number, sharedBytes: number): Exchange[] {
  const { length, lines, rounds } = tile;
  const banks = bankBytes / elementBytes;
  return rounds.slice(1).map((reader, index) => {
    const writer = rounds[index] as Round;
    const period = writer.kind === 'real' ? length : writer.span * writer.radix;
    const firstWritten = (at: number) =>
      writer.kind === 'real' ? at : Math.floor(at / writer.span) * period + (at % writer.span);
    const accesses = [sample(tile, writer, firstWritten), sample(tile, reader, (at) => at)];
    // A real round writes one point past the line.
    const points = length + (writer.kind === 'real' ? 1 : 0);
    const maxPadding = period === 1 || period === length ? 0 : Math.min(banks - 1, Math.ceil(period / 8));
    let best = { exchange: { pitch: points, period, padding: 0 }, cost: Number.POSITIVE_INFINITY };
    for (let padding = 0; padding <= maxPadding; padding++) {
      const least = points + (length / period) * padding;
      for (let pitch = least; pitch < least + banks && pitch * lines * elementBytes <= sharedBytes; pitch++) {
        const exchange = { pitch, period, padding };
        const cost = accesses.reduce((sum, points) => sum + conflicts(points, exchange, banks), 0);
        if (cost === 0) return exchange;
        if (cost < best.cost) best = { exchange, cost };
      }
    }
    return best.exchange;
  });
}

type Point = { readonly line: number; readonly position: number };

/** The first point that each of the first threads accesses. */
function sample({ lines }: Tile, { count, interleave }: Round, positionOf: (butterfly: number) => number): Point[] {
  return Array.from({ length: Math.min(sampledThreads, lines * count) }, (_, thread) => {
    const rest = Math.floor(thread / interleave);
    return { line: Math.floor(rest / count) * interleave + (thread % interleave), position: positionOf(rest % count) };
  });
}

/** How many more cycles the accesses take than they would without conflicts. */
function conflicts(points: readonly Point[], { pitch, period, padding }: Exchange, banks: number): number {
  const uses = new Uint8Array(banks);
  let total = 0;
  for (let first = 0; first < points.length; first += banks) {
    let most = 0;
    uses.fill(0);
    for (const { line, position } of points.slice(first, first + banks)) {
      const bank = (line * pitch + position + Math.floor(position / period) * padding) % banks;
      uses[bank] = (uses[bank] as number) + 1;
      most = Math.max(most, uses[bank] as number);
    }
    total += most - 1;
  }
  return total;
}

// The part of a scan that a warp does by itself.

import { threadIdx, type Value, warp } from '@cu/kernel';
import { selectEach } from '../element.ts';
import type { Scanner, State } from './scanner.ts';
import type { ScanTiling } from './tiling.ts';

/** Where a thread is in its tile. */
export interface ThreadIndices {
  readonly column: Value<'uint32'>;
  /** Among the lanes that share its line. */
  readonly position: Value<'uint32'>;
  /** The index of its warp, among those that share its line. */
  readonly rank: Value<'uint32'>;
  /** The index of its warp in the block. */
  readonly warpIndex: Value<'uint32'>;
  /** Among the lines of the tile. */
  readonly line: Value<'uint32'>;
}

/** The indices of the current thread. */
export function threadIndicesIn({ columns, positions, warps }: ScanTiling): ThreadIndices {
  const thread = threadIdx.x;
  const [lane, warpIndex] = [thread.and(31), thread.shr(5)];
  const column = lane.rem(columns);
  const lineInWarp = lane.div(columns * positions).mulAdd(columns, column);
  return {
    column,
    position: lane.div(columns).rem(positions),
    rank: warpIndex.rem(warps),
    warpIndex,
    line: warpIndex.div(warps).mulAdd(32 / positions, lineInWarp),
  };
}

/**
 * Scans one state from each lane of a line, and then the next of each, and so on. It gives, for each state, that of all
 * before it, and the state of them all.
 */
export function scanChunks(
  scanner: Scanner,
  { columns, positions }: ScanTiling,
  { position }: ThreadIndices,
  chunks: readonly State[],
): { before: State[]; total: State } {
  const lastLane = warp.lane.or((positions - 1) * columns);
  const fromBelow = (state: State, distance: number): State =>
    state.map((value) => warp.shuffleUp(value, distance * columns));

  const before: State[] = [];
  let total: State | undefined;
  const afterTotal = (state: State): State => (total ? scanner.combine(total, state) : state);
  for (let state of chunks) {
    for (let distance = 1; distance < positions; distance *= 2) {
      state = selectEach(position.ge(distance), scanner.combine(fromBelow(state, distance), state), state);
    }
    const earlier = total ?? scanner.identity();
    before.push(positions === 1 ? earlier : selectEach(position.eq(0), earlier, afterTotal(fromBelow(state, 1))));
    total = afterTotal(positions === 1 ? state : state.map((value) => warp.shuffle(value, lastLane)));
  }
  return { before, total: total as State };
}

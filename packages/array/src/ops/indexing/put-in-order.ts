// Stores by index that need no table of bids, since one thread, warp or block can see all the stores that compete.

import { dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { block, constant, range, select, variable, warp, when } from '@cu/kernel';
import { type AnyValue, instruction, warpSize } from '@cu/kernel/internal';
import { Addressing } from '../../codegen/addressing.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { launchGridStride, paramGroup, threadForEach, usualThreads as threads } from '../../schedule/grid-stride.ts';
import { loadCell, storeCell } from './cells.ts';
import type { Target, Targets } from './targets.ts';

/** Lines that are shorter leave most lanes idle, and few warps would do those that are longer. */
const [minLength, maxLength] = [8, 256];

/** Whether `storeByWarps` can do these stores, and is the faster way. */
export function suitsWarps({ lineLength = 0, isWide }: Targets): boolean {
  return lineLength >= minLength && lineLength <= maxLength && !isWide;
}

/** Along a last axis, a warp takes a line. `source` has the dtype of `x`. */
export function storeByWarps(stream: StreamState, x: NDArray, targets: Targets, source: NDArray): void {
  const { bytes } = dtypes[x.dtype];
  const [ofTarget, lineLength] = [Addressing.of(x, false), targets.lineLength as number];
  const count = (targets.count / lineLength) * warpSize;
  launchGridStride(stream, {
    name: 'put_lines',
    count,
    indexType: 'uint64',
    groups: {
      arrays: paramGroup(['uint8*', 'const uint8*', 'uint32'], [x, source, lineLength], bytes),
      targets,
      ofTarget,
    },
    blocks: threadForEach(count),
    trace(params, each) {
      const [array, values, length] = params.arrays;
      targets.read(params.targets, (targetAt) =>
        each((thread) => () => {
          const start: AnyValue = thread.shr(5).to('uint32').mul(length);
          range(0, length, warpSize, (first: AnyValue) => {
            const turn = first.add(warp.lane);
            const { isValid, element, valueOffset } = targetAt(start.add(turn.min(length.sub(1))));
            const isDue = isValid.and(turn.lt(length));
            const cell = loadCell(values, bytes, valueOffset);
            const rivals = instruction(
              'uint32',
              'match.any.sync.b32',
              select(isDue, element, 2 ** 32 - 1),
              warp.ballot(true),
            );
            when(isDue.and(rivals.shr(warp.lane).eq(1)), () =>
              storeCell(array, bytes, ofTarget.offsets(params.ofTarget, element)[0] as AnyValue, cell),
            );
            warp.sync();
          });
        }),
      );
    },
  });
}

/** A thread waits for each of its loads in turn. */
const maxTurns = 16;

/** Whether `storeByThreads` can do these stores, and is the faster way. */
export function suitsThreads({ sliceLength, turnCount }: Targets): boolean {
  return sliceLength !== undefined && turnCount <= maxTurns;
}

/** For a few slices, a thread takes one place in all of them. */
export function storeByThreads(stream: StreamState, x: NDArray, targets: Targets, source: NDArray): void {
  launchOverSlices(stream, 'put_slices', targets.count / targets.turnCount, x, targets, source, (place, slices) =>
    range(slices.count, (turn: AnyValue) => slices.store(turn, place)),
  );
}

/** A block looks through the later indices, and goes through its slice, in this many steps each. */
const maxSteps = 8;

/** Whether `storeByBlocks` can do these stores, and is the faster way. */
export function suitsBlocks({ sliceLength, turnCount, count }: Targets): boolean {
  const size = count / turnCount;
  return sliceLength !== undefined && size >= warpSize && Math.max(size, turnCount) <= maxSteps * threads;
}

/** For more slices, a block takes one, and stores it unless a later one has its index. */
export function storeByBlocks(stream: StreamState, x: NDArray, targets: Targets, source: NDArray): void {
  launchOverSlices(stream, 'put_blocks', targets.turnCount * threads, x, targets, source, (thread, slices) => {
    const [turn, lane] = [thread.div(threads), thread.rem(threads)];
    const start = constant(thread.type, 0);
    const { key } = slices.targetAt(turn, start);
    const hasRival = variable('uint32', 0);
    range(turn.add(lane).add(1), slices.count, threads, (later: AnyValue) => {
      const rival = slices.targetAt(later, start);
      when(rival.isValid.and(rival.key.eq(key)), () => hasRival.set(1));
    });
    when(block.reduce(hasRival, 'or').eq(0), () =>
      range(lane, slices.size, threads, (place: AnyValue) => slices.store(turn, place)),
    );
  });
}

/** In a kernel: the slices of a store, one for each turn. A place counts the elements of a slice in C order. */
interface Slices {
  readonly count: AnyValue;
  readonly size: AnyValue;
  targetAt(turn: AnyValue, place: AnyValue): Target;
  store(turn: AnyValue, place: AnyValue): void;
}

/** Launches `count` threads, each of which runs `body` with its number. */
function launchOverSlices(
  stream: StreamState,
  name: string,
  count: number,
  x: NDArray,
  targets: Targets,
  source: NDArray,
  body: (thread: AnyValue, slices: Slices) => void,
): void {
  const { bytes } = dtypes[x.dtype];
  const { indexType, turnCount, sliceLength } = targets;
  const ofTarget = Addressing.of(x, targets.isWide);
  const arrays = paramGroup(
    ['uint8*', 'const uint8*', indexType, indexType, indexType],
    [x, source, turnCount, targets.count / turnCount, sliceLength],
    bytes,
  );
  launchGridStride(stream, {
    name,
    count,
    indexType,
    groups: { arrays, targets, ofTarget },
    blocks: threadForEach(count),
    trace(params, each) {
      const [array, values, turns, size, length] = params.arrays;
      targets.read(params.targets, (targetOfPosition) => {
        const targetAt = (turn: AnyValue, place: AnyValue): Target =>
          targetOfPosition(turn.mulAdd(length, place.div(length).mul(length).mulAdd(turns.sub(1), place)));
        const store = (turn: AnyValue, place: AnyValue): void => {
          const { isValid, element, valueOffset } = targetAt(turn, place);
          const [offset] = ofTarget.offsets(params.ofTarget, element) as [AnyValue];
          when(isValid, () => storeCell(array, bytes, offset, loadCell(values, bytes, valueOffset)));
        };
        each((thread) => () => body(thread, { count: turns, size, targetAt, store }));
      });
    },
  });
}

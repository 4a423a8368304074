// The kernel of every scan: a block loads a tile into registers, scans it, learns what came before, and stores it.

import {
  barrier,
  blockIdx,
  type ParamType,
  type Pointer,
  select,
  type TracedKernel,
  type Value,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import type { Addressing } from '../device/addressing.ts';
import {
  constantElement,
  type Element,
  elementVariable,
  loadElements,
  offsetElements,
  partType,
  setElement,
  storeElements,
} from '../device/element.ts';
import type { DType } from '../dtype.ts';
import { type Board, lookBack, takeTicket } from './look-back.ts';
import { type Scanner, SharedStates, type State, selectState, setState, stateVariable } from './scanner.ts';
import { blockThreads, type Tiling, tileLength, tileLines, warpCount } from './tiling.ts';
import { type Seat, scanChunks, seatIn } from './warp-scan.ts';

/** An array as one thread sees it. */
interface Cursor {
  readonly dtype: DType;
  /** The first element of the thread's run in each chunk. */
  runAt(chunk: number): Pointer;
}

/**
 * Traces the kernel. Its arguments are the board, the counts of bands and of tiles in each, the length and the count of
 * lines, then the inputs and outputs, their strides along a line, and those of `lines`, which finds where each starts.
 */
export function scanKernel(scanner: Scanner, tiling: Tiling, lines: Addressing): TracedKernel {
  const { inputs, outputs } = scanner;
  const dtypes = [...inputs, ...outputs];
  const params: ParamType[] = [
    ...(['uint64*', 'uint32', 'uint32', 'int64', lines.indexType] as const),
    ...inputs.map((dtype) => `const ${partType(dtype)}*` as const),
    ...outputs.map((dtype) => `${partType(dtype)}*` as const),
    ...dtypes.map(() => 'int64' as const),
    ...lines.params,
  ];
  const body = (...args: unknown[]): void => {
    const [board, bands, tiles, length, lineCount] = args.splice(0, 5) as [
      Board,
      AnyValue,
      AnyValue,
      AnyValue,
      AnyValue,
    ];
    const pointers = args.splice(0, dtypes.length) as Pointer[];
    const strides = args.splice(0, dtypes.length) as AnyValue[];
    const { run, positions, chunks, radix } = tiling;

    // Bands change fastest, so that with many lines a tile's elders have long been posted.
    const ticket = radix ? takeTicket(board, tiling) : blockIdx.x;
    const tile = { band: ticket.rem(bands), index: ticket.div(bands), count: tiles };
    const seat = seatIn(tiling);
    const line = tile.band.to(lines.indexType).mulAdd(tileLines(tiling), seat.line.to(lines.indexType));
    const inTile = seat.rank.mulAdd(chunks * positions, seat.position).mul(run);
    const start = tile.index.to('int64').mulAdd(tileLength(tiling), inTile.to('int64'));
    const left = select(line.lt(lineCount), length.sub(start).min(tileLength(tiling)).to('int32'), 0);
    const cursors = lines.offsets(args, line).map((offset, index): Cursor => {
      const [dtype, stride] = [dtypes[index] as DType, strides[index] as AnyValue];
      const first = offsetElements(pointers[index] as Pointer, dtype, start.mulAdd(stride, offset.to('int64')));
      const runAt = (chunk: number): Pointer =>
        offsetElements(first, dtype, run > 1 ? chunk * positions * run : stride.mul(chunk * positions));
      return { dtype, runAt };
    });

    const runs = loadRuns(scanner, tiling, cursors.slice(0, inputs.length), left).map((states) =>
      scanRun(scanner, states),
    );
    const inWarp = scanChunks(
      scanner,
      tiling,
      seat,
      runs.map((states) => states.at(-1) as State),
    );
    const inBlock = scanWarps(scanner, tiling, seat, inWarp.total);
    const beforeTile = radix ? lookBack(scanner, tiling, seat, board, tile, inBlock.total) : undefined;
    const beforeWarp = beforeTile ? scanner.combine(beforeTile, inBlock.before) : inBlock.before;

    for (const [chunk, states] of runs.entries()) {
      const before = inWarp.before[chunk] as State;
      const inclusive = states.map((state) => scanner.combine(before, state));
      const results = scanner.isExclusive ? [before, ...inclusive.slice(0, -1)] : inclusive;
      visitRun(tiling, left, chunk, (first, count) => {
        const finished = results
          .slice(first, first + count)
          .map((state) => scanner.finish(scanner.combine(beforeWarp, state)));
        for (const [index, { dtype, runAt }] of cursors.slice(inputs.length).entries()) {
          storeElements(
            runAt(chunk),
            dtype,
            first,
            finished.map((elements) => elements[index] as Element),
            (tiling as any).st,
          );
        }
      });
    }
  };
  return libraryKernel('scan', params, body, { block: blockThreads, blocksPerMultiprocessor: (tiling as any).blocks });
}

/** Has `visit` called for the elements of a run that are within the line: for all at once, if they all are. */
function visitRun(
  { run, positions, isRagged }: Tiling,
  left: Value<'int32'>,
  chunk: number,
  visit: (first: number, count: number) => void,
): void {
  const start = chunk * positions * run;
  const oneByOne = (): void => {
    for (let first = 0; first < run - 1; first++) when(left.gt(start + first), () => visit(first, 1));
  };
  when(left.ge(start + run), () => visit(0, run), isRagged ? oneByOne : undefined);
}

/** The state of each of the thread's elements, by chunk. Past the end of the line it is the identity. */
function loadRuns(scanner: Scanner, tiling: Tiling, cursors: readonly Cursor[], left: Value<'int32'>): State[][] {
  const { run, positions, chunks, isRagged } = tiling;
  // Nothing uses a value before every load has been issued.
  const loaded = Array.from({ length: chunks }, (_, chunk) => {
    const rows = Array.from({ length: run }, () =>
      cursors.map(({ dtype }) => elementVariable(constantElement(dtype, 0))),
    );
    visitRun(tiling, left, chunk, (first, count) => {
      for (const [input, { dtype, runAt }] of cursors.entries()) {
        for (const [index, element] of loadElements(runAt(chunk), dtype, first, count, (tiling as any).ld).entries()) {
          setElement(rows[first + index]?.[input] as Element, element);
        }
      }
    });
    return rows;
  });
  return loaded.map((rows, chunk) =>
    rows.map((elements, index) => {
      const state = stateVariable(scanner.identity());
      when(left.gt(chunk * positions * run + (isRagged ? index : 0)), () => setState(state, scanner.map(elements)));
      return state;
    }),
  );
}

function scanRun(scanner: Scanner, states: readonly State[]): State[] {
  const scanned: State[] = [];
  for (const state of states) {
    const earlier = scanned.at(-1);
    scanned.push(earlier ? scanner.combine(earlier, state) : state);
  }
  return scanned;
}

/** From each warp's total, the state of the warps before it on its line, and that of them all. */
function scanWarps(
  scanner: Scanner,
  { columns, warps }: Tiling,
  seat: Seat,
  own: State,
): { before: State; total: State } {
  if (warps === 1) return { before: scanner.identity(), total: own };
  const totals = new SharedStates(scanner, warpCount * columns);
  when(seat.position.eq(0), () => totals.set(seat.warpIndex.mulAdd(columns, seat.column), own));
  barrier();
  const first = seat.warpIndex.sub(seat.rank).mulAdd(columns, seat.column);
  const running = scanRun(
    scanner,
    Array.from({ length: warps }, (_, rank) => totals.at(first.add(rank * columns))),
  );
  const total = running.pop() as State;
  const before = running.reduce(
    (chosen, state, rank) => selectState(seat.rank.gt(rank), state, chosen),
    scanner.identity(),
  );
  return { before, total };
}

// The kernel for loads whose memory runs along another axis than the stores'. A block reads a square of each along
// its own axis into shared memory, and writes the results along the stores'.

import { type DType, dtypes } from '@cu/base';
import { barrier, blockIdx, type Pointer, range, shared, threadIdx, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { partCount, partType } from '../../core/dtype.ts';
import { type Element, loadElement, storeElements } from '../element.ts';
import { type Analysis, bytesOf, countOf, distanceOf, type Loop, noVector } from '../ir/analysis.ts';
import { draftKernel, type Frame, type KernelDraft } from '../ir/evaluate.ts';
import { isGuarded, type Load, type MemoryAccess, ofKind } from '../ir/expr.ts';
import { Signature } from '../ir/signature.ts';
import { visit } from './visit.ts';

/** How many threads a tile has for each of its columns, and how many results each has in flight. */
const [lines, batch] = [8, 4];

/** Along a shorter axis most of a tile would be idle, and the caches do as well. */
const minLength = 16;

/** The bytes of one element of every staged load for which the large tile, and then the small one, fits in a block. */
const [maxBytesOfLarge, maxBytes] = [8, 40];

/** The kernel that stages transposed loads in shared memory, if there are any. */
export function tiledKernel(analysis: Analysis, loops: readonly Loop[]): KernelDraft | undefined {
  const across = loops.at(-1);
  if (!across || loops.length === 1 || across.length < minLength) return undefined;
  const loads = ofKind(analysis.exprs, 'load').filter(
    (load) => distanceOf(load.index, across.axis) > 0 && !isGuarded(load),
  );
  const down = loads.map((load) => densest(load, loops)).find((loop) => loop !== across && loop.length >= minLength);
  // What is stored can be loaded too, and is then read only by the thread that writes it.
  if (!down || analysis.body.stores.some((store) => densest(store, loops) !== across)) return undefined;

  const staged: Load[] = [];
  let bytes = 0;
  for (const load of loads) {
    if (densest(load, loops) !== down || bytes + bytesOf(load) > maxBytes) continue;
    staged.push(load);
    bytes += bytesOf(load);
  }
  const side = bytes <= maxBytesOfLarge && Math.min(down.length, across.length) >= 64 ? 64 : 32;
  const tiles = [
    ...loops.filter((loop) => loop !== down && loop !== across),
    ...[down, across].map(({ axis, length }) => ({ axis, length: Math.ceil(length / side) })),
  ];
  const axes = tiles.map(({ axis }) => axis);
  const signature = new Signature(analysis, axes, noVector);
  const [height, width, tileParams] = [
    signature.add(down.length),
    signature.add(across.length),
    signature.addLoops(tiles),
  ];
  signature.note('tiles', ...staged.map((load) => analysis.exprs.indexOf(load)));

  return draftKernel(signature, { grid: countOf(tiles), block: lines * side }, lines * side, (root) => {
    const coordinates = root.coordinates(tileParams, blockIdx.x);
    const [top, left] = coordinates.splice(-2).map(([, tile]) => tile.mul(side)) as [AnyValue, AnyValue];
    const corner = root.at(coordinates);
    const at = (row: AnyValue, column: AnyValue): Frame =>
      corner.at([
        [down.axis, top.add(row)],
        [across.axis, left.add(column)],
      ]);
    const [rows, columns] = [root.param(height).sub(top).min(side), root.param(width).sub(left).min(side)];
    const lane: AnyValue = threadIdx.x.and(side - 1).to(signature.offsetType);
    const line: AnyValue = threadIdx.x.shr(Math.log2(side)).to(signature.offsetType);

    // At the array's edges its last row and column are read again, since a branch would make each load wait for the last.
    const [lastRow, lastColumn] = [lane.min(rows.sub(1)), columns.sub(1)];
    const own = Array.from({ length: side / lines }, (_, i) => line.add(i * lines));
    const sources = own.map((column) => at(lastRow, column.min(lastColumn)));
    const memories = staged.map((load) => {
      const tile = new SharedTile(load.buffer.dtype, side);
      const elements = sources.map((source) => source.evaluate(load)[0]?.[0] as Element);
      for (const [i, element] of elements.entries()) tile.set(lane, own[i] as AnyValue, element);
      return [load, tile] as const;
    });
    barrier();

    const frameAt = (row: AnyValue): Frame => {
      const frame = at(row, lane);
      for (const [load, tile] of memories) frame.provide(load, [tile.get(row, lane)]);
      return frame;
    };
    const visitRows = (row: AnyValue, length: number): void => {
      const frames = Array.from({ length }, (_, i) => frameAt(row.add(i * lines)));
      visit(analysis, frames);
    };
    when(lane.lt(columns), () =>
      when(
        rows.eq(side),
        () => range(line, side, batch * lines, (row) => visitRows(row, batch)),
        () => range(line, rows, lines, (row) => visitRows(row, 1)),
      ),
    );
  });
}

/** The loop along which an access's elements are closest, leaving out those that it is broadcast along. */
function densest({ index }: MemoryAccess, loops: readonly Loop[]): Loop {
  const distances = loops.map(({ axis }) => distanceOf(index, axis) || Number.POSITIVE_INFINITY);
  return loops[distances.lastIndexOf(Math.min(...distances))] as Loop;
}

/** A square of elements in shared memory, whose rows are padded so that a column is spread over the banks. */
class SharedTile {
  readonly #dtype: DType;
  readonly #pitch: number;
  readonly #memory: Pointer;

  constructor(dtype: DType, side: number) {
    this.#dtype = dtype;
    this.#pitch = side + Math.ceil(4 / dtypes[dtype].bytes);
    this.#memory = shared(partType(dtype), side * this.#pitch * partCount(dtype));
  }

  get(row: AnyValue, column: AnyValue): Element {
    return loadElement(this.#memory, this.#dtype, column.mulAdd(this.#pitch, row));
  }

  set(row: AnyValue, column: AnyValue, element: Element): void {
    storeElements(this.#memory, this.#dtype, column.mulAdd(this.#pitch, row), [element]);
  }
}

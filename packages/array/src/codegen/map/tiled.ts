// The kernel for inputs whose memory runs along another axis than the outputs'. A block reads a square of each along
// the input's axis into shared memory, and writes the results along the outputs'.

import { type DType, dtypes } from '@cu/base';
import { barrier, blockIdx, type Pointer, range, shared, type TracedKernel, threadIdx, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { partCount, partType } from '../../core/dtype.ts';
import { pick, sizeOf } from '../../core/layout.ts';
import { Addressing, needsWide, offsetAt } from '../addressing.ts';
import { type Element, loadElement, storeElements } from '../element.ts';
import type { Formula } from '../formula.ts';
import { type MapLaunch, type MapLoopNest, mapKernel, type Offsets, stepping } from './kernel.ts';

/** How many threads a tile has for each of its columns, and how many results each has in flight. */
const [lines, batch] = [8, 4];

/** Along a shorter axis most of a tile would be idle, and the caches do as well. */
const minLength = 16;

/** The bytes of one element of every staged input for which the large tile, and then the small one, fits in a block. */
const [maxBytesOfLarge, maxBytes] = [8, 40];

/** The launch that stages transposed inputs in shared memory, if there are any. */
export function tiledLaunch(formula: Formula, { shape, operands }: MapLoopNest): MapLaunch | undefined {
  const across = shape.length - 1;
  const inputs = operands.slice(formula.outputs.length, formula.outputs.length + formula.inputs.length);
  const axes = inputs.map(({ strides }) => (strides[across] === 0 ? across : densestAxis(strides)));
  const down = axes.find((axis) => axis !== across && (shape[axis] as number) >= minLength);
  if (down === undefined || (shape[across] as number) < minLength) return undefined;
  // An input can be an output too, and is then read only by the thread that writes it.
  const outputs = operands.slice(0, formula.outputs.length);
  if (outputs.some(({ strides }) => densestAxis(strides) !== across)) return undefined;

  const staged: number[] = [];
  let bytes = 0;
  for (const [input, operand] of inputs.entries()) {
    if (axes[input] !== down || bytes + operand.bytes > maxBytes) continue;
    staged.push(input);
    bytes += operand.bytes;
  }
  const lengths = pick(shape, [down, across]);
  const side = bytes <= maxBytesOfLarge && Math.min(...lengths) >= 64 ? 64 : 32;
  const outer = [...shape.keys()].filter((axis) => axis !== down && axis !== across);
  const tiles = [...pick(shape, outer), ...lengths.map((length) => Math.ceil(length / side))];
  const stridesOfEach = operands.map(({ strides }) => strides);
  const addressing = new Addressing(
    tiles,
    stridesOfEach.map((strides) => pick(strides, [...outer, down, across])),
    needsWide(shape, stridesOfEach),
  );
  return {
    key: `map tiled ${side} ${addressing.key} ${staged} ${formula.key}`,
    trace: () => tiledKernel(formula, addressing, side, staged),
    size: { grid: sizeOf(tiles), block: lines * side },
    args: [...lengths, ...addressing.args],
  };
}

/** The axis along which an operand's elements are closest, leaving out those that it is broadcast along. */
function densestAxis(strides: readonly number[]): number {
  const distances = strides.map((stride) => Math.abs(stride) || Number.POSITIVE_INFINITY);
  return distances.lastIndexOf(Math.min(...distances));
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

function tiledKernel(formula: Formula, addressing: Addressing, side: number, staged: readonly number[]): TracedKernel {
  const type = addressing.offsetType;
  return mapKernel('map_tiles', formula, lines * side, [type, type, ...addressing.params], (operands, params) => {
    const [height, width, ...layout] = params as [AnyValue, AnyValue];
    const coordinates = addressing.coordinates(layout, blockIdx.x);
    const [top, left] = coordinates.splice(-2).map((tile) => tile.mul(side)) as [AnyValue, AnyValue];
    const strides = addressing.strides(layout);
    const corner = strides.map((each) => offsetAt([...coordinates, top, left], each));
    const at = (row: AnyValue, column: AnyValue): Offsets =>
      strides.map((each, i) =>
        column.mulAdd(each.at(-1) as AnyValue, row.mulAdd(each.at(-2) as AnyValue, corner[i] as AnyValue)),
      );
    const [rows, columns] = [height.sub(top).min(side), width.sub(left).min(side)];
    const lane: AnyValue = threadIdx.x.and(side - 1).to(type);
    const line: AnyValue = threadIdx.x.shr(Math.log2(side)).to(type);

    // At the array's edges its last row and column are read again, since a branch would make each load wait for the last.
    const [lastRow, lastColumn] = [lane.min(rows.sub(1)), columns.sub(1)];
    const own = Array.from({ length: side / lines }, (_, i) => line.add(i * lines));
    const sources = own.map((column) => at(lastRow, column.min(lastColumn)));
    const tiles = new Map<number, SharedTile>();
    for (const input of staged) {
      const tile = new SharedTile(formula.inputs[input] as DType, side);
      const elements = sources.map((source) => operands.load(input, source));
      for (const [i, element] of elements.entries()) tile.set(lane, own[i] as AnyValue, element);
      tiles.set(input, tile);
    }
    barrier();

    const steps = strides.map((each) => (each.at(-2) as AnyValue).mul(lines));
    const visit = (row: AnyValue, count: number): void =>
      operands.visit(stepping(at(row, lane), steps, count), (input) => {
        const tile = tiles.get(input);
        return tile && Array.from({ length: count }, (_, i) => tile.get(row.add(i * lines), lane));
      });
    when(lane.lt(columns), () =>
      when(
        rows.eq(side),
        () => range(line, side, batch * lines, (row) => visit(row, batch)),
        () => range(line, rows, lines, (row) => visit(row, 1)),
      ),
    );
  });
}

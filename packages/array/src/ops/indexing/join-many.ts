// Joins many arrays in few launches. Each piece's address and layout are kernel parameters, so nothing is uploaded and a
// graph can capture the launch. A piece has as many blocks as its size needs, and a block searches for its piece.

import { BoundedCache, type DType, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import {
  blockIdx,
  type ConstPointer,
  type ParamType,
  type Pointer,
  type TracedKernel,
  threadIdx,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, addressIn, libraryKernel, pointerAt } from '@cu/kernel/internal';
import { Addressing, needsWide } from '../../codegen/addressing.ts';
import { convertElement, loadElement, setEach, storeElements } from '../../codegen/element.ts';
import { conversion } from '../../codegen/formula.ts';
import { partType } from '../../core/dtype.ts';
import { collapse, type Layout, sameShape, sizeOf } from '../../core/layout.ts';
import { type NDArray, viewOf } from '../../core/ndarray.ts';
import { launchFormula } from '../../schedule/immediate.ts';
import { program } from '../../schedule/program.ts';
import { loadCell, storeCell } from './cells.ts';

const blockThreads = 256;
/** How many cells a thread loads before it stores any. */
const depth = 4;
const blockCells = blockThreads * depth;
/** Every driver takes this many bytes of parameters. */
const maxParamBytes = 4096;
/** A kernel has room for a power of two of pieces, so that a growing count compiles few. */
const [minCapacity, maxCapacity] = [16, 128];
/** A smaller piece takes the host longer than the device, so it moves by elements and shares a launch whatever its alignment. */
const minVectorSize = 2 ** 13;
/** A transposed piece of this size gains more from the tiles of an elementwise copy than a launch costs. */
const minTiledSize = 2 ** 18;
/** The first block of a place in the parameters that has no piece. */
const noBlock = 2 ** 32 - 1;

/** Where a piece goes in the result. The strides are the same for every piece. */
export type SlotOf = (result: Layout, x: NDArray, index: number) => Layout;

/** Copies each of `arrays` to its slot of `result`, which is new and contiguous, and converts it to that dtype. */
export function joinMany(
  call: string,
  stream: StreamState,
  result: NDArray,
  arrays: readonly NDArray[],
  slotOf: SlotOf,
): void {
  const joiner = new Joiner(stream, result);
  const apart: [NDArray, Layout][] = [];
  for (let index = 0; index < arrays.length; index++) {
    const x = arrays[index] as NDArray;
    const slot = slotOf(result, x, index);
    if (x.size > 0 && !joiner.add(x, slot)) apart.push([x, slot]);
  }
  joiner.finish();
  for (const [x, slot] of apart) {
    using target = viewOf(result, slot);
    launchFormula(call, stream, conversion([x.dtype], [result.dtype]), [target], [x]);
  }
}

/** What the code of a kernel depends on, apart from its capacity. */
interface Variant {
  readonly key: string;
  /** The size of a cell that is moved as it is, or the dtypes of an element that is converted. */
  readonly cell: number | readonly [from: DType, to: DType];
  /** That of any of its pieces, with the strides of the source and then those of the result. */
  readonly addressing: Addressing;
}

/** The pieces that wait for a launch of one variant. */
interface Pending extends Variant {
  readonly maxPieces: number;
  sources: NDArray[];
  /** For each piece: its first block, its count of cells, its first cell in the result, and its addressing. */
  numbers: number[];
  blockCount: number;
}

/** How a piece is copied. The next one mostly has the same layout, and reuses this. */
interface PiecePlan {
  readonly like: NDArray;
  /** How many elements an access may take, going by the two addresses alone. */
  readonly alignment: number;
  /** The elements in a cell. */
  readonly width: number;
  readonly cellCount: number;
  readonly addressingArgs: readonly number[];
  readonly pending: Pending;
}

/** Gathers the pieces of one result by variant, and launches a variant's kernel whenever it is full. */
class Joiner {
  readonly #stream: StreamState;
  readonly #result: NDArray;
  readonly #isWide: boolean;
  readonly #pending = new Map<string, Pending>();
  #last: PiecePlan | undefined;
  #hasLaunched = false;

  constructor(stream: StreamState, result: NDArray) {
    this.#stream = stream;
    this.#result = result;
    this.#isWide = needsWide(result.shape, [result.strides]);
  }

  /** Takes a piece that has elements, or returns false if it is better left to an elementwise copy. */
  add(x: NDArray, slot: Layout): boolean {
    const alignment = this.#alignmentOf(x, slot);
    const last = this.#last;
    const plan = last?.alignment === alignment && isLike(x, last.like) ? last : this.#plan(x, slot, alignment);
    if (!plan) return false;
    this.#last = plan;
    const { pending, cellCount, width, addressingArgs } = plan;
    pending.numbers.push(pending.blockCount, cellCount, slot.offset / width);
    for (let index = 0; index < addressingArgs.length; index++) pending.numbers.push(addressingArgs[index] as number);
    pending.blockCount += Math.ceil(cellCount / blockCells);
    if (pending.sources.push(x) === pending.maxPieces) this.#launch(pending);
    return true;
  }

  /** Launches the pieces that still wait. */
  finish(): void {
    for (const pending of this.#pending.values()) if (pending.sources.length > 0) this.#launch(pending);
  }

  #alignmentOf(x: NDArray, { offset }: Layout): number {
    if (x.size < minVectorSize || x.dtype !== this.#result.dtype) return 1;
    const { bytes } = dtypes[x.dtype];
    return commonPowerOfTwo(16 / bytes, [x.misalignment / bytes, this.#result.misalignment / bytes + offset, offset]);
  }

  #plan(x: NDArray, slot: Layout, alignment: number): PiecePlan | undefined {
    const { shape, strides } = collapse(x.shape, [x.strides, slot.strides]);
    const isTransposed = strides[0]?.slice(0, -1).includes(1);
    if (this.#isWide || needsWide(shape, strides) || (isTransposed && x.size >= minTiledSize)) return undefined;

    const hasRows = alignment > 1 && strides.every((each) => each.at(-1) === 1);
    const width = hasRows
      ? commonPowerOfTwo(alignment, [shape.at(-1) as number, ...strides.flatMap((each) => each.slice(0, -1))])
      : 1;
    if (width > 1) {
      shape.push((shape.pop() as number) / width);
      for (const [at, each] of strides.entries()) strides[at] = each.map((stride) => stride / width).with(-1, 1);
    }
    const addressing = new Addressing(shape, strides, false);
    const addressingArgs = addressing.args as number[];
    const { dtype } = this.#result;
    const cell = x.dtype === dtype ? dtypes[dtype].bytes * width : ([x.dtype, dtype] as const);
    const key = `${cell} ${addressing.key}`;
    let pending = this.#pending.get(key);
    if (!pending) {
      const pieceBytes = 8 + 4 * (3 + addressingArgs.length);
      const maxPieces = Math.min(maxCapacity, 2 ** Math.floor(Math.log2((maxParamBytes - 8) / pieceBytes)));
      pending = { key, cell, addressing, maxPieces, sources: [], numbers: [], blockCount: 0 };
      this.#pending.set(key, pending);
    }
    return { like: x, alignment, width, cellCount: sizeOf(shape), addressingArgs, pending };
  }

  #launch(pending: Pending): void {
    const { sources, numbers, blockCount, maxPieces } = pending;
    const capacity = Math.min(maxPieces, Math.max(minCapacity, 2 ** Math.ceil(Math.log2(sources.length))));
    const key = `join ${pending.key} ${capacity}`;
    // The first launch clears the taints that a graph's last replay left on the result, and later ones only add to them.
    const overwrites = !this.#hasLaunched;
    const trace = () => kernels.get(key) ?? kernels.set(key, joinKernel(pending, capacity));
    const numbersPerPiece = numbers.length / sources.length;
    const spare = new Array<null>(capacity - sources.length).fill(null);
    for (let piece = sources.length; piece < capacity; piece++) {
      for (let index = 0; index < numbersPerPiece; index++) numbers.push(index === 0 ? noBlock : 0);
    }
    const size = { grid: blockCount, block: blockThreads };
    const args = [this.#result as unknown].concat(sources, spare, numbers);
    program(`${key} ${overwrites}`, trace, overwrites).launch(this.#stream, size, ...args);
    this.#hasLaunched = true;
    Object.assign(pending, { sources: [], numbers: [], blockCount: 0 });
  }
}

/** A kernel is shared by the program that overwrites and the one that does not. */
const kernels = new BoundedCache<string, TracedKernel>(64);

function isLike(x: NDArray, other: NDArray): boolean {
  return x.dtype === other.dtype && sameShape(x.shape, other.shape) && sameShape(x.strides, other.strides);
}

/** The greatest power of two that divides all of `counts`, up to `most`, which is one too. */
function commonPowerOfTwo(most: number, counts: readonly number[]): number {
  const bits = counts.reduce((all, count) => all | count, most);
  return bits & -bits;
}

function joinKernel({ cell, addressing }: Variant, capacity: number): TracedKernel {
  const [from, to] = typeof cell === 'number' ? (['uint8', 'uint8'] as const) : cell;
  const numberTypes: ParamType[] = ['uint32', 'uint32', 'int32', ...addressing.params];
  const params: ParamType[] = [
    `${partType(to)}*`,
    ...new Array<ParamType>(capacity).fill(`const ${partType(from)}*`),
    ...new Array<ParamType[]>(capacity).fill(numberTypes).flat(),
  ];
  const body = (...traced: unknown[]): void => {
    const target = traced.shift() as Pointer<'uint8'>;
    const pieces = (traced.splice(0, capacity) as ConstPointer[]).map((source) => [
      ...(traced.splice(0, numberTypes.length) as AnyValue[]),
      addressIn(source),
    ]);
    const [firstBlock, count, start, ...layout] = pieceOfBlock(pieces) as [AnyValue, AnyValue, AnyValue, ...AnyValue[]];
    const source = pointerAt(partType(from) as 'uint8', layout.pop() as AnyValue);

    const first: AnyValue = blockIdx.x.sub(firstBlock).mulAdd(blockCells, threadIdx.x);
    when(first.lt(count), () => {
      const stores = Array.from({ length: depth }, (_, step) => {
        const position = first.add(step * blockThreads);
        const [read, written] = addressing.offsets(layout, position.min(count.sub(1))) as [AnyValue, AnyValue];
        const store = copier(cell, source, read, target, written.add(start));
        return () => when(position.lt(count), store);
      });
      for (const store of stores) store();
    });
  };
  return libraryKernel('join', params, body, { block: blockThreads });
}

/** In a kernel: the last of `pieces` that starts at this block or before. Parameters have no index, so it branches. */
function pieceOfBlock(pieces: readonly (readonly AnyValue[])[]): AnyValue[] {
  const block = blockIdx.x;
  const found = (pieces[0] as AnyValue[]).map(({ type }) => variable(type, 0));
  const search = (low: number, high: number): void => {
    const middle = (low + high) >> 1;
    const piece = pieces[middle] as AnyValue[];
    if (middle === low) setEach(found, piece);
    else {
      when(
        block.lt(piece[0] as AnyValue),
        () => search(low, middle),
        () => search(middle, high),
      );
    }
  };
  search(0, pieces.length);
  return found;
}

/** In a kernel: loads a cell, and returns what stores it. */
function copier(
  cell: Variant['cell'],
  source: ConstPointer<'uint8'>,
  read: AnyValue,
  target: Pointer<'uint8'>,
  written: AnyValue,
): () => void {
  if (typeof cell === 'number') {
    const parts = loadCell(source, cell, read);
    return () => storeCell(target, cell, written, parts);
  }
  const [from, to] = cell;
  const element = loadElement(source, from, read);
  return () => storeElements(target, to, written, [convertElement(element, to)]);
}

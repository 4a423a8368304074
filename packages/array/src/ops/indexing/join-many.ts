// Joins many arrays in few launches. Each piece's address and layout are in an argument of the kernel, so nothing is uploaded
// and a graph can capture the launch.

import { BoundedCache, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import type { TracedKernel } from '@cu/kernel';
import { Addressing, needsWide } from '../../codegen/addressing.ts';
import { conversion } from '../../codegen/formula.ts';
import { collapse, type Form, type Layout, sizeOf } from '../../core/layout.ts';
import { type NDArray, viewOf } from '../../core/ndarray.ts';
import { launchFormula } from '../../schedule/immediate.ts';
import { program } from '../../schedule/program.ts';
import { blockCells, blockThreads, headWords, joinKernel, type Variant } from './join-kernel.ts';

/** The lengths that a table has, in words. Every driver takes 4 KiB of arguments, and a launch takes longer with more. */
const [shortTable, longTable] = [256, 1020];
/** A smaller piece takes the host longer than the device, so it moves by elements and shares a launch whatever its alignment. */
const minVectorSize = 2 ** 13;
/** A transposed piece of this size gains more from the tiles of an elementwise copy than a launch costs. */
const minTiledSize = 2 ** 18;

/** Where pieces go in the result: one after another along `axis`, which with `isNew` they do not have. */
export interface Placement {
  readonly axis: number;
  readonly isNew: boolean;
}

/** Copies `arrays` to `result`, which is new and contiguous, and converts them to its dtype. */
export function joinMany(
  call: string,
  stream: StreamState,
  result: NDArray,
  arrays: readonly NDArray[],
  { axis, isNew }: Placement,
): void {
  const strides = isNew ? result.strides.toSpliced(axis, 1) : result.strides;
  const step = result.strides[axis] as number;
  const joiner = new Joiner(stream, result, strides);
  const apart: [NDArray, Layout][] = [];
  for (let index = 0, offset = 0; index < arrays.length; index++) {
    const x = arrays[index] as NDArray;
    if (x.size > 0 && !joiner.add(x, offset)) apart.push([x, { shape: x.shape, strides, offset }]);
    offset += isNew ? step : step * (x.shape[axis] as number);
  }
  joiner.finish();
  for (const [x, slot] of apart) {
    using target = viewOf(result, slot);
    launchFormula(call, stream, conversion([x.dtype], [result.dtype]), [target], [x]);
  }
}

/** The pieces that wait for a launch of one variant. */
interface Pending extends Variant {
  readonly table: Uint32Array;
  readonly rowWords: number;
  sources: NDArray[];
  blockCount: number;
}

/** How a piece is copied. The next one mostly has the same layout, and reuses this. */
interface PiecePlan {
  readonly like: Form;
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
  /** Those of every piece's place in the result. */
  readonly #strides: readonly number[];
  readonly #isWide: boolean;
  readonly #pending = new Map<string, Pending>();
  #last: PiecePlan | undefined;
  #hasLaunched = false;

  constructor(stream: StreamState, result: NDArray, strides: readonly number[]) {
    this.#strides = strides;
    this.#stream = stream;
    this.#result = result;
    this.#isWide = needsWide(result.shape, [result.strides]);
  }

  /** Takes a piece that has elements, or returns false if it is better left to an elementwise copy. */
  add(x: NDArray, offset: number): boolean {
    const alignment = this.#alignmentOf(x, offset);
    const last = this.#last;
    const isLike = last?.alignment === alignment && x.dtype === last.like.dtype && x.form.isLike(last.like);
    const plan = isLike ? last : this.#plan(x, alignment);
    if (!plan) return false;
    this.#last = plan;
    const { pending, cellCount, width, addressingArgs } = plan;
    const { table, rowWords, sources } = pending;
    const { address } = x;
    let at = rowWords * sources.length;
    table[at++] = address;
    table[at++] = address / 2 ** 32;
    table[at++] = pending.blockCount;
    table[at++] = cellCount;
    table[at++] = offset / width;
    for (let index = 0; index < addressingArgs.length; index++) table[at++] = addressingArgs[index] as number;
    pending.blockCount += Math.ceil(cellCount / blockCells);
    sources.push(x);
    if (at + rowWords > longTable) this.#launch(pending);
    return true;
  }

  /** Launches the pieces that still wait. */
  finish(): void {
    for (const pending of this.#pending.values()) if (pending.sources.length > 0) this.#launch(pending);
  }

  #alignmentOf(x: NDArray, offset: number): number {
    if (x.size < minVectorSize || x.dtype !== this.#result.dtype) return 1;
    const { bytes } = dtypes[x.dtype];
    return commonPowerOfTwo(16 / bytes, [x.misalignment / bytes, this.#result.misalignment / bytes + offset, offset]);
  }

  #plan(x: NDArray, alignment: number): PiecePlan | undefined {
    const { shape, strides } = collapse(x.shape, [x.strides, this.#strides]);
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
      const [table, rowWords] = [new Uint32Array(longTable), headWords + addressingArgs.length];
      pending = { key, cell, addressing, table, rowWords, sources: [], blockCount: 0 };
      this.#pending.set(key, pending);
    }
    return { like: x.form, alignment, width, cellCount: sizeOf(shape), addressingArgs, pending };
  }

  #launch(pending: Pending): void {
    const { sources, table, rowWords, blockCount } = pending;
    const length = sources.length * rowWords <= shortTable ? shortTable : longTable;
    const key = `join ${pending.key} ${length}`;
    // The first launch clears the taints that a graph's last replay left on the result, and later ones only add to them.
    const overwrites = !this.#hasLaunched;
    const trace = () => kernels.get(key) ?? kernels.set(key, joinKernel(pending, length));
    const [size, args] = [
      { grid: blockCount, block: blockThreads },
      [this.#result, sources.length, table.subarray(0, length)],
    ];
    program(`${key} ${overwrites}`, trace, overwrites).launchReading(this.#stream, size, sources, args);
    this.#hasLaunched = true;
    pending.sources = [];
    pending.blockCount = 0;
  }
}

/** A kernel is shared by the program that overwrites and the one that does not. */
const kernels = new BoundedCache<string, TracedKernel>(64);

/** The greatest power of two that divides all of `counts`, up to `most`, which is one too. */
function commonPowerOfTwo(most: number, counts: readonly number[]): number {
  const bits = counts.reduce((all, count) => all | count, most);
  return bits & -bits;
}

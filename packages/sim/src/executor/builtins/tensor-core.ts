import { attached } from '../../util/collections.ts';
import type { PointerSpace } from '../address-space.ts';
import { MemoryScope } from '../checks/sites.ts';
import { describeSite } from '../errors.ts';
import { countOnes } from '../numbers/bit-fields.ts';
import { FORMATS } from '../numbers/formats.ts';
import type { Fragment, MatrixShape } from '../numbers/fragments.ts';
import type { Product } from '../numbers/matrix-product.ts';
import { asDouble, asWords } from '../numbers/scratch.ts';
import { Accessor } from '../runtime/accessor.ts';
import { Storage } from '../runtime/storage.ts';
import type { Thread } from '../runtime/thread.ts';
import type { Collective, Warp } from '../runtime/warp.ts';

/** The most words that a lane has of one fragment. */
export const FRAGMENT_WORDS = 8;

/** A lane's part of the fragment that a store is about to write, or a load has just read. */
export const carried = Storage.zeroed(4 * FRAGMENT_WORDS);

/** What all 32 lanes must do at one and the same instruction. */
export function wholeWarp(name: string, act?: (warp: Warp) => void): Collective {
  const complete = (warp: Warp, lanes: number): void => {
    if (lanes !== -1) {
      const thread = warp.first(lanes);
      warp.block.grid.sanitizer?.note(
        'CU_SIM_DIVERGENT_WARP',
        () =>
          `${describeSite(thread.siteAt(thread.waitLine))} ran ${name} with ${countOnes(lanes)} of a warp's 32 lanes.\n` +
          'Each lane holds a part of every matrix: launch whole warps, and let none of their lanes return early.',
      );
    }
    act?.(warp);
    warp.wake(lanes);
  };
  return { name, waitsForAll: true, orders: true, complete };
}

/** One `wmma.load` or `wmma.store`. Each lane moves its own elements. */
export class FragmentTransfer {
  readonly #accessor: Accessor;
  /** How many elements one access moves: a run, where that lies together in memory. */
  readonly #step: number;
  readonly #shift: number;

  constructor(
    readonly kind: 'read' | 'write',
    readonly space: PointerSpace,
    readonly fragment: Fragment,
    readonly isRowMajor: boolean,
    line: number,
  ) {
    this.#step = isRowMajor === fragment.runsAlongRows ? fragment.runLength : 1;
    const byteCount = (this.#step * fragment.element.bits) / 8;
    this.#shift = Math.min(Math.log2(byteCount), 2);
    this.#accessor = new Accessor(kind, byteCount, this.#shift, 0, line, {
      memoryScope: MemoryScope.none,
      settles: true,
    });
  }

  /** `stride` is how many elements there are from one row to the next, or from one column to the next. */
  run(thread: Thread, lo: number, hi: number, stride: number): void {
    const { places, length, columns, element } = this.fragment;
    const accessor = this.#accessor;
    this.#checkAlignment(thread, lo, stride);
    const own = carried.view(this.#shift);
    const cellCount = accessor.byteCount >> this.#shift;
    for (let index = 0, cell = 0; index < length; index += this.#step) {
      const place = places[thread.lane * length + index] as number;
      const row = Math.floor(place / columns);
      const column = place % columns;
      const elements = this.isRowMajor ? row * stride + column : column * stride + row;
      const at = accessor.reach(this.space, thread, lo, hi, Math.floor((elements * element.bits) / 8));
      for (let part = 0; part < cellCount; part++, cell++) {
        if (this.kind === 'read') own[cell] = accessor.view[at + part] as number;
        else accessor.view[at + part] = own[cell] as number;
      }
      if (accessor.check.isContested) accessor.check.settle(thread);
    }
  }

  /** Factors of 16 bits come from shared memory in whole pieces of 16 bytes. */
  #checkAlignment(thread: Thread, address: number, stride: number): void {
    const { role, element } = this.fragment;
    if (this.space !== 'shared' || role === 'c' || element.bits !== 16 || ((address | (2 * stride)) & 15) === 0) return;
    const deed = `loaded a matrix from shared memory whose address, or stride of ${2 * stride} bytes, is not a multiple of 16.`;
    const remedy = 'Align the array to 32 bytes, and pad its rows by 8 elements at a time.';
    thread.fail('CUDA_ERROR_MISALIGNED_ADDRESS', this.#accessor.line, `${deed}\n  ${remedy}`);
  }
}

/** Where a thread puts its words of A, B and C, at multiples of `FRAGMENT_WORDS`. It finds D's at the start. */
export const operandsOf = attached((_: Thread) => new Int32Array(3 * FRAGMENT_WORDS));

const matrices = [new Float64Array(1024), new Float64Array(1024), new Float64Array(256)] as const;

/** Sets an element of D. The elements of a word come in order. */
function pack({ element }: Fragment, words: Int32Array, index: number, value: number): void {
  if (element.name === 's32') words[index] = value;
  else if (element.name === 'f32') words[index] = FORMATS.f32.encode(value, 'rn');
  else if (element.name === 'f16') {
    const bits = FORMATS.f16.encode(value, 'rn');
    words[index >> 1] = index & 1 ? (words[index >> 1] as number) | (bits << 16) : bits;
  } else {
    asDouble[0] = value;
    words.set(asWords, 2 * index);
  }
}

/** One `wmma.mma`. */
export function multiplyFragments(
  shape: MatrixShape,
  sources: readonly Fragment[],
  d: Fragment,
  product: Product,
): Collective {
  return wholeWarp('wmma.mma', (warp) => {
    if (warp.threads.length < 32) for (const matrix of matrices) matrix.fill(0);
    for (const thread of warp.threads) {
      const words = operandsOf(thread);
      for (const [index, source] of sources.entries()) {
        source.unpack(thread.lane, words, index * FRAGMENT_WORDS, matrices[index] as Float64Array);
      }
    }
    product(shape, ...matrices);
    for (const thread of warp.threads) {
      const words = operandsOf(thread);
      for (let index = 0; index < d.length; index++) {
        pack(d, words, index, matrices[2][d.places[thread.lane * d.length + index] as number] as number);
      }
    }
  });
}

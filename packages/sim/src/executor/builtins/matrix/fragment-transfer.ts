import type { PointerSpace } from '../../address-space.ts';
import { Accessor } from '../../runtime/accessor.ts';
import { Storage } from '../../runtime/storage.ts';
import type { Thread } from '../../runtime/thread.ts';
import type { RegisterMatrix } from './register-matrix.ts';

/** A lane's part of the fragment, which is at most eight words. */
const carried = Storage.zeroed(32);

/** One `wmma.load` or `wmma.store`. Each lane moves its own elements. */
export class FragmentTransfer {
  readonly #accessor: Accessor;
  /** How many elements one access moves: a run, where that lies together in memory. */
  readonly #step: number;
  readonly #shift: number;

  constructor(
    readonly kind: 'read' | 'write',
    readonly space: PointerSpace,
    readonly registers: RegisterMatrix,
    readonly isRowMajor: boolean,
    line: number,
  ) {
    const { fragment } = registers;
    this.#step = isRowMajor === fragment.runsAlongRows ? fragment.runLength : 1;
    const byteCount = (this.#step * fragment.element.bits) / 8;
    this.#shift = Math.min(Math.log2(byteCount), 2);
    this.#accessor = new Accessor(kind, byteCount, this.#shift, 0, line, { settles: true });
  }

  /** `stride` is how many elements there are from one row to the next, or from one column to the next. */
  run(thread: Thread, lo: number, hi: number, stride: number): void {
    const { fragment, slots } = this.registers;
    const { places, length, columns, element, wordCount } = fragment;
    const { words } = thread.frame;
    const accessor = this.#accessor;
    this.#checkAlignment(thread, lo, stride);
    if (this.kind === 'write')
      for (let word = 0; word < wordCount; word++) carried.words[word] = words[slots.words[word] as number] as number;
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
      if (accessor.check.isUnsettled) accessor.check.settle(thread);
    }
    if (this.kind === 'read')
      for (const [word, slot] of slots.words.entries()) words[slot] = carried.words[word % wordCount] as number;
  }

  /** Factors of 16 bits come from shared memory in whole pieces of 16 bytes. */
  #checkAlignment(thread: Thread, address: number, stride: number): void {
    const { role, element } = this.registers.fragment;
    if (this.space !== 'shared' || role === 'c' || element.bits !== 16 || ((address | (2 * stride)) & 15) === 0) return;
    const deed = `loaded a matrix from shared memory whose address, or stride of ${2 * stride} bytes, is not a multiple of 16.`;
    const remedy = 'Align the array to 32 bytes, and pad its rows by 8 elements at a time.';
    thread.fail('CUDA_ERROR_MISALIGNED_ADDRESS', this.#accessor.line, deed, remedy);
  }
}

import { swizzled } from '../../address-space.ts';
import type { Element } from '../../numbers/fragments.ts';
import { Accessor } from '../../runtime/accessor.ts';
import type { Thread } from '../../runtime/thread.ts';
import type { Matrix } from './matrix.ts';

/** The width of the swizzle in bytes, by a descriptor's top two bits. */
const SWIZZLE_BYTES = [16, 128, 64, 32];

/** A factor of a `wgmma` that lies in shared memory, where a descriptor of 64 bits says. */
export class SharedMatrix {
  readonly #accessor: Accessor;

  /** It is `size` (M or N) by `k`. Unless `isKMajor`, neighbours in memory are along M or N. */
  constructor(
    readonly role: 'a' | 'b',
    readonly element: Element,
    readonly size: number,
    readonly k: number,
    readonly isKMajor: boolean,
    /** Where the descriptor's two words are in the frame. */
    readonly descriptorSlots: Int32Array,
    line: number,
  ) {
    const elementBytes = Math.ceil(element.bits / 8);
    this.#accessor = new Accessor('read', 16, 2, 0, line, { elementBytes });
  }

  /** Puts each element in its place. Memory is read in rows of 16 bytes, and eight rows make a core matrix. */
  gather(thread: Thread, matrix: Matrix): void {
    const [lo = 0, hi = 0] = Array.from(this.descriptorSlots, (slot) => thread.frame.words[slot]);
    const [start, leading, stride] = [(lo & 0x3fff) << 4, ((lo >> 16) & 0x3fff) << 4, (hi & 0x3fff) << 4];
    const [baseOffset, width] = [(hi >> 17) & 7, SWIZZLE_BYTES[hi >>> 30] as number];
    const { size, k, isKMajor, element } = this;
    const [rowCount, rowLength] = isKMajor ? [size, k] : [k, size];
    const [groupStep, spanStep] = isKMajor || width > 16 ? [stride, leading] : [leading, stride];
    const [rowStep, step] = isKMajor === (this.role === 'a') ? [rowLength, 1] : [1, rowCount];
    const perChunk = 128 / element.bits;
    for (let row = 0; row < rowCount; row++) {
      const rowStart = start + (row >> 3) * groupStep + (row & 7) * width;
      for (let chunk = 0; chunk * perChunk < rowLength; chunk++) {
        const address = rowStart + Math.floor((16 * chunk) / width) * spanStep + ((16 * chunk) % width);
        this.#readChunk(
          thread,
          swizzled(address, width, baseOffset),
          matrix,
          row * rowStep + chunk * perChunk * step,
          step,
        );
      }
    }
  }

  #readChunk(thread: Thread, address: number, matrix: Matrix, first: number, step: number): void {
    const at = this.#accessor.shared(thread, address);
    const { view, check } = this.#accessor;
    const { bits, decode } = this.element;
    for (let index = 0, place = first; index * bits < 128; index++, place += step) {
      matrix.values[place] = decode((view[at + ((index * bits) >> 5)] as number) >> ((index * bits) & 31), 0);
      const unit = bits < 8 ? (index * bits) >> 3 : index;
      if (check.uninitialized & (1 << unit)) matrix.taint(place, check.taint(thread, unit, false));
    }
  }
}

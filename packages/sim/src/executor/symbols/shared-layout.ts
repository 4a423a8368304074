import { shortName } from '@cu/ptx/internal';
import { alignUp } from '../address-space.ts';
import type { MemoryVariable, Slot } from './scope.ts';

/** What the driver sets aside in each block from sm_80 on, for cooperative groups. */
const RESERVED_BYTES = 1024;
const MIN_GAP_BYTES = 256;
/** A swizzle repeats after this many bytes. */
const SWIZZLE_PERIOD_BYTES = 1024;

/** A part of shared memory. */
interface Part extends Slot {
  describe(): string;
}

/**
 * Where a kernel's shared variables lie. With checks on, a gap as long as each variable follows it, so that an access
 * past its end is not one of its neighbour. In a kernel that swizzles, a gap is one period of the swizzle, which keeps
 * each variable's alignment and leaves it within the reach of a `wgmma` descriptor.
 */
export class SharedLayout {
  /** What they take on a GPU. */
  readonly staticBytes: number = 0;
  /** How much the driver has set aside at the start. */
  readonly reservedBytes: number;
  readonly dynamicOffset: number;
  readonly #packedDynamicOffset: number;
  readonly #hasGaps: boolean;
  readonly #swizzles: boolean;
  readonly #parts: Part[] = [];
  readonly #offsets = new Map<MemoryVariable, number>();
  #end = 0;

  constructor(variables: Iterable<MemoryVariable>, hasGaps: boolean, hasReserved: boolean, swizzles: boolean) {
    this.#swizzles = swizzles;
    this.#hasGaps = hasGaps;
    this.reservedBytes = hasReserved ? RESERVED_BYTES : 0;
    if (hasReserved) this.#add(RESERVED_BYTES, 16, () => 'the reserved shared memory');
    let dynamicAlign = 1;
    for (const variable of variables) {
      const { byteCount, align } = variable.layout;
      if (variable.declaration.linkage === 'extern') dynamicAlign = Math.max(dynamicAlign, align, 16);
      else {
        const describe = () => `the ${byteCount}-byte shared variable ${shortName(variable.declaration.name)}`;
        this.#offsets.set(variable, this.#add(byteCount, align, describe));
        this.staticBytes = alignUp(this.staticBytes, align) + byteCount;
      }
    }
    this.dynamicOffset = alignUp(this.#end, dynamicAlign);
    this.#packedDynamicOffset = alignUp(this.staticBytes, dynamicAlign);
  }

  offsetOf(variable: MemoryVariable): number {
    return this.#offsets.get(variable) ?? this.dynamicOffset;
  }

  /** What a block takes on a GPU. */
  totalBytes(dynamicBytes: number): number {
    return dynamicBytes > 0 ? this.#packedDynamicOffset + dynamicBytes : this.staticBytes;
  }

  /** The part that holds an offset or is nearest to it. */
  partAt(offset: number, dynamicBytes: number): Part {
    const end = this.dynamicOffset + dynamicBytes;
    if (!this.#hasGaps) return { offset: 0, byteCount: end, describe: () => 'shared memory' };
    const describe = () => `the launch's ${dynamicBytes} bytes of dynamic shared memory`;
    const distance = (part: Slot) => Math.max(part.offset - offset, offset - part.offset - part.byteCount + 1, 0);
    // An overrun is likelier than an underrun, so the part below keeps most of the gap.
    const weighted = (part: Slot) => distance(part) * (offset < part.offset ? 4 : 1);
    const parts = [...this.#parts, { offset: this.dynamicOffset, byteCount: dynamicBytes, describe }];
    return parts.reduce((best, part) => (weighted(part) < weighted(best) ? part : best));
  }

  /** Names a byte, to follow "at". */
  describe(offset: number, dynamicBytes: number): string {
    const part = this.partAt(offset, dynamicBytes);
    return `offset ${offset - part.offset} of ${part.describe()}`;
  }

  #add(byteCount: number, align: number, describe: () => string): number {
    const offset = alignUp(this.#end, align);
    this.#parts.push({ offset, byteCount, describe });
    const gapBytes = this.#swizzles ? SWIZZLE_PERIOD_BYTES : byteCount + MIN_GAP_BYTES;
    this.#end = offset + byteCount + (this.#hasGaps ? gapBytes : 0);
    return offset;
  }
}

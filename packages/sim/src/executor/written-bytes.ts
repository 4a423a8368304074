import { alignUp } from './address-space.ts';

/** Which bytes of a region have been written, at a bit for each. Memory that is written whole needs no bits. */
export class WrittenBytes {
  #bits: Uint8Array | undefined;
  #isComplete: boolean;

  constructor(
    readonly byteCount: number,
    isComplete: boolean,
  ) {
    this.#isComplete = isComplete;
  }

  /** Bit `i & 7` of element `i >> 3` is set once byte `i` has been written. Absent once all are known to be. */
  get bits(): Uint8Array | undefined {
    if (!this.#isComplete) this.#bits ??= new Uint8Array(Math.ceil(this.byteCount / 8));
    return this.#bits;
  }

  has(offset: number): boolean {
    return this.#isComplete || (((this.#bits?.[offset >>> 3] ?? 0) >> (offset & 7)) & 1) === 1;
  }

  /** Notes that the bytes from `start` to `end` have been written. */
  add(start: number, end: number): void {
    if (start === 0 && end === this.byteCount) {
      this.#isComplete = true;
      this.#bits = undefined;
    }
    const { bits } = this;
    if (bits) fill(bits, start, end, 255);
  }

  /** Makes bytes of shared memory undefined again. */
  remove(start: number, end: number): void {
    const { bits } = this;
    if (bits) fill(bits, start, end, 0);
  }

  /** Notes a copy, after which the bytes from `start` are as written, or not, as those of `source` were. */
  copy(start: number, source: WrittenBytes, sourceStart: number, byteCount: number): void {
    if (source.#isComplete) this.add(start, start + byteCount);
    else if (this.#isComplete) return;
    else if (source === this && Math.abs(start - sourceStart) < byteCount) this.add(start, start + byteCount);
    else this.#copyBits(start, source, sourceStart, byteCount);
  }

  #copyBits(start: number, source: WrittenBytes, sourceStart: number, byteCount: number): void {
    const [to, from] = [this.bits, source.bits] as [Uint8Array, Uint8Array];
    const wholeElements = start % 8 === 0 && sourceStart % 8 === 0 ? Math.floor(byteCount / 8) : 0;
    if (wholeElements > 0) to.set(from.subarray(sourceStart / 8, sourceStart / 8 + wholeElements), start / 8);
    for (let byte = 8 * wholeElements; byte < byteCount; byte++) {
      setBit(to, start + byte, source.has(sourceStart + byte) ? 255 : 0);
    }
  }
}

/** Whether `bits` has all the bytes of an aligned access. */
export function isWritten(bits: Uint8Array, offset: number, byteCount: number): boolean {
  if (byteCount <= 8) return (~(bits[offset >>> 3] as number) & (((1 << byteCount) - 1) << (offset & 7))) === 0;
  for (let byte = 0; byte < byteCount; byte += 8) if (bits[(offset + byte) >>> 3] !== 255) return false;
  return true;
}

/** Adds the bytes of an aligned access to `bits`. */
export function markWritten(bits: Uint8Array, offset: number, byteCount: number): void {
  if (byteCount <= 8) bits[offset >>> 3] = (bits[offset >>> 3] as number) | (((1 << byteCount) - 1) << (offset & 7));
  else for (let byte = 0; byte < byteCount; byte += 8) bits[(offset + byte) >>> 3] = 255;
}

function setBit(bits: Uint8Array, offset: number, pattern: number): void {
  const bit = 1 << (offset & 7);
  bits[offset >>> 3] = ((bits[offset >>> 3] as number) & ~bit) | (pattern & bit);
}

function fill(bits: Uint8Array, start: number, end: number, pattern: number): void {
  const first = Math.min(alignUp(start, 8), end);
  const last = Math.max(Math.floor(end / 8) * 8, first);
  for (let offset = start; offset < first; offset++) setBit(bits, offset, pattern);
  bits.fill(pattern, first / 8, last / 8);
  for (let offset = last; offset < end; offset++) setBit(bits, offset, pattern);
}

import { type CudaError, cudaError } from '@cu/base';

/** Reads little-endian fields of a binary image, and refuses any that lie outside it. */
export class Reader {
  readonly bytes: Buffer;
  readonly #name: string;
  readonly #format: string;

  constructor(
    name: string,
    format: 'cubin' | 'fatbin' | 'linker input',
    { buffer, byteOffset, byteLength }: Uint8Array,
  ) {
    this.bytes = Buffer.from(buffer, byteOffset, byteLength);
    this.#name = name;
    this.#format = format;
  }

  /** A number of 1, 2, 4 or 8 bytes. One too large to be exact is too large for any check that it meets. */
  uint(offset: number, size: 1 | 2 | 4 | 8): number {
    const { bytes } = this;
    this.checkRange(offset, size, 'a header');
    if (size < 8) return bytes.readUIntLE(offset, size);
    return bytes.readUInt32LE(offset) + 2 ** 32 * bytes.readUInt32LE(offset + 4);
  }

  slice(offset: number, size: number, what: string): Buffer {
    this.checkRange(offset, size, what);
    return this.bytes.subarray(offset, offset + size);
  }

  checkRange(offset: number, size: number, what: string): void {
    const { length } = this.bytes;
    if (offset + size > length) throw this.damaged(`${what} ends at byte ${offset + size}, and it has only ${length}`);
  }

  check(holds: unknown, otherwise: string): asserts holds {
    if (!holds) throw this.damaged(otherwise);
  }

  damaged(reason: string): CudaError {
    return cudaError(
      'CUDA_ERROR_INVALID_IMAGE',
      `Cannot read ${this.#name} as a ${this.#format}: ${reason}.`,
      'If it was cut short or copied as text, copy it again; else build it again with nvcc.',
    );
  }
}

import type { CudaError } from '@cu/base';
import { cudaError } from '@cu/base';

/** The most bytes that a file may have, and that a fatbin's entries may unpack to. */
export const maxImageBytes = 256 << 20;

/** The error for a file or an image of more than `maxImageBytes`. */
export function tooLarge(name: string): CudaError {
  return cudaError(
    'CUDA_ERROR_INVALID_IMAGE',
    `${name} is larger than ${maxImageBytes >> 20} MiB, the limit for a module.`,
  );
}

/** A parameter as an image declares it. A cubin gives only its place. */
export interface Param {
  readonly offset: number;
  readonly size: number;
  readonly name?: string;
  /** The PTX type without its dot. */
  readonly type?: string;
  readonly isArray?: boolean;
  readonly isPointer?: boolean;
}

/** A kernel's symbol, and how its arguments are packed. */
export interface Layout {
  readonly name: string;
  readonly paramBytes: number;
  readonly params: readonly Param[];
  /** The only block that it can be launched with, if it has `.reqntid`. */
  readonly requiredBlock?: readonly [x: number, y: number, z: number];
  /** The bytes of a PTX image that hold its code. They start a line, and may hold more. */
  readonly textRange?: readonly [start: number, end: number];
}

/** One build of a module's code, which can be given to the driver as it is. */
export interface Image {
  readonly kind: 'ptx' | 'cubin';
  /** 90 for sm_90. */
  readonly architecture: number;
  /** `a` for code that only this architecture runs, `f` for code that only its family does. */
  readonly suffix: string;
  readonly bytes: Uint8Array;
  readonly kernels: readonly Layout[];
  readonly variables: readonly string[];
}

/** Each kernel of these images, once. PTX says more of a parameter than a cubin does, so its word is taken first. */
export function layoutsOf(images: readonly Image[]): Layout[] {
  const layouts = new Map<string, Layout>();
  for (const image of images.toSorted((a, b) => Number(b.kind === 'ptx') - Number(a.kind === 'ptx'))) {
    for (const layout of image.kernels) if (!layouts.has(layout.name)) layouts.set(layout.name, layout);
  }
  return [...layouts.values()];
}

/** Such as `sm_90a`. */
export function architectureName({ architecture, suffix }: Image): string {
  return `sm_${architecture}${suffix}`;
}

/** Such as "cubin for sm_90". */
export function describeImage(image: Image): string {
  return `${image.kind === 'ptx' ? 'PTX' : 'cubin'} for ${architectureName(image)}`;
}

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

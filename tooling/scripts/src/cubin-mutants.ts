// The mutants of some cubins: each has one bit flipped, anywhere but in machine code, data and debugging information.

import { readFileSync } from 'node:fs';

/** What can become of a mutant that ends no process. A loader reports each by its index here. */
export const outcomes = ['refused by cu', 'refused by the driver', 'loaded'] as const;

/** One flipped bit. */
export interface Mutant {
  readonly path: string;
  readonly original: Buffer;
  readonly bit: number;
}

/** A prime that is larger than any list, so that stepping by it visits each place once. */
const stride = 100_000_007;
const [plainBits, allocatedFlag, noBits] = [1, 2, 8];

/** All mutants, in an order that is the same in every process, and of which any part is a fair sample. */
export function mutantsOf(paths: readonly string[]): { count: number; at(index: number): Mutant } {
  const bytes = paths.flatMap((path) => {
    const original = readFileSync(path);
    return structureOf(original).map((offset) => ({ path, original, offset }));
  });
  const count = 8 * bytes.length;
  return {
    count,
    at(index) {
      const place = (index * stride) % count;
      const { path, original, offset } = bytes[place >> 3] as (typeof bytes)[number];
      return { path, original, bit: 8 * offset + (place & 7) };
    },
  };
}

/** The bytes of a mutant. */
export function bytesOf({ original, bit }: Mutant): Buffer {
  const bytes = Buffer.from(original);
  bytes.writeUInt8(bytes.readUInt8(bit >> 3) ^ (1 << (bit & 7)), bit >> 3);
  return bytes;
}

function structureOf(cubin: Buffer): number[] {
  const isContent = new Uint8Array(cubin.length);
  for (let index = 0; index < cubin.readUInt16LE(60); index++) {
    const field = (at: number): number => cubin.readUInt32LE(cubin.readUInt32LE(40) + 64 * index + at);
    const [type, flags, offset, size] = [field(4), field(8), field(24), field(32)];
    if (type === plainBits || (flags & allocatedFlag && type !== noBits)) isContent.fill(1, offset, offset + size);
  }
  return [...isContent.keys()].filter((offset) => !isContent[offset]);
}

// The linker writes its log into memory that it is given at the start, and owns the image that it makes.

import { JitInputType, JitOption } from '../api/constants.ts';
import { koffi } from '../native/koffi.ts';
import type { Method } from './binding.ts';

/** The result of a C call that failed. */
export class LinkFailure {
  constructor(readonly result: number) {}
}

const logBytes = 16 << 10;
/** A block holds two options, their values and the log. */
const [valuesOffset, logOffset] = [8, 24];

/** Each link's block. It is C's memory, since another thread may go on with a link after this one has ended. */
const blocks = new Map<unknown, bigint>();

const bytesAt = (address: bigint, byteCount: number): Buffer => Buffer.from(koffi().view(address, byteCount));

function newBlock(): bigint {
  const block: bigint = koffi().alloc('uint8_t', logOffset + logBytes);
  const bytes = bytesAt(block, logOffset + logBytes).fill(0);
  bytes.writeInt32LE(JitOption.ERROR_LOG_BUFFER, 0);
  bytes.writeInt32LE(JitOption.ERROR_LOG_BUFFER_SIZE_BYTES, 4);
  bytes.writeBigUInt64LE(block + BigInt(logOffset), valuesOffset);
  bytes.writeBigUInt64LE(BigInt(logBytes - 1), valuesOffset + 8);
  return block;
}

function logOf(link: unknown): string | undefined {
  const block = blocks.get(link);
  if (block === undefined) return undefined;
  const log = bytesAt(block + BigInt(logOffset), logBytes);
  return log.toString('utf8', 0, log.indexOf(0)).trim();
}

const methods = {
  cuLinkCreate(native: Method) {
    const block = newBlock();
    const link = native(2, Number(block), Number(block) + valuesOffset);
    if (link instanceof LinkFailure) koffi().free(block);
    else blocks.set(link, block);
    return link;
  },

  cuLinkAddData(native: Method, [link, type, image, name]: unknown[]) {
    // The size of PTX counts its NUL, which every image is given on its way to C.
    const byteCount = (image as Uint8Array).byteLength + Number(type === JitInputType.PTX);
    return native(link, type, image, byteCount, name, 0, 0, 0);
  },

  cuLinkComplete(native: Method, [link]: unknown[]) {
    const image = native(link) as [address: number, byteCount: number] | LinkFailure;
    return image instanceof LinkFailure ? image : new Uint8Array(bytesAt(BigInt(image[0]), image[1]));
  },

  cuLinkDestroy(native: Method, [link]: unknown[]) {
    const outcome = native(link);
    if (outcome instanceof LinkFailure || !blocks.has(link)) return outcome;
    koffi().free(blocks.get(link));
    blocks.delete(link);
    return outcome;
  },
};

/** Whether a function is one of the linker's. */
export function isLinkFunction(name: string): name is keyof typeof methods {
  return Object.hasOwn(methods, name);
}

/** Makes a method of the linker's from its C function, which returns a `LinkFailure` instead of throwing. */
export function bindLink(
  name: keyof typeof methods,
  native: Method,
  check: (args: unknown[]) => void,
  describe: (result: number, args: unknown[], log: string | undefined) => Error,
): Method {
  return (...args) => {
    check(args);
    const outcome = methods[name](native, args);
    if (outcome instanceof LinkFailure) throw describe(outcome.result, args, logOf(args[0]));
    return outcome;
  };
}

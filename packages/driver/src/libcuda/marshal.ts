// How each kind of parameter is handed to C, and read back from it.

import { hostAddress } from '../native.ts';
import type { Param, Passing } from '../params.ts';
import { encodeStructs, type StructLayout } from '../structs.ts';

const slotBytes = 256;
const slotCount = 4;

/** Memory for out-parameters. Calls are synchronous and this module is loaded once per thread, so one is enough. */
const scratch = new DataView(new ArrayBuffer(slotBytes * slotCount));

const readUint64 = (offset: number): number =>
  scratch.getUint32(offset + 4, true) * 2 ** 32 + scratch.getUint32(offset, true);

function readString(offset: number): string {
  const bytes = Buffer.from(scratch.buffer, offset, slotBytes);
  return bytes.toString('utf8', 0, bytes.indexOf(0));
}

/** The driver finds the end of PTX by its NUL. */
export function terminated(image: ArrayBufferView): Uint8Array {
  // The driver reads a magic number and a header before it knows what it was given.
  const copy = new Uint8Array(image.byteLength + 64);
  copy.set(new Uint8Array(image.buffer, image.byteOffset, image.byteLength));
  return copy;
}

interface Marshal {
  /** The koffi type of an input. Handles travel as integers, which koffi takes without making a BigInt. */
  readonly native: string;
  encode?(value: never, param: Param): unknown;
  decode?(offset: number): unknown;
}

const memory: Marshal = { native: 'void *' };

const marshals: Record<Passing, Marshal> = {
  int: { native: 'int', decode: (offset) => scratch.getInt32(offset, true) },
  uint: { native: 'unsigned int', decode: (offset) => scratch.getUint32(offset, true) },
  uint64: { native: 'uint64_t', decode: readUint64 },
  'uint64-by-reference': { ...memory, encode: (value: number) => BigUint64Array.of(BigInt(value)) },
  handle: {
    native: 'uintptr_t',
    encode: (value: number | null) => value ?? 0,
    decode: (offset) => readUint64(offset) || null,
  },
  boolean: { native: 'int', encode: Number, decode: (offset) => scratch.getInt32(offset, true) !== 0 },
  float: { native: 'float', decode: (offset) => scratch.getFloat32(offset, true) },
  string: { native: 'const char *', decode: readString },
  'host-source': memory,
  'host-destination': memory,
  'host-address': memory,
  bytes: { ...memory, encode: terminated },
  struct: { ...memory, encode: (value: object, { layout }) => encodeStructs(layout as StructLayout, [value]) },
  structs: { ...memory, encode: (values: object[], { layout }) => encodeStructs(layout as StructLayout, values) },
};

/** How to make a native call out of a list of arguments. */
export interface CallPlan {
  /** The koffi type of each C parameter. */
  readonly types: string[];
  /** The C arguments for these JavaScript ones. */
  encode(args: readonly unknown[]): unknown[];
  /** The result, from the out-parameters of the call just made. */
  decode(): unknown;
}

/** Works out once what every call of a function with these parameters must do. */
export function planCall(params: readonly Param[]): CallPlan {
  const types: string[] = [];
  const template: unknown[] = [];
  const inputs: { position: number; param: Param; encode: Marshal['encode'] }[] = [];
  const outputs: (() => unknown)[] = [];

  for (const param of params) {
    const { native, encode, decode } = marshals[param.passing];
    if (!param.out) {
      inputs.push({ position: types.length, param, encode });
      types.push(native);
      template.push(null);
      continue;
    }
    const offset = outputs.length * slotBytes;
    outputs.push(() => decode?.(offset));
    types.push('uintptr_t');
    template.push(hostAddress(scratch) + offset);
    if (param.passing === 'string') {
      types.push('int');
      template.push(slotBytes - 1);
    }
  }

  return {
    types,
    encode(args) {
      const encoded = template.slice();
      let index = 0;
      for (const { position, param, encode } of inputs) {
        const value = args[index++];
        encoded[position] = encode ? encode(value as never, param) : value;
      }
      return encoded;
    },
    decode: outputs.length > 1 ? () => outputs.map((read) => read()) : (outputs[0] ?? (() => undefined)),
  };
}

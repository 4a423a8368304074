// A launch and a graph's kernel node both take packed arguments through an `extra` list, which we keep after their struct.

import { LaunchParam } from '../api/constants.ts';
import { hostAddress } from '../native/koffi.ts';

/** Where a list keeps the address of the arguments and their size, and how long it is with that size. */
export const extraList = { address: 8, size: 40, byteCount: 48 } as const;

/** Stores a 64-bit address without making a BigInt. */
export function setAddress(view: DataView, offset: number, address: number): void {
  view.setUint32(offset, address, true);
  view.setUint32(offset + 4, address / 2 ** 32, true);
}

/** Writes the parts of a list that never change. */
export function writeExtraList(view: DataView, listOffset: number): void {
  const { BUFFER_POINTER, BUFFER_SIZE, END } = LaunchParam;
  const list = [BUFFER_POINTER, 0, BUFFER_SIZE, hostAddress(view) + listOffset + extraList.size, END];
  for (const [i, entry] of list.entries()) setAddress(view, listOffset + 8 * i, entry);
}

/** Callers reuse their arrays of arguments, so the addresses are worth remembering. */
const addresses = new WeakMap<ArrayBufferView, number>();

/** Where packed arguments are. */
export function addressOf(params: ArrayBufferView): number {
  if (!addresses.has(params)) addresses.set(params, hostAddress(params));
  return addresses.get(params) as number;
}

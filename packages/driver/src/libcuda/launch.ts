// A launch goes through cuLaunchKernelEx, whose sizes travel in a struct: storing a number there is nearly free, and
// handing one to koffi is not. There is one struct, which the driver has read by the time that the call returns.

import type { DriverApi } from '../backend.ts';
import { LaunchParam } from '../constants.ts';
import { hostAddress } from '../native.ts';
import { structs } from '../structs.ts';

const listOffset = 64;
const sizeOffset = listOffset + 40;

const isUint = (value: number): boolean => typeof value === 'number' && value >>> 0 === value;
const isHandle = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;

/** Makes `cuLaunchKernel`. `check` throws for wrong arguments, and `fail` for a result that is not success. */
export function bindLaunch(
  cuLaunchKernelEx: (config: number, kernel: number, kernelParams: number, extra: number) => unknown,
  check: (args: unknown[]) => void,
  fail: (result: number, args: unknown[]) => unknown,
): DriverApi['cuLaunchKernel'] {
  const memory = new ArrayBuffer(sizeOffset + 8);
  const words = new Uint32Array(memory);
  const config = hostAddress(words);
  const list = config + listOffset;
  const { BUFFER_POINTER, BUFFER_SIZE, END } = LaunchParam;
  const entries = [BUFFER_POINTER, 0, BUFFER_SIZE, config + sizeOffset, END];
  new BigUint64Array(memory, listOffset).set(entries.map(BigInt));

  const { offsets } = structs.CUlaunchConfig;
  const [grid, block] = [offsets.gridDimX / 4, offsets.blockDimX / 4];
  const [shared, streamAt, size] = [offsets.sharedMemBytes / 4, offsets.hStream / 4, sizeOffset / 4];

  // The driver reads the arguments where they are. Callers reuse their arrays, so the addresses are worth remembering.
  const addresses = new WeakMap<ArrayBufferView, number>();
  let pointedAt: ArrayBufferView | undefined;

  function pointAt(params: ArrayBufferView): void {
    const address = addresses.get(params) || hostAddress(params);
    addresses.set(params, address);
    words[listOffset / 4 + 2] = address;
    words[listOffset / 4 + 3] = address / 2 ** 32;
    pointedAt = params;
  }

  return (kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params) => {
    const hasSizes =
      isUint(gridX) && isUint(gridY) && isUint(gridZ) && isUint(blockX) && isUint(blockY) && isUint(blockZ);
    const hasHandles = isHandle(kernel) && (stream === null || isHandle(stream));
    if (!(hasSizes && hasHandles && isUint(sharedBytes) && ArrayBuffer.isView(params))) {
      check([kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params]);
    }
    if (params !== pointedAt) pointAt(params);
    const byteLength = params instanceof Uint8Array ? params.length : (params as ArrayBufferView).byteLength;
    words[size] = byteLength;
    words[grid] = gridX;
    words[grid + 1] = gridY;
    words[grid + 2] = gridZ;
    words[block] = blockX;
    words[block + 1] = blockY;
    words[block + 2] = blockZ;
    words[shared] = sharedBytes;
    words[streamAt] = stream ?? 0;
    words[streamAt + 1] = (stream ?? 0) / 2 ** 32;

    const result = cuLaunchKernelEx(config, kernel ?? 0, 0, byteLength === 0 ? 0 : list) as number;
    if (result !== 0) fail(result, [kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params]);
  };
}

// A launch goes through cuLaunchKernelEx, whose sizes travel in a struct: storing a number there is nearly free, and
// handing one to koffi is not. There is one struct, which the driver has read by the time that the call returns.

import type { DriverApi } from '../backend.ts';
import { LaunchParam } from '../constants.ts';
import { cudaError } from '../error.ts';
import { hostAddress } from '../native.ts';
import { structs } from '../structs.ts';

/** More than any device takes. */
const maxParamBytes = 1 << 16;
/** Up to here a loop is quicker than a call of `set`. */
const shortParamBytes = 64;

const listOffset = 64;
const sizeOffset = listOffset + 40;
const paramsOffset = 128;

const isUint = (value: number): boolean => typeof value === 'number' && value >>> 0 === value;
const isHandle = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;

/** Makes `cuLaunchKernel`. `check` throws for wrong arguments, and `fail` for a result that is not success. */
export function bindLaunch(
  cuLaunchKernelEx: (config: number, kernel: number, kernelParams: number, extra: number) => unknown,
  check: (args: unknown[]) => void,
  fail: (result: number, args: unknown[]) => unknown,
): DriverApi['cuLaunchKernel'] {
  const memory = new ArrayBuffer(paramsOffset + maxParamBytes);
  const words = new Uint32Array(memory);
  const packed = new Uint8Array(memory, paramsOffset);
  const config = hostAddress(words);
  const list = config + listOffset;
  const { BUFFER_POINTER, BUFFER_SIZE, END } = LaunchParam;
  const entries = [BUFFER_POINTER, config + paramsOffset, BUFFER_SIZE, config + sizeOffset, END];
  new BigUint64Array(memory, listOffset).set(entries.map(BigInt));

  const { offsets } = structs.CUlaunchConfig;
  const [grid, block] = [offsets.gridDimX / 4, offsets.blockDimX / 4];
  const [shared, streamAt, size] = [offsets.sharedMemBytes / 4, offsets.hStream / 4, sizeOffset / 4];

  function setParams(params: Uint8Array): void {
    const { length } = params;
    if (length <= shortParamBytes) for (let i = 0; i < length; i++) packed[i] = params[i] as number;
    else if (length <= maxParamBytes) packed.set(params);
    else throw cudaError('CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES', `No kernel takes ${length} bytes of arguments.`);
    words[size] = length;
  }

  return (kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params) => {
    const hasSizes =
      isUint(gridX) && isUint(gridY) && isUint(gridZ) && isUint(blockX) && isUint(blockY) && isUint(blockZ);
    if (
      hasSizes &&
      isUint(sharedBytes) &&
      isHandle(kernel) &&
      (stream === null || isHandle(stream)) &&
      params instanceof Uint8Array
    ) {
      setParams(params);
    } else {
      check([kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params]);
      setParams(new Uint8Array(params.buffer, params.byteOffset, params.byteLength));
    }
    words[grid] = gridX;
    words[grid + 1] = gridY;
    words[grid + 2] = gridZ;
    words[block] = blockX;
    words[block + 1] = blockY;
    words[block + 2] = blockZ;
    words[shared] = sharedBytes;
    words[streamAt] = stream ?? 0;
    words[streamAt + 1] = (stream ?? 0) / 2 ** 32;

    const result = cuLaunchKernelEx(config, kernel ?? 0, 0, words[size] === 0 ? 0 : list) as number;
    if (result !== 0) fail(result, [kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params]);
  };
}

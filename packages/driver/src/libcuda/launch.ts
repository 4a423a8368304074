// cuLaunchKernel is bound by hand: its arguments travel in the `extra` list, and its cost is the cost of the library.

import { argumentCheck, isHandle, isUint } from '../arguments.ts';
import type { DriverApi } from '../backend.ts';
import { LaunchParam } from '../constants.ts';
import { cudaError } from '../error.ts';
import { hostAddress } from '../native.ts';

/** The koffi types of the C parameters. */
export const launchTypes = ['uintptr_t', ...Array(7).fill('unsigned int'), 'uintptr_t', 'uintptr_t', 'uintptr_t'];

/** More than any device takes. */
const maxParamBytes = 1 << 16;
const sizeIndex = 5;
const paramsOffset = 64;

/** Makes `cuLaunchKernel` out of the C function. `fail` throws the error of a result that is not success. */
export function bindLaunch(
  native: (...args: number[]) => number,
  fail: (result: number, args: unknown[]) => never,
): DriverApi['cuLaunchKernel'] {
  const memory = new ArrayBuffer(paramsOffset + maxParamBytes);
  const packed = new Uint8Array(memory, paramsOffset);
  const size = new Uint32Array(memory, sizeIndex * 8, 1);
  const extra = hostAddress(new Uint8Array(memory));
  const { BUFFER_POINTER, BUFFER_SIZE, END } = LaunchParam;
  new BigUint64Array(memory).set(
    [BUFFER_POINTER, extra + paramsOffset, BUFFER_SIZE, extra + sizeIndex * 8, END].map(BigInt),
  );
  const check = argumentCheck('cuLaunchKernel');

  return (fn, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params) => {
    const isPlain =
      isUint(gridX) &&
      isUint(gridY) &&
      isUint(gridZ) &&
      isUint(blockX) &&
      isUint(blockY) &&
      isUint(blockZ) &&
      isUint(sharedBytes) &&
      isHandle(fn) &&
      isHandle(stream) &&
      params instanceof Uint8Array;
    if (!isPlain) check([fn, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params]);

    const bytes = isPlain ? params : new Uint8Array(params.buffer, params.byteOffset, params.byteLength);
    const { length } = bytes;
    if (length > maxParamBytes) {
      throw cudaError('CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES', `No kernel takes ${length} bytes of arguments.`);
    }
    packed.set(bytes);
    size[0] = length;
    const list = length > 0 ? extra : 0;
    const result = native(fn ?? 0, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream ?? 0, 0, list);
    if (result !== 0) fail(result, [fn, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params]);
  };
}

import { LaunchParam } from '../constants.ts';
import { cudaError } from '../error.ts';
import { hostAddress } from '../native.ts';

/** More than any device takes. */
const maxParamBytes = 1 << 16;
const sizeOffset = 40;
const paramsOffset = 64;

/**
 * Makes the function that turns a kernel's packed arguments into the address of `cuLaunchKernel`'s `extra` list.
 * There is one list, which the driver has read by the time that the launch returns.
 */
export function extraList(): (params: ArrayBufferView) => number {
  const memory = new ArrayBuffer(paramsOffset + maxParamBytes);
  const packed = new Uint8Array(memory, paramsOffset);
  const size = new Uint32Array(memory, sizeOffset, 1);
  const address = hostAddress(new Uint8Array(memory));
  const { BUFFER_POINTER, BUFFER_SIZE, END } = LaunchParam;
  const list = [BUFFER_POINTER, address + paramsOffset, BUFFER_SIZE, address + sizeOffset, END];
  new BigUint64Array(memory).set(list.map(BigInt));

  return (params) => {
    const bytes =
      params instanceof Uint8Array ? params : new Uint8Array(params.buffer, params.byteOffset, params.byteLength);
    const { length } = bytes;
    if (length === 0) return 0;
    if (length > maxParamBytes) {
      throw cudaError('CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES', `No kernel takes ${length} bytes of arguments.`);
    }
    packed.set(bytes);
    size[0] = length;
    return address;
  };
}

// A graph's cooperative kernel takes its arguments only as a list of pointers, and not packed.

import { hasCode } from '@cu/base';
import { CaptureStatus, LaunchAttributeId } from '../api/constants.ts';
import type { DriverApi } from '../backend/backend.ts';
import { hostAddress } from '../native/koffi.ts';

/** The `kernelParams` of a launch, if it needs them. */
export type PointerList = (...launch: Parameters<DriverApi['cuLaunchKernelEx']>) => BigUint64Array | undefined;

/** Makes a `PointerList` that points into the packed arguments of a cooperative launch that is being captured. */
export function bindPointerList(cu: Pick<DriverApi, 'cuStreamIsCapturing' | 'cuFuncGetParamInfo'>): PointerList {
  return ({ attrs, hStream }, kernel, params) => {
    const isCooperative = attrs.some(({ id, value }) => id === LaunchAttributeId.COOPERATIVE && value[0] !== 0);
    if (!isCooperative || hStream === null || params.byteLength === 0) return undefined;
    if (cu.cuStreamIsCapturing(hStream) !== CaptureStatus.ACTIVE) return undefined;

    const pointers: bigint[] = [];
    try {
      for (;;) {
        const [offset, byteCount] = cu.cuFuncGetParamInfo(kernel, pointers.length);
        // The driver would read past their end. Given them packed, it refuses them.
        if (offset + byteCount > params.byteLength) return undefined;
        pointers.push(BigInt(hostAddress(params) + offset));
      }
    } catch (error) {
      // That is all that tells how many parameters there are.
      if (!hasCode(error, 'CUDA_ERROR_INVALID_VALUE')) throw error;
    }
    return pointers.length > 0 ? BigUint64Array.from(pointers) : undefined;
  };
}

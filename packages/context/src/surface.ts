import type { SurfaceHandle } from '@cu/driver';
import { cudaError, hasCode } from '@cu/driver/internal';
import type { CudaArray } from './cuda-array.ts';
import { shareOf, shareOfArgument } from './holder.ts';
import { boxOf } from './shaped-memory.ts';
import { TexelView, ViewShare } from './texel-view.ts';
import { arrayResource } from './texture-resource.ts';
import type { Token } from './token.ts';

function create(array: CudaArray): ViewShare {
  const call = 'new Surface';
  shareOfArgument(call, array, 'CudaArray');
  const resource = arrayResource(call, array);
  try {
    return ViewShare.over('surface', boxOf(array), ({ cu }) => cu.cuSurfObjectCreate(resource));
  } catch (error) {
    if (!hasCode(error, 'CUDA_ERROR_INVALID_VALUE')) throw error;
    throw cudaError(error.code, `${call} cannot use this array, which is larger than the device's surfaces can be.`);
  }
}

/**
 * A kernel's way to read and write a `CudaArray`: its `cudaSurfaceObject_t`. It keeps the array's memory alive, and
 * launches that are given it are ordered as if they were given that memory.
 */
export class Surface extends TexelView {
  /** What a kernel's parameters are checked against. */
  readonly dtype = 'surface';

  constructor(array: CudaArray);
  /** @internal */
  constructor(adopted: ViewShare);
  constructor(array: CudaArray | ViewShare) {
    super(
      'Surface',
      array instanceof ViewShare ? array : create(array),
      array instanceof ViewShare ? 'adopted' : 'made',
    );
  }

  /** Becomes one more holder of the surface of a token from `share()` or `transfer()`, and of its context. */
  static adopt(token: Token<Surface>): Surface {
    return new Surface(ViewShare.adopt('Surface', token));
  }

  /** The `CUsurfObject`, for native libraries. Work that is done through it is not seen. */
  get handle(): SurfaceHandle {
    return shareOf(this).pointer as SurfaceHandle;
  }
}

import { cannot } from '@cu/base';
import type { SurfaceHandle } from '@cu/driver';
import { boxOf } from '../buffer/shaped-memory.ts';
import { shareOf, shareOfArgument } from '../ownership/holder.ts';
import type { Token } from '../ownership/token.ts';
import type { CudaArray } from './cuda-array.ts';
import { defineViewKind, TexelView, ViewShare } from './texel-view.ts';
import { arrayResource } from './texture-resource.ts';

const surfaceKind = defineViewKind('surface', 'cuSurfObjectDestroy');

function create(array: CudaArray): ViewShare {
  const call = 'new Surface';
  shareOfArgument(call, array, 'CudaArray');
  const resource = arrayResource(call, array);
  const box = boxOf(array);
  const { context } = box.allocation;
  const maxWidth = context.attribute('MAXIMUM_SURFACE1D_WIDTH');
  // The driver does not check this.
  if (box.placement.is1D && array.width > maxWidth) {
    throw cannot(
      call,
      `use a 1D array of ${array.width} texels, which is larger than the device's limit of ${maxWidth}`,
      'Use a 2D array, or a DeviceBuffer.',
    );
  }
  return ViewShare.over(surfaceKind, box, ({ cu }) => cu.cuSurfObjectCreate(resource));
}

/**
 * A kernel's way to read and write a `CudaArray`: its `cudaSurfaceObject_t`. It keeps the array's memory alive, and
 * launches that are given it are ordered as if they were given that memory.
 *
 * In CUDA C++ its x counts bytes. An access outside it is a fatal fault, unless it passes `cudaBoundaryModeClamp` or
 * `cudaBoundaryModeZero`.
 */
export class Surface extends TexelView {
  /** What a kernel's parameters are checked against. */
  readonly dtype = 'surface';

  constructor(array: CudaArray);
  /** @internal */
  constructor(adopted: ViewShare);
  constructor(array: CudaArray | ViewShare) {
    super('Surface', array instanceof ViewShare ? array : create(array));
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

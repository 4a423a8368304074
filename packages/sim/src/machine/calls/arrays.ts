import { ArrayFlag } from '@cu/driver';
import type { ArrayDescription } from '@cu/driver/internal';
import { alignUp } from '../../executor/address-space.ts';
import type { Dim3 } from '../../executor/dim3.ts';
import type { Geometry } from '../../executor/interface.ts';
import { refuse } from '../common/refusal.ts';
import { whereabouts } from '../common/whereabouts.ts';
import type { Context } from '../contexts/context.ts';
import { checkSize, TexelStore, texelTypeOf } from '../memory/texel-store.ts';
import { allocatePlain } from '../state/allocating.ts';
import type { Handlers } from './handlers.ts';

type ArrayGeometry = Exclude<Geometry, 'linear'>;

const maxSizes: Record<ArrayGeometry, Dim3> = {
  '1d': [131072, 1, 1],
  '2d': [131072, 65536, 1],
  '3d': [16384, 16384, 16384],
  a1d: [32768, 1, 2048],
  a2d: [32768, 32768, 2048],
  cube: [32768, 32768, 6],
  acube: [32768, 32768, 2046],
};
const maxDeepSize: Dim3 = [8192, 8192, 32768];
/** `CUDA_ARRAY3D_TEXTURE_GATHER` */
const gatherFlag = 8;
const knownFlags = ArrayFlag.LAYERED | ArrayFlag.SURFACE_LDST | ArrayFlag.CUBEMAP | gatherFlag;

function geometryOf({ Width, Height = 0, Depth = 0, Flags = 0 }: ArrayDescription): ArrayGeometry {
  if (Flags & ~knownFlags) refuse('INVALID_VALUE', 'The flags have a bit that is unknown, or not simulated.');
  if (Flags & gatherFlag && (Height === 0 || Depth !== 0))
    refuse('INVALID_VALUE', 'Only a 2D array can be gathered from.');
  const isLayered = (Flags & ArrayFlag.LAYERED) !== 0;
  if (Flags & ArrayFlag.CUBEMAP) {
    if (Width !== Height || Depth === 0 || Depth % 6 !== 0) refuse('INVALID_VALUE', 'A cube map has six square faces.');
    return isLayered ? 'acube' : 'cube';
  }
  if (isLayered && Depth === 0) refuse('INVALID_VALUE', 'A layered array needs a depth, which counts its layers.');
  if (isLayered) return Height === 0 ? 'a1d' : 'a2d';
  if (Depth === 0) return Height === 0 ? '1d' : '2d';
  return Height === 0 ? refuse('INVALID_VALUE', 'An array with a depth needs a height, unless it is layered.') : '3d';
}

function maxSizeOf({ device }: Context, geometry: ArrayGeometry, size: Dim3, flags: number): Dim3 {
  if (flags & ArrayFlag.SURFACE_LDST) {
    return geometry === '1d' ? [device.profile.attributes.MAXIMUM_SURFACE1D_WIDTH, 1, 1] : maxSizes[geometry];
  }
  return geometry === '3d' && size[2] > maxSizes['3d'][2] ? maxDeepSize : maxSizes[geometry];
}

/** Memory with rows: pitched allocations and arrays. */
export const arrayCalls = {
  *cuMemAllocPitch(call, rowBytes, height, elementBytes) {
    const { attributes } = call.current().device.profile;
    if (![4, 8, 16].includes(elementBytes)) refuse('INVALID_VALUE', 'The size of an element must be 4, 8 or 16.');
    if (rowBytes * height === 0) refuse('INVALID_VALUE', 'cuMemAllocPitch needs at least one byte.');
    const pitch = alignUp(rowBytes, attributes.TEXTURE_ALIGNMENT);
    return [(yield* allocatePlain(call, pitch * height)).address, pitch];
  },

  *cuArray3DCreate(call, description) {
    const context = call.current();
    const { Width = 0, Height, Depth, Format, NumChannels, Flags = 0 } = description;
    const type = texelTypeOf(Format, NumChannels);
    const geometry = geometryOf(description);
    const size: Dim3 = [Width, Height || 1, Depth || 1];
    checkSize(size, maxSizeOf(context, geometry, size, Flags));

    const pitch = Width * type.texelBytes;
    const allocation = yield* allocatePlain(call, pitch * size[1] * size[2]);
    const { arrays } = call.state;
    const array = new TexelStore(allocation, type, { geometry, size, address: allocation.address, pitch });
    const handle = arrays.register(array);
    context.own(array, () => arrays.delete(handle));
    return handle;
  },

  *cuArrayDestroy(call, handle) {
    call.requireHealth();
    const array = call.array(handle, 'INVALID_HANDLE');
    const { context } = array.allocation;
    yield* call.wait(context.allWork());
    for (const part of [array, array.allocation]) context.end(part, whereabouts(call.caller));
  },
} satisfies Partial<Handlers>;

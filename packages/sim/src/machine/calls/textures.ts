import { AddressMode, FilterMode, ResourceType, TextureFlag } from '@cu/driver';
import type { ResourceDescription, TextureDescription } from '@cu/driver/internal';
import type { Dim3 } from '../../executor/dim3.ts';
import { hex } from '../../executor/errors.ts';
import type { Addressing, Sampler } from '../../executor/interface.ts';
import type { HandleTable } from '../common/handle-table.ts';
import { Refusal, refuse } from '../common/refusal.ts';
import { Allocation } from '../memory/allocation.ts';
import { checkSize, TexelStore, type TexelView, texelTypeOf } from '../memory/texel-store.ts';
import type { Call } from '../state/call.ts';
import type { Handlers } from './handlers.ts';

const maxLinearSize: Dim3 = [2 ** 28, 1, 1];
const maxPitchedSize: Dim3 = [131072, 65000, 1];

const addressings: Readonly<Record<number, Addressing>> = {
  [AddressMode.WRAP]: 'wrap',
  [AddressMode.CLAMP]: 'clamp',
  [AddressMode.MIRROR]: 'mirror',
  [AddressMode.BORDER]: 'border',
};

function checkMultiple(what: string, value: number, alignment: number): void {
  if (value % alignment !== 0) refuse('INVALID_VALUE', `The ${what} must be a multiple of ${alignment}.`);
}

/** The driver does not look this address up. With checks off, a texture over nothing reads as zeros. */
function linearMemoryAt(call: Call, address: number): Allocation {
  const { space, settings } = call.state;
  const live = space.liveAt(address);
  if (live) return live;
  if (settings.checks) {
    const near = space.latestAt(address);
    const problem = `The texels at ${hex(address)} are in no live allocation${near ? `; the nearest is ${near}` : ''}.`;
    throw new Refusal('CU_SIM_OUT_OF_BOUNDS', problem);
  }
  const nothing = new Allocation(address, 0, { kind: 'plain' }, call.current(), { ...call.caller });
  nothing.release();
  return nothing;
}

function texelsOf(call: Call, { resType = 0, res = {} }: ResourceDescription): TexelStore {
  const context = call.current();
  const { attributes } = context.device.profile;
  if (resType === ResourceType.ARRAY) {
    const array = call.array(res.array?.hArray ?? 0);
    const owner = array.allocation.context;
    if (owner !== context && !context.peers.has(owner))
      refuse('PEER_ACCESS_NOT_ENABLED', `The array belongs to ${owner}.`);
    return array;
  }

  const isLinear = resType === ResourceType.LINEAR;
  const member = isLinear ? res.linear : resType === ResourceType.PITCH2D ? res.pitch2D : undefined;
  if (!member) refuse('INVALID_VALUE', `The resource has no member for the type ${resType}, or that is not simulated.`);
  const { devPtr: address = 0, format, numChannels } = member;
  const { width = 0, height = 0, pitchInBytes: pitch = 0 } = res.pitch2D ?? {};
  const type = texelTypeOf(format, numChannels);
  const size: Dim3 = isLinear
    ? [Math.floor((res.linear?.sizeInBytes ?? 0) / type.texelBytes), 1, 1]
    : [width, height, 1];
  const rowBytes = size[0] * type.texelBytes;
  if (!isLinear || size[0] > 0) checkSize(size, isLinear ? maxLinearSize : maxPitchedSize);
  checkMultiple('address', address, attributes.TEXTURE_ALIGNMENT);
  checkMultiple('pitch', pitch, attributes.TEXTURE_PITCH_ALIGNMENT);
  const allocation = isLinear && address !== 0 ? linearMemoryAt(call, address) : call.allocation(address, 0);
  const excess = address + (size[1] - 1) * pitch + rowBytes - allocation.end;
  if (excess > 0 && call.state.settings.checks) {
    throw new Refusal('CU_SIM_OUT_OF_BOUNDS', `The texels end ${excess} bytes past the end of ${allocation}.`);
  }
  return new TexelStore(allocation, type, { geometry: isLinear ? 'linear' : '2d', size, address, pitch });
}

function samplerOf({ format, geometry }: TexelStore, description: TextureDescription): Sampler {
  const { addressMode, filterMode = FilterMode.POINT, flags = 0, borderColor } = description;
  const isSampled = geometry !== 'linear';
  const normalizesCoordinates = isSampled && (flags & TextureFlag.NORMALIZED_COORDINATES) !== 0;
  const normalizesReads = format.kind !== 'float' && format.byteCount < 4 && !(flags & TextureFlag.READ_AS_INTEGER);
  const addressingOn = (axis: number): Addressing => {
    const mode = addressings[addressMode?.[axis] ?? 0] ?? refuse('INVALID_VALUE', 'An address mode is unknown.');
    if (!isSampled) return 'border';
    return normalizesCoordinates || mode === 'border' ? mode : 'clamp';
  };
  return {
    addressing: [addressingOn(0), addressingOn(1), addressingOn(2)],
    filters: isSampled && filterMode === FilterMode.LINEAR && (normalizesReads || format.kind === 'float'),
    normalizesCoordinates,
    normalizesReads,
    borderColor: [0, 1, 2, 3].map((channel) => Math.fround((isSampled && borderColor?.[channel]) || 0)),
  };
}

function create(
  call: Call,
  table: HandleTable<TexelView>,
  texels: TexelStore,
  description: TextureDescription,
): number {
  const context = call.current();
  const sampler = samplerOf(texels, description);
  const view = table.add((handle) => ({ handle, context, texels, sampler }));
  return context.own(view, () => table.delete(view.handle)).handle;
}

/** It does not wait for the work that uses the object, and says nothing about a handle that it does not know. */
function destroy(call: Call, table: HandleTable<TexelView>, handle: number): void {
  const context = call.current();
  const view = table.get(handle);
  if (view) context.end(view, call.caller.name);
}

/** Texture and surface objects. */
export const textureCalls = {
  cuTexObjectCreate: (call, resource, description) =>
    create(call, call.state.textures, texelsOf(call, resource), description),

  cuSurfObjectCreate(call, resource) {
    const texels = texelsOf(call, resource);
    if (resource.resType) refuse('INVALID_VALUE', 'A surface needs an array.');
    // Stores to a surface are not followed byte by byte, and what is copied out of it must not seem unwritten.
    const { written } = texels.allocation.region;
    written.add(0, written.byteCount);
    return create(call, call.state.surfaces, texels, {});
  },

  cuTexObjectDestroy: (call, handle) => destroy(call, call.state.textures, handle),
  cuSurfObjectDestroy: (call, handle) => destroy(call, call.state.surfaces, handle),
} satisfies Partial<Handlers>;

import { MemoryConstant, PoolAttribute } from '@cu/driver';
import { refuse } from '../common/refusal.ts';
import { Pool } from '../memory/pool.ts';
import type { Handlers } from './handlers.ts';

const { ALLOCATION_TYPE_PINNED, LOCATION_TYPE_DEVICE, ACCESS_FLAGS_PROT_NONE, ACCESS_FLAGS_PROT_READWRITE } =
  MemoryConstant;
const handleTypeFileDescriptor = 1;
const accessReadOnly = 1;
const [reservedHigh, usedHigh] = [6, 8];

interface Attribute {
  get(pool: Pool): number;
  set?(pool: Pool, value: number): void;
}

const reuseSwitch = (index: number): Attribute => ({
  get: ({ reuse }) => reuse[index] as number,
  set({ reuse }, value) {
    reuse[index] = value === 0 ? 0 : 1;
  },
});

const highWaterMark = (high: 'reservedHighBytes' | 'usedHighBytes', now: 'reservedBytes' | 'usedBytes'): Attribute => ({
  get: (pool) => pool[high],
  set(pool, value) {
    if (value !== 0) refuse('INVALID_VALUE', 'A high-water mark can only be reset, with 0.');
    pool[high] = pool[now];
  },
});

const attributes: Readonly<Record<number, Attribute>> = {
  1: reuseSwitch(0),
  2: reuseSwitch(1),
  3: reuseSwitch(2),
  [PoolAttribute.RELEASE_THRESHOLD]: {
    get: (pool) => pool.releaseThreshold,
    set(pool, value) {
      pool.releaseThreshold = value;
    },
  },
  [PoolAttribute.RESERVED_MEM_CURRENT]: { get: (pool) => pool.reservedBytes },
  [PoolAttribute.USED_MEM_CURRENT]: { get: (pool) => pool.usedBytes },
  [reservedHigh]: highWaterMark('reservedHighBytes', 'reservedBytes'),
  [usedHigh]: highWaterMark('usedHighBytes', 'usedBytes'),
};

/** Pools. They belong to no context, so these calls need none, and work after a fault. */
export const poolCalls: Pick<Handlers, keyof Handlers & `cuMemPool${string}`> = {
  cuMemPoolCreate(call, { allocType, handleTypes, location }) {
    call.requireInit();
    const device = call.state.devices[location.id];
    if (allocType !== ALLOCATION_TYPE_PINNED) refuse('INVALID_VALUE', 'allocType must be ALLOCATION_TYPE_PINNED.');
    if (handleTypes & ~handleTypeFileDescriptor) refuse('INVALID_VALUE', 'The device has no such handle type.');
    if (location.type !== LOCATION_TYPE_DEVICE || !device) refuse('INVALID_VALUE', 'The location must be a device.');
    device.requirePools();
    return call.state.pools.add((handle) => new Pool(handle, device)).handle;
  },

  cuMemPoolDestroy(call, handle) {
    const pool = call.pool(handle);
    call.state.pools.delete(handle);
    // Its live allocations go on, and each gives its memory back as it is freed.
    pool.releaseThreshold = 0;
    pool.trimTo(0);
  },

  cuMemPoolTrimTo: (call, handle, minBytesToKeep) => call.pool(handle).trimTo(minBytesToKeep),

  cuMemPoolGetAttribute(call, handle, attribute) {
    const pool = call.pool(handle);
    return attributes[attribute]?.get(pool) ?? refuse('INVALID_VALUE', 'There is no such attribute.');
  },

  cuMemPoolSetAttribute(call, handle, attribute, value) {
    const pool = call.pool(handle);
    const set = attributes[attribute]?.set ?? refuse('INVALID_VALUE', 'There is no such attribute to set.');
    set(pool, value);
  },

  cuMemPoolSetAccess(call, handle, map, count) {
    const pool = call.pool(handle);
    const changes = map.slice(0, count).map(({ location, flags }) => {
      if (location.type !== LOCATION_TYPE_DEVICE) refuse('NOT_SUPPORTED', 'The location must be a device.');
      if (flags === accessReadOnly) refuse('NOT_SUPPORTED', 'A pool cannot be made read-only.');
      const device = call.device(location.id);
      const allow = flags === ACCESS_FLAGS_PROT_READWRITE;
      if (!allow && flags !== ACCESS_FLAGS_PROT_NONE) refuse('INVALID_VALUE', 'There are no such access flags.');
      if (!allow && device === pool.device) refuse('INVALID_DEVICE', "A pool's own device always has access.");
      if (allow && device !== pool.device && !device.canAccess(pool.device)) {
        refuse('INVALID_DEVICE', `The pool is on ${pool.device}, which ${device} cannot have as a peer.`);
      }
      return { device, allow };
    });
    for (const { device, allow } of changes) {
      if (allow) pool.grants.add(device);
      else pool.grants.delete(device);
    }
  },
};

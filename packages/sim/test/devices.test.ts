import { expect, test } from 'vitest';
import { machine } from './machine.ts';
import { answer, errorOf, locationOf, poolOn, Rig } from './rig.mjs';

/** Context `a` on device 0, and `b` on device 1, which is current. */
function twoDevices() {
  const { cu, a } = machine({ devices: 2, memoryBytes: 64 << 20 });
  const b = new Rig(cu, { device: 1 });
  function storeFromB(pointer: number) {
    b.launch('store', {}, pointer, 6);
    return errorOf(() => cu.cuCtxSynchronize());
  }
  return { cu, a, b, storeFromB };
}

test('devices have their own addresses on the bus and their own memory, and can be peers', () => {
  const { cu, a } = twoDevices();
  expect([0, 1].map((device) => cu.cuDeviceGetByPCIBusId(cu.cuDeviceGetPCIBusId(device)))).toEqual([0, 1]);
  expect([cu.cuDeviceCanAccessPeer(0, 1), cu.cuDeviceCanAccessPeer(1, 0)]).toEqual([true, true]);
  cu.cuMemAlloc(60 << 20);
  expect(answer(() => cu.cuMemAlloc(60 << 20))).toBe('OUT_OF_MEMORY');
  expect(answer(() => a.inside(() => cu.cuMemAlloc(60 << 20)))).toBe('SUCCESS');
});

test('a copy between devices needs no peer access, and keeps order with both contexts', () => {
  const { cu, a, b } = twoDevices();
  const [from, to] = [a.ints(1), b.ints(1)];
  a.launch('store', {}, from, 1);
  cu.cuMemcpyPeer(to, b.context, from, a.context, 4);
  a.launch('store', {}, from, 2);
  expect([a.read(from), b.read(to)]).toEqual([[2], [1]]);
});

test("a kernel that touches another device's memory faults the whole machine", () => {
  const { cu, a, storeFromB } = twoDevices();
  const error = storeFromB(a.ints(1));
  expect(error).toMatchObject({ code: 'CUDA_ERROR_ILLEGAL_ADDRESS', fatal: true });
  expect(error.message).toMatch(
    /of store.* context 1 of device 0.*ran on device 1, which needs cuCtxEnablePeerAccess/s,
  );
  expect(answer(() => a.inside(() => cu.cuMemAlloc(4)))).toBe('ILLEGAL_ADDRESS');
});

test('peer access goes one way, is enabled once, and can be taken back', () => {
  const { cu, a, b, storeFromB } = twoDevices();
  const pointer = a.ints(1);
  cu.cuCtxEnablePeerAccess(a.context, 0);
  expect(answer(() => cu.cuCtxEnablePeerAccess(a.context, 0))).toBe('PEER_ACCESS_ALREADY_ENABLED');
  expect(answer(() => a.inside(() => cu.cuCtxDisablePeerAccess(b.context)))).toBe('PEER_ACCESS_NOT_ENABLED');
  expect([storeFromB(pointer), a.read(pointer)]).toEqual([undefined, [6]]);
  cu.cuCtxDisablePeerAccess(a.context);
  expect(storeFromB(pointer).code).toBe('CUDA_ERROR_ILLEGAL_ADDRESS');
});

test("pool memory needs the pool's grant, for which that of the context is no substitute", () => {
  const { cu, a, storeFromB } = twoDevices();
  const pool = cu.cuMemPoolCreate(poolOn(0));
  const pointer = a.inside(() => cu.cuMemAllocFromPoolAsync(4, pool, null));
  cu.cuMemPoolSetAccess(pool, [{ location: locationOf(1), flags: 3 }], 1);
  expect(storeFromB(pointer)).toBeUndefined();
  cu.cuMemPoolSetAccess(pool, [{ location: locationOf(1), flags: 0 }], 1);
  cu.cuCtxEnablePeerAccess(a.context, 0);
  expect(storeFromB(pointer).message).toMatch(/needs cuMemPoolSetAccess/);
});

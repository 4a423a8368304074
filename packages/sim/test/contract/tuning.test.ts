import { DeviceAttribute, FunctionAttribute, FunctionCache, LaunchAttributeId, Limit } from '@cu/driver';
import { expect, test } from 'vitest';
import { answer, configOf, pack, ptx } from '../rig.mjs';
import { a, cu } from './setup.ts';

const { MAX_DYNAMIC_SHARED_SIZE_BYTES, NON_PORTABLE_CLUSTER_SIZE_ALLOWED, PREFERRED_SHARED_MEMORY_CARVEOUT } =
  FunctionAttribute;

const attribute = (name: keyof typeof DeviceAttribute): number => cu.cuDeviceGetAttribute(DeviceAttribute[name], 0);
/** A function whose attributes no other test has set. */
const freshKernel = () => cu.cuModuleGetFunction(cu.cuModuleLoadData(ptx), 'nothing');
const launch = (kernel: number, shape: object): string =>
  answer(() => cu.cuLaunchKernelEx(configOf(shape), kernel, new Uint8Array()));

test('a limit reads back as it was set, rounded up', () => {
  const after = (limit: number, value: number): number => {
    cu.cuCtxSetLimit(limit, value);
    return cu.cuCtxGetLimit(limit);
  };
  expect.soft(cu.cuCtxGetLimit(Limit.STACK_SIZE)).toBe(1024);
  expect.soft(cu.cuCtxGetLimit(Limit.MALLOC_HEAP_SIZE)).toBe(8 << 20);
  expect.soft(after(Limit.STACK_SIZE, 2001)).toBe(2016);
  expect.soft(after(Limit.STACK_SIZE, 2001), 'a stack that is large enough already').toBe(2001);
  expect.soft(after(Limit.MALLOC_HEAP_SIZE, 16 << 20)).toBe(16 << 20);
  expect.soft(after(Limit.MALLOC_HEAP_SIZE, 1)).toBe(4 << 20);
  expect.soft(after(Limit.PRINTF_FIFO_SIZE, 16 << 20)).toBe(16 << 20);
  expect.soft(answer(() => cu.cuCtxSetLimit(Limit.STACK_SIZE, 1 << 20))).toBe('INVALID_VALUE');
  expect.soft(answer(() => cu.cuCtxGetLimit(99))).toBe('INVALID_VALUE');
});

test("a context's cache configuration reads back", () => {
  expect(cu.cuCtxGetCacheConfig()).toBe(FunctionCache.PREFER_NONE);
  cu.cuCtxSetCacheConfig(FunctionCache.PREFER_L1);
  expect(cu.cuCtxGetCacheConfig()).toBe(FunctionCache.PREFER_L1);
  cu.cuCtxSetCacheConfig(FunctionCache.PREFER_NONE);
  expect(answer(() => cu.cuCtxSetCacheConfig(4))).toBe('INVALID_VALUE');
});

test("a stream's priority is clamped to the context's range", () => {
  const [least, greatest] = cu.cuCtxGetStreamPriorityRange();
  const given = [100, 0, -1, -100].map((asked) => cu.cuStreamGetPriority(cu.cuStreamCreateWithPriority(0, asked)));
  expect(given).toEqual([least, 0, -1, greatest]);
  expect([cu.cuStreamGetPriority(null), cu.cuStreamGetPriority(a.stream())]).toEqual([0, 0]);
});

test('an attribute is set within its range, and some cannot be set', () => {
  const kernel = freshKernel();
  const set = (which: number, value: number): string => answer(() => cu.cuFuncSetAttribute(kernel, which, value));
  expect(set(PREFERRED_SHARED_MEMORY_CARVEOUT, 50)).toBe('SUCCESS');
  expect(cu.cuFuncGetAttribute(PREFERRED_SHARED_MEMORY_CARVEOUT, kernel)).toBe(50);
  expect(set(PREFERRED_SHARED_MEMORY_CARVEOUT, 101)).toBe('INVALID_VALUE');
  expect(set(FunctionAttribute.NUM_REGS, 16)).toBe('INVALID_VALUE');
});

test("shared memory past 48 KiB needs opting in, up to the device's limit", () => {
  const kernel = freshKernel();
  const most = attribute('MAX_SHARED_MEMORY_PER_BLOCK_OPTIN');
  expect(launch(kernel, { sharedBytes: most })).toBe('INVALID_VALUE');
  expect(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, 32, most)).toBe(0);
  expect(answer(() => cu.cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED_SIZE_BYTES, most + 1))).toBe('INVALID_VALUE');
  cu.cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED_SIZE_BYTES, most);
  expect(launch(kernel, { sharedBytes: most })).toBe('SUCCESS');
  expect(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, 32, most)).toBe(1);
});

test.runIf(attribute('COMPUTE_CAPABILITY_MAJOR') === 9)(
  'occupancy is limited by blocks, warps and shared memory',
  () => {
    const kernel = freshKernel();
    const blocks = (threads: number, sharedBytes = 0): number =>
      cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, threads, sharedBytes);
    expect([1, 64, 65, 256, 1024, 1025].map((threads) => blocks(threads))).toEqual([32, 32, 21, 8, 2, 0]);
    expect([6272, 6273, 48 << 10].map((sharedBytes) => blocks(32, sharedBytes))).toEqual([32, 31, 4]);
    expect(answer(() => blocks(0))).toBe('INVALID_VALUE');
  },
);

test('a cooperative launch gets its arguments, and has no more blocks than the device holds', () => {
  const attrs = [{ id: LaunchAttributeId.COOPERATIVE, value: [1] }];
  const out = a.ints(1);
  cu.cuLaunchKernelEx(configOf({ attrs }), a.kernels.store, pack('store', out, 7));
  expect(a.read(out)).toEqual([7]);

  const { nothing } = a.kernels;
  const most = cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(nothing, 1, 40 << 10) * attribute('MULTIPROCESSOR_COUNT');
  expect(launch(nothing, { grid: most, sharedBytes: 40 << 10, attrs })).toBe('SUCCESS');
  expect(launch(nothing, { grid: most + 1, sharedBytes: 40 << 10, attrs })).toBe('COOPERATIVE_LAUNCH_TOO_LARGE');
});

test.runIf(attribute('COMPUTE_CAPABILITY_MAJOR') === 9)('a cluster divides the grid, and is small', () => {
  const kernel = freshKernel();
  const inClusters = (grid: number, size: number): string =>
    launch(kernel, { grid, attrs: [{ id: LaunchAttributeId.CLUSTER_DIMENSION, value: [size, 1, 1] }] });
  expect.soft(inClusters(16, 8)).toBe('SUCCESS');
  expect.soft(inClusters(3, 2)).toBe('INVALID_CLUSTER_SIZE');
  expect.soft(inClusters(16, 16)).toBe('INVALID_CLUSTER_SIZE');
  cu.cuFuncSetAttribute(kernel, NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  expect.soft(inClusters(16, 16)).toBe('SUCCESS');
  expect.soft(inClusters(32, 32)).toBe('INVALID_CLUSTER_SIZE');
});

test('the switch for large clusters reads back as 0 or 1', () => {
  const kernel = freshKernel();
  cu.cuFuncSetAttribute(kernel, NON_PORTABLE_CLUSTER_SIZE_ALLOWED, -1);
  expect(cu.cuFuncGetAttribute(NON_PORTABLE_CLUSTER_SIZE_ALLOWED, kernel)).toBe(1);
});

test("occupancy follows a function's carve-out, else its preference, else the context's", () => {
  const kernel = freshKernel();
  const blocksAfter = (change: () => void): number => {
    change();
    return cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(kernel, 64, 20_000);
  };
  const blocks = [
    () => cu.cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED_SIZE_BYTES, 0),
    () => cu.cuCtxSetCacheConfig(FunctionCache.PREFER_L1),
    () => cu.cuFuncSetCacheConfig(kernel, FunctionCache.PREFER_EQUAL),
    () => cu.cuFuncSetAttribute(kernel, PREFERRED_SHARED_MEMORY_CARVEOUT, 100),
  ].map(blocksAfter);
  cu.cuCtxSetCacheConfig(FunctionCache.PREFER_NONE);
  // A block takes 21,120 bytes, of 228, 32, 132 and 228 KiB.
  expect(blocks).toEqual([11, 1, 6, 11]);
});

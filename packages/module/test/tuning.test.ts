import { Device, DeviceBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';
import { codeOf, errorOf, freshBackend } from '@cu/testing';
import { afterAll, expect, test } from 'vitest';
import { module, one } from './fixture.ts';

freshBackend();
const device = Device.get(0);
const context = device.createContext();
afterAll(() => context.destroy());

const tuning = Module.fromFile(new URL('kernels/tuning.ptx', import.meta.url));
const maxSharedBytes = device.attribute('MAX_SHARED_MEMORY_PER_BLOCK_OPTIN');
const hasClusters = device.attribute('CLUSTER_LAUNCH') === 1;

/** A kernel that stores three special registers. */
function reporter(directive: string, registers: string[], target = 'sm_75') {
  const stores = registers.map((name, i) => `mov.u32 value, ${name}; st.global.u32 [address + ${4 * i}], value;`);
  return Module.fromPtx(`.version 8.0
    .target ${target}
    .address_size 64
    .visible .entry report(.param .u64 out) ${directive} {
      .reg .b32 value; .reg .b64 address;
      ld.param.u64 address, [out]; ${stores.join(' ')} ret;
    }`).kernel('report');
}

function reported(kernel, options, length = 3): number[] {
  using out = DeviceBuffer.zeros(length, 'uint32', { context });
  kernel.launch(options, out);
  return [...out.dataSync()];
}

test.for([48 << 10, (48 << 10) + 4, maxSharedBytes])('a launch gets %i bytes of shared memory', (sharedBytes) => {
  const values = Int32Array.from({ length: sharedBytes / 4 }, (_, i) => i);
  using data = DeviceBuffer.from(values, { context });
  tuning.kernel('reverse_all').launch({ grid: 1, block: 64, sharedBytes }, data, values.length);

  expect(Buffer.compare(Buffer.from(data.dataSync().buffer), Buffer.from(values.reverse().buffer))).toBe(0);
});

test("static shared memory counts towards the device's limit, and the error gives what is left", () => {
  const kernel = tuning.kernel('with_static');
  const left = maxSharedBytes - 4096;
  expect(kernel.attribute('SHARED_SIZE_BYTES', { context })).toBe(4096);
  expect(reported(kernel, { ...one, sharedBytes: 46 << 10 }, 1)).toEqual([1]);
  expect(reported(kernel, { ...one, sharedBytes: left }, 1)).toEqual([1]);
  expect(errorOf(() => reported(kernel, { ...one, sharedBytes: left + 1 })).message).toContain(`can have ${left}.`);
  expect(errorOf(() => reported(kernel, { threads: 1, sharedBytes: left + 1 })).message).toContain(`can have ${left}.`);
});

test('occupancy says how many blocks the device holds', () => {
  const kernel = module.kernel('shape');
  const blocks = device.attribute('MAX_THREADS_PER_MULTIPROCESSOR') / 256;
  expect(kernel.occupancy({ context })).toEqual({
    blockThreads: 256,
    blocksPerMultiprocessor: blocks,
    residentBlocks: blocks * device.attribute('MULTIPROCESSOR_COUNT'),
    fraction: 1,
  });
  expect(kernel.occupancy({ context, block: [8, 4], sharedBytes: maxSharedBytes })).toMatchObject({
    blockThreads: 32,
    blocksPerMultiprocessor: 1,
  });
  expect(kernel.occupancy({ context, sharedBytes: maxSharedBytes + 1 }).residentBlocks).toBe(0);
  expect(module.kernel('narrow').occupancy({ context, block: 128 }).residentBlocks).toBe(0);
  expect(codeOf(() => kernel.occupancy({ context, block: 0 }))).toBe('CU_INVALID_ARGUMENT');
  expect(codeOf(() => kernel.occupancy())).toBe('CU_NO_CONTEXT');
});

test('{ threads } takes larger blocks where shared memory leaves room for few', () => {
  const shape = module.kernel('shape');
  expect(reported(shape, { threads: 2000, sharedBytes: maxSharedBytes }, 6)).toEqual([2, 1, 1, 1024, 1, 1]);
  expect(reported(shape, { threads: 2000, sharedBytes: 1024 }, 6)).toEqual([8, 1, 1, 256, 1, 1]);
});

test('{ threads } takes the block that a kernel requires, and another block is explained', () => {
  const kernel = reporter('.reqntid 24, 2', ['%nctaid.x', '%ntid.x', '%ntid.y']);
  expect(reported(kernel, { threads: 100 })).toEqual([5, 24, 2]);
  expect(kernel.occupancy({ context }).blockThreads).toBe(48);
  expect(errorOf(() => reported(kernel, { grid: 1, block: 48 })).message).toContain('requires (24, 2, 1)');
});

test('the blocks of a cooperative launch wait for each other', () => {
  const rotate = tuning.kernel('rotate');
  const numbered = (offset: number) => Int32Array.from({ length: 20 }, (_, i) => (i + offset) % 20);
  using values = DeviceBuffer.from(numbered(0), { context });
  rotate.launch({ grid: 20, block: 2, cooperative: true }, values, 3);
  rotate.launch({ threads: 40, block: 2, cooperative: true }, values, 2);

  expect(values.dataSync()).toEqual(numbered(5));
});

test('a cooperative grid that the device cannot hold is refused, and an ordinary one after it is not', () => {
  const shape = module.kernel('shape');
  const size = { block: 1, sharedBytes: maxSharedBytes };
  const { residentBlocks } = shape.occupancy({ ...size, context });
  const grid = residentBlocks + 1;
  expect(errorOf(() => reported(shape, { ...size, grid, cooperative: true }, 6))).toMatchObject({
    code: 'CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE',
    message: expect.stringContaining(`holds ${residentBlocks} of them`),
  });
  expect(reported(shape, { ...size, grid }, 6)[0]).toBe(grid);
});

test.runIf(hasClusters)('a launch is divided into clusters, and { threads } into whole ones', () => {
  const registers = ['%nctaid.x', '%cluster_nctaid.x', '%cluster_nctaid.y'];
  const free = reporter('', registers, 'sm_90');
  expect(reported(free, { grid: [4, 2], block: 1, cluster: [2, 2] })).toEqual([4, 2, 2]);
  expect(reported(free, { threads: 5, block: 1, cluster: 4 })).toEqual([8, 4, 1]);
  free.setAttribute('NON_PORTABLE_CLUSTER_SIZE_ALLOWED', 1, { context });
  expect(reported(free, { grid: 16, block: 1, cluster: 16 })).toEqual([16, 16, 1]);
  expect(reported(reporter('.reqnctapercluster 2', registers, 'sm_90'), { threads: 3, block: 1 })).toEqual([4, 2, 1]);
});

test.runIf(hasClusters).for([
  [{ grid: 3, cluster: 2 }, 'not a whole number of clusters of (2, 1, 1)'],
  [{ grid: 16, cluster: 16 }, 'has 16 blocks, and can have 8'],
  [{ grid: 1, cluster: 0 }, 'at least 1 for "cluster"'],
  [{ grid: 1, cooperative: 'yes' }, 'true or false for "cooperative"'],
])('%j is refused: %s', ([options, reason]) => {
  expect(errorOf(() => reported(module.kernel('shape'), { ...options, block: 1 }, 6)).message).toContain(reason);
});

test("a kernel's preferences are set in a context", () => {
  const kernel = tuning.kernel('rotate');
  context.run(() => {
    kernel.setCacheConfig('shared');
    kernel.setAttribute('PREFERRED_SHARED_MEMORY_CARVEOUT', 75);
    expect(kernel.attribute('PREFERRED_SHARED_MEMORY_CARVEOUT')).toBe(75);
    expect(kernel.attribute('NUM_REGS')).toBeGreaterThan(0);
    expect(errorOf(() => kernel.setAttribute('NUM_REGS', 8)).message).toContain('one of PREFERRED_SHARED');
    expect(codeOf(() => kernel.setAttribute('PREFERRED_SHARED_MEMORY_CARVEOUT', 101))).toBe('CUDA_ERROR_INVALID_VALUE');
    expect(errorOf(() => kernel.setCacheConfig('L1')).message).toContain('one of none, shared, l1, equal');
  });
});

test('a larger stack lets a kernel recurse deeply', () => {
  context.setLimit('STACK_SIZE', 4096);
  using out = DeviceBuffer.alloc(1, 'int32', { context });
  tuning.kernel('recurse').launch(one, out, 10);

  expect([context.limit('STACK_SIZE'), out.dataSync()[0]]).toEqual([4096, 55]);
  expect(codeOf(() => context.setLimit('STACK_SIZE', -1))).toBe('CU_INVALID_ARGUMENT');
  expect(errorOf(() => context.limit('toString')).message).toContain('one of STACK_SIZE');
});

test('a context keeps its cache configuration, and runs kernels while it is profiled', () => {
  expect(context.cacheConfig).toBe('none');
  context.setCacheConfig('equal');
  expect(context.cacheConfig).toBe('equal');
  context.setCacheConfig('none');

  context.startProfiler();
  expect(reported(module.kernel('narrow'), one, 1)).toEqual([1]);
  context.stopProfiler();
});

test("a stream's priority is kept within the context's range", () => {
  const { lowest, highest } = context.streamPriorities;
  const given = [undefined, -1, highest - 1, lowest + 1].map((priority) => {
    using stream = new Stream({ context, priority });
    return stream.priority;
  });

  expect(given).toEqual([0, -1, highest, lowest]);
  expect(codeOf(() => new Stream({ context, priority: 'high' }))).toBe('CU_INVALID_ARGUMENT');
});

import { Context, Device, DeviceBuffer } from '@cu/context';
import { ContextFlag } from '@cu/driver';
import { codeOf, errorOf, onGpu, runProgram } from '@cu/testing';
import { describe, expect, test as plain } from 'vitest';
import { test } from './fixture.ts';

test('devices are found by ordinal and by PCI bus id', ({ cu }) => {
  const devices = Device.all();

  expect(devices.map(({ ordinal }) => ordinal)).toEqual([...Array(cu.cuDeviceGetCount()).keys()]);
  expect(Device.get(devices.at(-1).pciBusId).ordinal).toBe(devices.length - 1);
  expect(devices[0].attribute('WARP_SIZE')).toBe(32);
  expect(devices[0].computeCapability.major).toBeGreaterThanOrEqual(5);
  expect(devices[0].totalBytes).toBe(cu.cuDeviceTotalMem(cu.cuDeviceGet(0)));
});

test('a device, attribute or schedule that does not exist is refused', () => {
  expect(errorOf(() => Device.get(99))).toMatchObject({ code: 'CUDA_ERROR_INVALID_DEVICE' });
  expect(codeOf(() => Device.get(0.5))).toBe('CU_INVALID_ARGUMENT');
  expect(codeOf(() => Device.get(0).attribute('toString'))).toBe('CU_INVALID_ARGUMENT');
  expect(errorOf(() => Device.get(0).createContext({ schedule: 'lazy' })).message).toContain('auto, spin, yield');
});

test('`new` on a class that has factories names them', () => {
  expect(errorOf(() => new Device(0)).message).toContain('Device.get');
  expect(errorOf(() => new Context()).message).toContain('primaryContext');
  expect(errorOf(() => new DeviceBuffer(4)).message).toContain('DeviceBuffer.alloc');
});

test('a created context has the schedule that was asked for', ({ cu }) => {
  using context = Device.get(0).createContext({ schedule: 'yield' });

  expect(context.activate(() => cu.cuCtxGetFlags()) & ContextFlag.SCHED_MASK).toBe(ContextFlag.SCHED_YIELD);
});

describe.concurrent('autoinit', () => {
  const run = (env) =>
    runProgram(new URL('programs/autoinit.mjs', import.meta.url), { env: { CU_SIM_DEVICES: '2', ...env } });

  plain('is enough to count and to free what other threads have made', async ({ expect }) => {
    const { stdout, stderr } = await runProgram(new URL('programs/ending-elsewhere.mjs', import.meta.url));

    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toEqual({ liveBytes: 1024, managedBytes: 4096, pinnedBytes: 8192, left: [] });
  });

  plain('makes one context current, however often it is imported, and ends silently', async ({ expect }) => {
    const { stdout, stderr, exitCode } = await run({ CUDA_DEVICE: '' });

    expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
    expect(JSON.parse(stdout)).toEqual({
      ordinal: 0,
      isCurrent: true,
      stackDepth: 1,
      data: [1, 2],
      sameInWorker: true,
    });
  });

  plain.skipIf(onGpu)('takes the device that CUDA_DEVICE names', async ({ expect }) => {
    expect(JSON.parse((await run({ CUDA_DEVICE: '1' })).stdout).ordinal).toBe(1);
  });

  plain.for([
    ['first', 'CUDA_DEVICE is "first"'],
    ['99', 'There is no device 99'],
  ])('refuses CUDA_DEVICE=%s', async ([setting, message], { expect }) => {
    const { stderr, exitCode } = await run({ CUDA_DEVICE: setting });

    expect(exitCode).toBe(1);
    expect(stderr).toContain(message);
  });

  plain.skipIf(onGpu)('passes over a device that takes no context', async ({ expect }) => {
    expect(JSON.parse((await run({ CUDA_DEVICE: '', BUSY_DEVICE: '0' })).stdout).ordinal).toBe(1);
  });
});

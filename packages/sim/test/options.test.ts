import { simulator } from '@cu/sim';
import { runProgram } from '@cu/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { machine } from './machine.ts';
import { answer, errorOf } from './rig.mjs';

const describeMachine = (env: Record<string, string>) =>
  runProgram(new URL('./programs/describe.mjs', import.meta.url), {
    simulated: true,
    env: { CUDA_VISIBLE_DEVICES: undefined, ...env },
  });

test('the default machine has one device of 4 GiB', () => {
  const { cu } = machine();
  expect([cu.cuDeviceGetCount(), cu.cuDeviceTotalMem(0)]).toEqual([1, 2 ** 32]);
});

test.each([
  [{ devices: 0 }, /a whole number from 1 to 64 for "devices", and was given 0/],
  [{ devices: '2' }, /"devices", and was given '2'/],
  [{ devices: [] }, /a list of that many profiles/],
  [{ devices: ['sm_90', 'sm_89'] }, /device 1 needs one of sm_75, .*given 'sm_89'/],
  [{ devices: [{ pools: false }] }, /no option "pools".*profile, memoryPools, peerAccess/s],
  [{ devices: [{ peerAccess: 0 }] }, /true or false for "peerAccess"/],
  [{ seed: -1 }, /"seed"/],
  [{ seed: 0.5 }, /"seed"/],
  [{ memoryBytes: Number.NaN }, /"memoryBytes"/],
  [{ checks: 1 }, /true or false for "checks"/],
  [{ device: 2 }, /no option "device".*devices, seed, memoryBytes, .*checks/s],
  [null, /needs options such as/],
])('the options %j are refused', (options, message) => {
  expect(errorOf(() => simulator(options))).toMatchObject({
    code: 'CU_INVALID_ARGUMENT',
    message: expect.stringMatching(message),
  });
});

test('machines share nothing', () => {
  const first = machine();
  const stream = first.a.stream();
  const second = simulator();
  expect(answer(() => second.cuDeviceGetCount())).toBe('NOT_INITIALIZED');
  second.cuInit(0);
  expect(second.cuCtxGetCurrent()).toBeNull();
  expect(errorOf(() => second.cuStreamQuery(stream)).message).toMatch(/is no stream of this simulated machine/);
});

test('a machine that is disposed of refuses every call, and leaves the others alone', () => {
  const kept = machine();
  let disposed: ReturnType<typeof simulator>;
  {
    using cu = simulator();
    cu.cuInit(0);
    disposed = cu;
  }
  expect(errorOf(() => disposed.cuInit(0))).toMatchObject({
    code: 'CU_SIM_ENDED',
    message: expect.stringMatching(/disposed of/),
  });
  disposed.dispose();
  expect(kept.a.read(kept.a.ints([3]))).toEqual([3]);
});

test('arguments are checked before they reach the machine', () => {
  const { cu, a } = machine();
  expect(answer(() => cu.cuMemAlloc(-1))).toBe('CU_INVALID_ARGUMENT');
  expect(answer(() => cu.cuMemcpyDtoH(new Uint8Array(2), a.ints(1), 4))).toBe('CU_INVALID_ARGUMENT');
});

test.concurrent('register reads the environment, and its Workers stay on the same machine', async () => {
  const { stdout } = await describeMachine({ CU_SIM_DEVICES: '3', CU_SIM_MEMORY_BYTES: '1048576', CU_SIM_SEED: '7' });
  expect(JSON.parse(stdout)).toEqual({ devices: 3, totalBytes: 1 << 20, workerSeesContext: true });
});

test.concurrent('register also works from NODE_OPTIONS', async () => {
  const NODE_OPTIONS = `--import ${new URL('../dist/register.js', import.meta.url)}`;
  const { stdout } = await describeMachine({ NODE_OPTIONS, CU_SIM_DEVICES: 'sm_75, sm_100', CU_SIM_SEED: '' });
  expect(JSON.parse(stdout)).toMatchObject({ devices: 2, workerSeesContext: true });
});

test.concurrent('register names a variable that makes no sense', async () => {
  const { exitCode, stderr } = await describeMachine({ CU_SIM_CHECKS: 'perhaps' });
  expect(exitCode).toBe(1);
  expect(stderr).toContain("CU_SIM_CHECKS needs true or false, and was given 'perhaps'");
});

describe('CUDA_VISIBLE_DEVICES', () => {
  /** The places in a machine of four of the devices that it shows, or why it does not start. */
  function visibleUnder(value: string, options = { obeyVisibleDevices: true }) {
    using cu = simulator({ devices: 4, ...options });
    // As with the driver, it is not too late for this until cuInit.
    vi.stubEnv('CUDA_VISIBLE_DEVICES', value);
    onTestFinished(() => void vi.unstubAllEnvs());
    try {
      cu.cuInit(0);
    } catch (error) {
      return error.code;
    }
    return Array.from({ length: cu.cuDeviceGetCount() }, (_, i) => Number(cu.cuDeviceGetPCIBusId(i).split(':')[1]) - 1);
  }

  test.each([
    ['2,1', [2, 1]],
    ['0,2,-1,1', [0, 2]],
    ['3,4,0', [3]],
    ['1, 2,', [1, 2]],
    ['GPU-00000003,GPU-00000001-0000', [3, 1]],
    ['GPU-00000002,GPU-0000', [2]],
    ['GPU-000000020000', [2]],
    ['1,GPU-00000002', [1]],
    ['3abc', [3]],
    ['', 'CUDA_ERROR_NO_DEVICE'],
    ['-1', 'CUDA_ERROR_NO_DEVICE'],
    ['none,0', 'CUDA_ERROR_NO_DEVICE'],
    ['GPU-8932f937', 'CUDA_ERROR_NO_DEVICE'],
    ['1,1', 'CUDA_ERROR_INVALID_DEVICE'],
  ])('of "%s" gives %j', (value, expected) => {
    expect(visibleUnder(value)).toEqual(expected);
  });

  test('does not change a machine that a program describes itself', () => {
    expect(visibleUnder('', {})).toEqual([0, 1, 2, 3]);
  });

  test('is obeyed under register', async () => {
    const { stdout } = await describeMachine({ CU_SIM_DEVICES: '4', CUDA_VISIBLE_DEVICES: '3,0' });
    expect(JSON.parse(stdout)).toMatchObject({ devices: 2, workerSeesContext: true });
  });
});

import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import {
  Context,
  CudaArray,
  CudaEvent,
  Device,
  DeviceBuffer,
  ManagedBuffer,
  PinnedBuffer,
  Stream,
  Texture,
} from '@cu/context';
import { backend } from '@cu/driver';
import { Module } from '@cu/module';
import { onGpu, withMachine } from '@cu/test';
import { test, testWith } from '@cu/test/vitest';
import { inWorker, runProgram } from '@cu/testing';
import { describe, expect, onTestFinished, test as plain, vi } from 'vitest';

const pathOf = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const addSix = Module.fromFile(pathOf('../../../docs/examples/add_six.ptx')).kernel('add_six');
const worker = new URL('programs/worker.mjs', import.meta.url);
const simulated = plain.skipIf(onGpu);

const failureOf = (fn, options = {}) =>
  withMachine(options, fn).then(
    () => undefined,
    (error) => error,
  );

/** The leaks that an error lists, each with the text of the line that it points to. */
function leaksOf({ message }: Error) {
  return [...message.matchAll(/^ {2}- (.*?)(?:, made at (.*):(\d+):\d+.*)?$/gm)].map(([, what, path, line]) =>
    path ? [what, readFileSync(path, 'utf8').split('\n')[line - 1].trim()] : [what],
  );
}

describe('a test', () => {
  test('has its context across awaits, for the library and for the driver', async ({ cu, context }) => {
    await new Promise(setImmediate);
    expect([backend(), Context.current().id, cu.cuCtxGetCurrent()]).toEqual([cu, context.id, context.handle]);
  });

  simulated("gets the devices that it asks for, whichever of the host's GPUs are visible", async () => {
    vi.stubEnv('CUDA_VISIBLE_DEVICES', '1');
    onTestFinished(() => void vi.unstubAllEnvs());
    await withMachine({ devices: 3 }, () => expect(Device.all()).toHaveLength(3));
    await withMachine({ devices: 3, obeyVisibleDevices: true }, () => expect(Device.all()).toHaveLength(1));
  });

  test('can do without a current context', { machine: { current: false } }, () => {
    expect(Context.current()).toBeUndefined();
  });

  const mixed = testWith({ devices: ['sm_75', 'sm_80'], memoryBytes: 1 << 20, backend: 'sim' });
  mixed.for([2 << 20])(
    "has its file's options, under its own",
    { machine: { memoryBytes: 2 << 20 } },
    (bytes, { cu }) => {
      expect([cu.cuDeviceGetName(1), cu.cuDeviceTotalMem(1)]).toEqual(['Simulated GPU (sm_80)', bytes]);
    },
  );

  plain.for([
    [{ seeds: 0 }, 'many seeds for "seeds"'],
    [{ seeds: [1, -1] }, 'for "seed", and was given -1'],
    [{ seeds: 2, seed: 1 }, 'left out beside "seeds"'],
    [{ backend: 'cpu' }, "'sim' or 'gpu'"],
    [{ leaks: false }, 'no option "leaks"'],
    [{ devices: ['sm_1'], backend: 'gpu' }, 'Simulated device 0 needs one of'],
  ])('is refused the options %j', ([options, message]) => {
    expect(() => testWith(options)).toThrow(message);
  });

  plain('cannot overlap another', async () => {
    expect(await failureOf(() => withMachine({}, () => {}))).toMatchObject({ code: 'CU_TEST_CONCURRENT' });
  });
});

describe('the leak check', () => {
  plain('names each thing and the line that made it', async () => {
    const error = await failureOf(() => {
      const array = CudaArray.alloc({ width: 8 }, 'float32');
      new Texture(array);
      for (let i = 0; i < 3; i++) DeviceBuffer.alloc(4, 'int32');
      PinnedBuffer.alloc(1024, 'float32');
      ManagedBuffer.alloc(2, 'float64');
      new Stream();
      new CudaEvent();
      Device.get(0).createContext();
    });
    expect(error).toMatchObject({ code: 'CU_TEST_LEAK', message: expect.stringMatching(/10 things.*\(3 times\)/s) });
    expect(leaksOf(error)).toEqual([
      ['CudaArray of 32 bytes', "const array = CudaArray.alloc({ width: 8 }, 'float32');"],
      ['Texture', 'new Texture(array);'],
      ['DeviceBuffer of 16 bytes', "for (let i = 0; i < 3; i++) DeviceBuffer.alloc(4, 'int32');"],
      ['PinnedBuffer of 4096 bytes', "PinnedBuffer.alloc(1024, 'float32');"],
      ['ManagedBuffer of 16 bytes', "ManagedBuffer.alloc(2, 'float64');"],
      ['Stream', 'new Stream();'],
      ['CudaEvent', 'new CudaEvent();'],
      ['Context', 'Device.get(0).createContext();'],
    ]);
  });

  test("passes over the library's pools, staging memory and modules, and frees that are put off", async ({
    context,
  }) => {
    using stream = new Stream();
    using buffer = DeviceBuffer.alloc(1 << 18, 'float32');
    await buffer.write(new Float32Array(1 << 18));
    using pinned = PinnedBuffer.alloc(1, 'float32');
    using _array = CudaArray.alloc({ width: 8 }, 'float32');
    using _managed = ManagedBuffer.alloc(2, 'float64');
    addSix.launch({ threads: 1, stream }, buffer, pinned, 1);
    expect(context.memory().stagingBytes).toBeGreaterThan(0);
  });

  plain('counts a buffer that the collector got to first', async () => {
    setFlagsFromString('--expose-gc');
    const error = await failureOf(async ({ context }) => {
      DeviceBuffer.alloc(4, 'int32');
      while (context.memory().liveBytes > 0)
        await new Promise((resolve) => setTimeout(resolve, 0, runInNewContext('gc')()));
    });
    expect(leaksOf(error)).toEqual([['DeviceBuffer of 16 bytes', "DeviceBuffer.alloc(4, 'int32');"]]);
  });

  plain('sees the memory of Workers', async () => {
    const error = await failureOf(() => inWorker(worker, 'allocate'));
    const line = expect.stringContaining("DeviceBuffer.alloc(6, 'int32'");
    expect(leaksOf(error)).toEqual([[expect.stringMatching(/^24 bytes of device memory/), ...(onGpu ? [] : [line])]]);
    expect(
      await failureOf(async () => DeviceBuffer.adopt(await inWorker(worker, 'allocate')).dispose()),
    ).toBeUndefined();
  });

  simulated('sees raw allocations', async () => {
    const error = await failureOf(({ cu }) => {
      cu.cuMemAlloc(5);
    });
    expect(leaksOf(error)).toEqual([['5 bytes of device memory', 'cu.cuMemAlloc(5);']]);
  });

  plain('can be turned off', async () => {
    expect(await failureOf(() => DeviceBuffer.alloc(1, 'int32'), { leakCheck: false })).toBeUndefined();
  });
});

describe('the end of a test', () => {
  simulated('runs the work that nothing waited for', async () => {
    const error = await failureOf(() => {
      using buffer = DeviceBuffer.zeros(31, 'float32');
      addSix.launch({ threads: 32 }, buffer, buffer, 32);
    });
    expect(error.code).toBe('CU_SIM_OUT_OF_BOUNDS');
  });

  simulated('reports a fault that clean-up kept quiet about, unless the test disposes of its machine', async () => {
    const fault = ({ cu, context }) => {
      using buffer = DeviceBuffer.zeros(1, 'float32');
      addSix.launch({ threads: 1 }, DeviceBuffer.wrap(4096, 1, 'float32'), buffer, 1);
      expect(() => context.synchronize()).toThrow();
      return cu;
    };
    expect(await failureOf(fault)).toMatchObject({ code: 'CUDA_ERROR_ILLEGAL_ADDRESS' });
    const inOwnContext = ({ cu }) => {
      using context = Device.get(0).createContext();
      context.run(() => fault({ cu, context }));
    };
    expect(await failureOf(inOwnContext, { current: false })).toMatchObject({ code: 'CUDA_ERROR_ILLEGAL_ADDRESS' });
    expect(await failureOf((machine) => fault(machine).dispose())).toBeUndefined();
  });

  test('is not hit by an injected fault that is left over', { machine: { backend: 'sim' } }, ({ cu, simulator }) => {
    simulator.fail('cuStreamSynchronize', { code: 'CUDA_ERROR_UNKNOWN', times: Number.POSITIVE_INFINITY });
    expect(() => cu.cuStreamSynchronize(null)).toThrow('injected');
  });
});

simulated('seeds run until one fails, and CU_SIM_SEED picks one', async () => {
  const seen = [];
  const body = ({ seed }) => expect(seen.push(seed)).not.toBe(3);
  expect((await failureOf(body, { seeds: [4, 5, 6, 7] })).message).toContain('Set CU_SIM_SEED=6');
  vi.stubEnv('CU_SIM_SEED', '9');
  onTestFinished(() => vi.unstubAllEnvs());
  await withMachine({ seeds: 4 }, body);
  expect(seen).toEqual([4, 5, 6, 9]);
});

describe.skipIf(onGpu)('the runners judge', () => {
  const verdicts = {
    'passes: it disposes of all it makes': 'passed',
    'fails: it leaks': expect.stringMatching(/DeviceBuffer of 4 bytes, made at .*cases\.mjs:13:/),
    'fails: its own error comes before its leak': expect.stringMatching(/^(?!.*behind).*its own error/s),
    'fails under one seed (seed 0)': 'passed',
    'fails under one seed (seed 1)': expect.stringMatching(/unlucky\s+This was under seed 1. Set CU_SIM_SEED=1/),
    'fails under one seed (seed 2)': 'passed',
    'fails: it takes too long': expect.stringMatching(/timed out/),
    'passes: it follows one that took too long': 'passed',
    'is skipped': 'skipped',
  };

  plain('under node:test', async () => {
    const env = { NODE_OPTIONS: '--test-reporter=tap' };
    const { stdout } = await runProgram(pathOf('programs/node-suite.mjs'), { simulated: false, env });
    const results = [...stdout.matchAll(/^(not )?ok \d+ - (.*?)( # SKIP.*)?\n((?: .*\n)*)/gm)].map(
      ([, failed, name, skipped, detail]) => [name, failed ? detail : skipped ? 'skipped' : 'passed'],
    );
    expect(Object.fromEntries(results)).toEqual(verdicts);
  });

  plain('under vitest', async () => {
    const args = ['run', '--config', pathOf('programs/vitest.config.mjs'), '--reporter=json'];
    const { stdout } = await runProgram(pathOf('../node_modules/vitest/vitest.mjs'), { simulated: false, args });
    const results = JSON.parse(stdout).testResults[0].assertionResults.map(({ title, status, failureMessages }) => [
      title,
      failureMessages.join('\n') || status,
    ]);
    expect(Object.fromEntries(results)).toEqual({
      ...verdicts,
      // Its JSON has the stack of a time-out, and not the message.
      'fails: it takes too long': expect.stringContaining('Error'),
      "fails: another fixture's tear-down throws": expect.stringContaining('a broken tear-down'),
      'fails: it is concurrent': expect.stringContaining('cannot run concurrently'),
    });
  });
});

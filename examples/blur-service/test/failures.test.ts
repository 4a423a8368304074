// These start a dozen processes and wait out timeouts, so on the simulator they run only with CU_TEST_SLOW=1.

import { once } from 'node:events';
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onGpu } from '@cu/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { expectBlurOf, expectError, noise, open, pngOf, start, until } from './client.ts';

const BLUR_KERNELS = fileURLToPath(new URL('treacherous.ptx', import.meta.url));
const image = noise(9, 7);
const [good, faulting, spinning] = [image, noise(1, 1, 13), noise(1, 1, 17)].map((each) => pngOf(each));

describe.runIf(onGpu || process.env.CU_TEST_SLOW)('the service', () => {
  test('fails the request whose kernel faults, and replaces only that process', async () => {
    await using service = await start({ BLUR_KERNELS, BLUR_DEVICES: '0,0', BLUR_LANES: 1 });
    const before = (await service.health()).gpus;
    await expectError(service.blur(faulting), 500, 'GPU failed');
    await expectBlurOf(await service.blur(good), image);
    expect(service.log()).toMatch('CUDA_ERROR_ILLEGAL_ADDRESS');

    await until(service, {
      gpus: [
        { state: 'ready', failures: 1 },
        { pid: before[1].pid, failures: 0 },
      ],
    });
    expect(() => process.kill(before[0].pid, 0)).toThrow('ESRCH');
    await expectBlurOf(await service.blur(good), image);
  });

  test('serves others while a kernel spins, then fails its request and replaces the process', async () => {
    await using service = await start({ BLUR_KERNELS, BLUR_KERNEL_TIMEOUT_MS: onGpu ? 1500 : 4000 });
    const hung = service.blur(spinning);
    await until(service, { requests: 1 });
    for (let i = 0; i < 3; i++) await expectBlurOf(await service.blur(good), image);
    expect(await service.health()).toMatchObject({ gpus: [{ failures: 0 }] });

    await expectError(hung, 500, 'GPU failed');
    // This one waits in the queue for the new process.
    await expectBlurOf(await service.blur(good), image);
    expect(service.log()).toMatch('A kernel ran for over');
  });

  test('times out a slow sender and a process that is stuck, and replaces that', async () => {
    await using service = await start({ BLUR_REQUEST_TIMEOUT_MS: 500, BLUR_KERNEL_TIMEOUT_MS: 500 });
    process.kill((await service.health()).gpus[0].pid, 'SIGSTOP');
    await Promise.all([
      expectError(open(service).answer(), 408, 'Sending the image took over 500 ms'),
      expectError(service.blur(good), 504, 'The blur took over 500 ms'),
    ]);
    await until(service, { requests: 0, gpus: [{ state: 'ready', failures: 1 }] });
    expect(service.log()).toMatch('gave no answer');
  });

  test('pauses ever longer for a process that keeps dying, answers 503 meanwhile, and recovers', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'blur-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const kernels = join(folder, 'kernels.ptx');
    copyFileSync(BLUR_KERNELS, kernels);
    await using service = await start({ BLUR_KERNELS: kernels, BLUR_LANES: 1 });

    writeFileSync(kernels, 'damaged');
    process.kill((await service.health()).gpus[0].pid, 'SIGKILL');
    await until(service, { gpus: [{ state: 'resting', failures: 3 }] });
    await expectError(service.blur(good), 503, 'No GPU is working');
    expect((await fetch(`${service.url}/health`)).status).toBe(503);

    copyFileSync(BLUR_KERNELS, kernels);
    await until(service, { gpus: [{ state: 'ready' }] });
    await expectBlurOf(await service.blur(good), image);
    expect(
      service
        .log()
        .match(/(?<=replaced in )\d+/g)
        .slice(0, 3),
    ).toEqual(['0', '500', '1000']);
  });

  test('leaves no process behind when it is killed', async () => {
    const service = await start({ BLUR_LANES: 1 });
    service.process.kill('SIGKILL');
    // Its processes have its stderr, which closes with the last of them.
    expect(await once(service.process, 'close')).toEqual([null, 'SIGKILL']);
  });

  test.for([
    [{ BLUR_LANES: 'many' }, 'BLUR_LANES takes whole numbers from 1 to 64, not "many"'],
    [{ BLUR_KERNELS: 'missing.ptx' }, /ended with 1:.*missing\.ptx.*no GPU could start/s],
  ])('does not start with %o', ([settings, message]) => expect(start(settings)).rejects.toThrow(message));
});

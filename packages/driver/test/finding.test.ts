// A machine that runs these may have a real driver. The fakes are either named by the override, which rules it out, or
// on the library path, which comes before it.

import { symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { runProgram } from '@cu/testing';
import { expect, test } from 'vitest';
import { buildFake, emptyFolder, missingForFakes } from './fakes/build.ts';
import { describeUnless } from './tools.ts';

const [STUB_LIBRARY, NO_DEVICE, SYSTEM_DRIVER_MISMATCH] = [34, 100, 803];
const simulatorHint = 'node --import @cu/sim/register';

const working = (file?: string): string => buildFake('minimal.c', { DEVICES: 77 }, file);
const failing = (result: number, file?: string): string => buildFake('minimal.c', { RESULT: result }, file);

function corrupt(): string {
  const path = join(emptyFolder(), 'libcuda.so.1');
  writeFileSync(path, 'not a library');
  return path;
}

const only = (path: string) => ({ CU_CUDA_LIBRARY: path });
const onPath = (...paths: string[]) => ({ CU_CUDA_LIBRARY: undefined, LD_LIBRARY_PATH: paths.map(dirname).join(':') });

async function start(env: Record<string, string | undefined>, ...args: string[]) {
  const outcome = await runProgram(new URL('programs/start.mjs', import.meta.url), { env, args, simulated: false });
  expect(outcome).toMatchObject({ exitCode: 0, stderr: '' });
  return JSON.parse(outcome.stdout);
}

function errorSaying(code: string, ...parts: string[]) {
  return { code, message: expect.toSatisfy((message: string) => parts.every((part) => message.includes(part))) };
}

test('without libcuda, the error says where it looked and what to install', async () => {
  const folder = emptyFolder();
  expect(await start(only(folder))).toEqual(
    errorSaying('CU_NO_DRIVER', `Looked in ${folder}`, 'Install the NVIDIA driver', 'CU_CUDA_LIBRARY', simulatorHint),
  );
});

test.skipIf(missingForFakes)('a user who has no home folder finds the driver', async () => {
  const program = new URL('programs/homeless.mjs', import.meta.url);
  const { stdout } = await runProgram(program, { env: onPath(working()), simulated: false });
  expect(JSON.parse(stdout)).toEqual({ devices: 77 });
});

test.each([
  ['is not there', () => join(emptyFolder(), 'libcuda.so.1')],
  ['is no library', corrupt],
])('an override that %s is an error, and nothing else is tried', async (_, make) => {
  const path = make();
  const error = await start(only(path));
  expect(error).toEqual(errorSaying('CU_NO_DRIVER', `Tried ${path}`));
  expect(error.message.match(/Tried/g)).toHaveLength(1);
});

describeUnless(missingForFakes, 'finding a driver among fakes', () => {
  test("with only the toolkit's stub, the error says that it is one", async () => {
    const stub = failing(STUB_LIBRARY, 'libcuda.so');
    expect(await start(only(dirname(stub)))).toEqual(
      errorSaying('CUDA_ERROR_STUB_LIBRARY', `Tried ${stub}`, 'stub', 'Install the NVIDIA driver', simulatorHint),
    );
  });

  test('with a driver but no device, the error says what hides devices', async () => {
    const driver = failing(NO_DEVICE);
    expect(await start(only(driver))).toEqual(
      errorSaying('CUDA_ERROR_NO_DEVICE', `Tried ${driver}`, 'CUDA_VISIBLE_DEVICES', simulatorHint),
    );
  });

  test('a driver too old for a function starts, and the call names the version that it needs', async () => {
    const driver = working();
    expect(await start(only(driver), 'new')).toEqual(
      errorSaying('CU_DRIVER_TOO_OLD', driver, 'cuFuncGetParamInfo', 'Update', 'CUDA 12.4'),
    );
  });

  test("when all fail, a real driver's complaint is given rather than a stub's, with every path", async () => {
    const [stub, driver] = [failing(STUB_LIBRARY), failing(NO_DEVICE)];
    const folder = emptyFolder();
    symlinkSync(stub, join(folder, 'libcuda.so.1'));
    symlinkSync(driver, join(folder, 'libcuda.so'));
    expect(await start(only(folder))).toEqual(
      errorSaying('CUDA_ERROR_NO_DEVICE', 'libcuda.so.1: CUDA_ERROR_STUB_LIBRARY', 'libcuda.so: CUDA_ERROR_NO_DEVICE'),
    );
  });

  test('a driver that has only its versioned name is found', async () => {
    expect(await start(onPath(working('libcuda.so.1')))).toEqual({ devices: 77 });
  });

  test.each([
    ['a stale driver', () => failing(SYSTEM_DRIVER_MISMATCH)],
    ['a stub', () => failing(STUB_LIBRARY, 'libcuda.so')],
    ["a stub with the driver's name", () => failing(STUB_LIBRARY)],
    ['a corrupt file', corrupt],
  ])('%s first on the path gives way to a working driver', async (_, make) => {
    expect(await start(onPath(make(), working()))).toEqual({ devices: 77 });
  });

  test('a Worker passes over a stale driver too', async () => {
    expect(await start(onPath(failing(SYSTEM_DRIVER_MISMATCH), working()), 'worker')).toEqual({ devices: 77 });
  });
});

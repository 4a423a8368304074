import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { surveyCompilers } from '@cu/module/internal';
import { missing, withoutCompilers } from '@cu/testing/compilers';
import { describeUnless } from '@cu/testing/tools';
import { expect, test } from 'vitest';
import { folderWith, inProcess } from './fixture.ts';

const noGpu = { CU_CUDA_LIBRARY: '/nowhere/libcuda.so' };

test('with no compiler, the error says what was tried and how to get one', async () => {
  const { code, message } = await inProcess({ ...noGpu, ...withoutCompilers });
  expect(code).toBe('CU_NO_COMPILER');
  for (const part of [...Object.values(withoutCompilers), 'conda install', 'cu build']) expect(message).toContain(part);
});

describeUnless(missing.nvcc, 'nvcc', () => {
  test('stands in for NVRTC, also with no GPU', async () => {
    const { CU_NVRTC_LIBRARY } = withoutCompilers;
    expect(await inProcess({ ...noGpu, CU_NVRTC_LIBRARY })).toEqual({ kernel: 'nothing' });
  });
});

const nvrtc = surveyCompilers().compilers.find(({ name }) => name === 'NVRTC');

describeUnless(nvrtc && fs.existsSync(nvrtc.path) ? undefined : 'the file of NVRTC', 'a copy of NVRTC', () => {
  test('finds its builtins beside it or names them, and is compiled with again once it changes', async () => {
    const library = fs.realpathSync(nvrtc.path);
    const builtins = `libnvrtc-builtins.so.${nvrtc.version}`;
    const [folder, cache] = [folderWith(), folderWith()];
    const copy = join(folder, basename(library));
    fs.copyFileSync(library, copy);
    const env = { ...noGpu, ...withoutCompilers, CU_NVRTC_LIBRARY: copy, CU_CACHE_DIR: cache, LD_LIBRARY_PATH: '' };

    // Where a toolkit is installed, its own builtins serve.
    expect(await inProcess(env, { cache: false })).toBeOneOf([
      { code: 'CU_NO_COMPILER', message: expect.stringContaining(`cannot load ${builtins}`) },
      ...(library.startsWith('/usr/') || fs.existsSync(join('/usr/local/cuda/lib64', builtins))
        ? [{ kernel: 'nothing' }]
        : []),
    ]);
    fs.symlinkSync(join(dirname(library), builtins), join(folder, builtins));
    expect(await inProcess(env)).toEqual({ kernel: 'nothing' });
    fs.utimesSync(copy, 1, 1);
    await inProcess(env);
    expect(fs.readdirSync(cache)).toHaveLength(2);
  });
});

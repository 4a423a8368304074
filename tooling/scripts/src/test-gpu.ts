// Runs the suites on libcuda. Its arguments go to vitest. It needs only a finished build, so it also runs in the bundle.

import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { libcuda } from '@cu/driver';
import { root } from './repository.ts';

try {
  const cu = libcuda();
  cu.cuInit(0);
  console.log(`Testing on ${cu.cuDeviceGetName(cu.cuDeviceGet(0))}, driver for CUDA ${cu.cuDriverGetVersion()}`);
} catch (error) {
  console.error(`The GPU suites need a GPU.\n${(error as Error).message}`);
  process.exit(1);
}

const vitest = join(root, 'node_modules/vitest/vitest.mjs');
const { status } = spawnSync(process.execPath, [vitest, 'run', ...process.argv.slice(2)], {
  cwd: root,
  env: { ...process.env, CU_TEST_BACKEND: 'gpu' },
  stdio: 'inherit',
});
process.exit(status ?? 1);

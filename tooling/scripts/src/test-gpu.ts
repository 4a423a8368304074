// Runs the suites on libcuda. Its arguments go to vitest. It needs only a finished build, so it also runs in the bundle.

import { libcuda } from '@cu/driver';
import { runSuites } from './vitest.ts';

try {
  const cu = libcuda();
  cu.cuInit(0);
  console.log(`Testing on ${cu.cuDeviceGetName(cu.cuDeviceGet(0))}, driver for CUDA ${cu.cuDriverGetVersion()}`);
} catch (error) {
  console.error(`The GPU suites need a GPU.\n${(error as Error).message}`);
  process.exit(1);
}

runSuites({ CU_TEST_BACKEND: 'gpu' });

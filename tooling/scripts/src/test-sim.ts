// Runs the suites on the simulator. Its arguments go to vitest.

import { runSuites } from './vitest.ts';

runSuites({ CU_TEST_BACKEND: 'sim', CUDA_VISIBLE_DEVICES: undefined });

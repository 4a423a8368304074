// Runs before a test file on a GPU, where the driver is slow to create and destroy a context.
//
// The fixture gives each test the primary context, and the retain here keeps the driver from destroying it in between.
// The library does not know of this retain. So after each test it still ends its own side of the context, with the pool,
// streams, modules, caches and statistics, and the next test starts without them.

import { libcuda } from '@cu/driver';
import { beforeEach } from 'vitest';

let isRetained = false;

beforeEach(({ task }) => {
  // Only a test of `@cu/test/vitest` has a plan. The others may need a driver that nothing has touched.
  if (isRetained || !('machinePlan' in task.meta)) return;
  const cu = libcuda();
  cu.cuInit(0);
  cu.cuDevicePrimaryCtxRetain(cu.cuDeviceGet(0));
  isRetained = true;
});

// Runs before each test file in a process that files share.

import { setBackend } from '@cu/driver';
import { simulator } from '@cu/sim';
import { afterAll, vi } from 'vitest';

// The suites' own helpers start afresh, since some declare hooks as they load. Built packages stay loaded.
vi.resetModules();

// What a file compiles before its first test is for the devices of the chosen backend, which must not be the last file's.
const machine = simulator();
setBackend(machine);

afterAll(() => {
  machine.dispose();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

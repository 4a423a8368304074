// Runs before each test file in a process that files share.

import { afterAll, vi } from 'vitest';

// The suites' own helpers start afresh, since some declare hooks as they load. Built packages stay loaded.
vi.resetModules();

afterAll(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

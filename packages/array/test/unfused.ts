import * as cu from '@cu/array';
import { vi } from 'vitest';

/** As `cu.scope`, with each operation run at its call. */
export function unfused(fn) {
  vi.stubEnv('CU_FUSION', '0');
  try {
    return cu.scope(fn);
  } finally {
    vi.unstubAllEnvs();
  }
}

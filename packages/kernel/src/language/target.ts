// What a kernel is traced for, and what its instructions need.

import { invalid } from '@cu/base';
import { type Architecture, requirementOf, type Target } from '../emit/architectures.ts';
import { tracing } from '../emit/trace.ts';

/**
 * The architecture that the kernel is being traced for. A kernel that asks is traced again for each architecture that it
 * runs on, so JavaScript's own `if` can choose its instructions and its sizes.
 *
 * ```ts
 * const stages = target().maxSharedBytes >= 160 * 1024 ? 4 : 2;
 * ```
 */
export function target(): Target {
  return tracing('target').askTarget();
}

/**
 * Says that what `call` emits needs an architecture, and perhaps a later version of PTX than 8.0. The kernel's `.target`
 * and `.version` are raised to them, and a launch on another device is refused with the name of `call`.
 */
export function requireTarget(call: string, architecture: Architecture | undefined, ptxVersion?: string): void {
  const trace = tracing(call);
  if (ptxVersion !== undefined) {
    if (typeof ptxVersion !== 'string' || !/^\d{1,2}\.\d$/.test(ptxVersion)) {
      throw invalid(call, `a version such as '8.3' for "ptxVersion"`, ptxVersion);
    }
    trace.requirePtx(ptxVersion);
  }
  if (architecture !== undefined) trace.require(requirementOf(call, architecture, 'an architecture for "needs"'));
}

import { invalid } from '@cu/sim/internal';
import { type MachineOptions, noteSeed, type Plan, plansOf } from './plan.ts';
import { type Machine, TestRun } from './test-run.ts';

/**
 * The fixture for any test runner: calls `fn` with a fresh machine, once for each seed, and rejects with the first
 * failure, finding or leak. If `options.backend` is the other one, it calls nothing.
 */
export async function withMachine(options: MachineOptions, fn: (machine: Machine) => unknown): Promise<void> {
  if (typeof fn !== 'function') invalid('The second argument of withMachine', 'a function', fn);
  for (const plan of plansOf(options)) await attempt(plan, fn);
}

/** Runs `fn` once. A runner that gives up on it aborts `signal`, and the machine then ends at once, for the next test. */
export async function attempt(plan: Plan, fn: (machine: Machine) => unknown, signal?: AbortSignal): Promise<void> {
  const run = new TestRun(plan);
  const abandon = (): void => run.end({ passed: false });
  signal?.addEventListener('abort', abandon);
  let passed = false;
  try {
    try {
      await fn(run);
      passed = true;
    } finally {
      signal?.removeEventListener('abort', abandon);
      if (!signal?.aborted) run.end({ passed });
    }
  } catch (error) {
    noteSeed(error, plan);
    throw error;
  }
}

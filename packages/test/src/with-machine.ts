import { invalid } from '@cu/base';
import { type MachineOptions, noteSeed, type Plan, plansOf } from './plan.ts';
import { type Machine, TestRun } from './test-run.ts';

/**
 * The fixture for any test runner: calls `fn` with a fresh machine, once for each seed, and rejects with the first
 * failure, finding or leak. If `options.backend` is the other one, it calls nothing.
 *
 * The rest of this comment also holds for `test` of `@cu/test/vitest` and `@cu/test/node`. Under vitest, `test` is
 * vitest's own, with `test.for`, `test.extend` and hooks. Under `node:test`, the function is given the machine first
 * and Node's `t` second. Node's options, such as `skip` and `timeout`, go beside `machine`, and subtests share their
 * parent's machine.
 *
 * **The end of a test**
 *
 * When a test has passed, the fixture waits for the work that is still queued, throws any finding or kernel fault, and
 * checks for leaks. Then it destroys the contexts that the test made, and the machine. When a test has failed or timed
 * out, its own error is the only one reported, and a simulated machine ends without waiting for its kernels.
 *
 * A test that expects a kernel fault ends with `simulator.dispose()`, which skips these checks.
 *
 * | case | what happens |
 * |---|---|
 * | Concurrent tests | They fail with `CU_TEST_CONCURRENT`, since a thread has one backend at a time. Files can run side by side. |
 * | Workers | Those that a test starts share its machine. One that outlives the test gets `CU_SIM_ENDED`, so make Worker pools inside the test. |
 * | Things made outside a test | A `Module` may be made outside, since it belongs to no context. Contexts and what they own cannot be carried into a test's machine, so code under test should not import `@cu/context/autoinit`. |
 * | Time-outs | JavaScript cannot stop the test's function. Its pending waits reject; if it goes on to make new things, they land in the next test's machine. |
 *
 * **Leaks**
 *
 * A leak is a buffer, array, texture, surface, stream, event, graph or context that the test made and did not dispose
 * of. It counts even if the garbage collector has freed it, so the verdict does not depend on when that ran. Modules
 * are not leaks, nor are the library's pools and staging memory, nor what ended with its context.
 *
 * | left behind | on the simulator | on a GPU |
 * |---|---|---|
 * | An object on the test's thread | Found, with its line | Found, with its line |
 * | Memory that a Worker or an unadopted token holds | Found, with its line | Found |
 * | Memory from raw driver calls | Found, with its line | Not seen |
 * | Streams and events of Workers or of raw driver calls | Not seen | Not seen |
 */
export async function withMachine(options: MachineOptions, fn: (machine: Machine) => unknown): Promise<void> {
  if (typeof fn !== 'function') throw invalid('withMachine', 'a function as its second argument', fn);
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

// The fixture for vitest.

import { nextTurn } from '@cu/base';
import { test as base, expect, type TestAPI, type TestFunction, type TestOptions, TestRunner } from 'vitest';
import { refuseUnread } from './comparing.ts';
import { type MachineOptions, merged, noteSeed, type Plan, plansOf, titleOf } from './plan.ts';
import { concurrencyError, type Machine, TestRun } from './test-run.ts';

declare module 'vitest' {
  interface TestOptions {
    /** What a test of `@cu/test/vitest` runs on. */
    machine?: MachineOptions;
  }
}

expect.addEqualityTesters([refuseUnread]);

/** How a test's plan gets from its declaration to its fixtures. */
interface Meta {
  readonly machinePlan: Plan;
}

type Argument = TestOptions | TestFunction | number | undefined;

/** A `test` whose machines have these options, unless a test's own say otherwise. */
export function testWith(defaults: MachineOptions): TestAPI<Machine> {
  plansOf(defaults);

  // Every form, such as `test.for` and `test.skip`, ends up here, with its modifiers and fixtures as `this`.
  function declare(this: Record<string, unknown>, name: string, second: Argument, third: Argument): void {
    const [fn, given] = typeof second === 'function' ? [second, third] : [third, second];
    const { machine, ...options } = (typeof given === 'number' ? { timeout: given } : { ...given }) as TestOptions;
    const plans = plansOf(merged(defaults, machine));
    const add = (title: string, more: object): void =>
      Reflect.apply(base.fn, this, [title, { ...options, ...more }, fn]);
    if (plans.length === 0) add(name, { skip: true, only: false });
    for (const machinePlan of plans) add(titleOf(name, machinePlan), { meta: { ...options.meta, machinePlan } });
  }

  return TestRunner.createTaskCollector(declare).extend<Machine & { cuRun: TestRun }>({
    cuRun: [
      async ({ task, onTestFinished }, use) => {
        if (task.concurrent) throw concurrencyError();
        const plan = (task.meta as Meta).machinePlan;
        const earlier = task.result?.errors?.length ?? 0;
        const run = new TestRun(plan);
        // Unlike a fixture's own tear-down, this runs even if that of another fixture throws.
        onTestFinished(async () => {
          for (const error of task.result?.errors?.slice(earlier) ?? []) noteSeed(error, plan);
          try {
            run.end({ passed: task.result?.state === 'pass' });
          } catch (error) {
            noteSeed(error, plan);
            throw error;
          } finally {
            // vitest keeps these until the file ends, and `fork` fails in a process that holds some hundred machines.
            for (const name of ['cuRun', 'cu', 'simulator', 'context']) Reflect.deleteProperty(task.context, name);
            // The target of a `WeakRef` lives until the event loop turns, which it need not do between tests.
            await nextTurn();
          }
        }, Number.POSITIVE_INFINITY);
        await use(run);
      },
      { auto: true },
    ],
    cu: ({ cuRun }, use) => use(cuRun.cu),
    simulator: ({ cuRun }, use) => use(cuRun.simulator),
    context: ({ cuRun }, use) => use(cuRun.context),
    seed: ({ cuRun }, use) => use(cuRun.seed),
  });
}

/** vitest's `test`, with a fresh machine and a current context for each test, which fails on a finding or a leak. */
export const test: TestAPI<Machine> = testWith({});

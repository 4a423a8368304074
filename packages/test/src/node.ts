// The fixture for `node:test`.

import { test as base, type TestContext, type TestOptions } from 'node:test';
import { invalid } from '@cu/base';
import { type MachineOptions, merged, plansOf, titleOf } from './plan.ts';
import type { Machine } from './test-run.ts';
import { attempt } from './with-machine.ts';

type Body = (machine: Machine, t: TestContext) => unknown;
type Options = TestOptions & { readonly machine?: MachineOptions };

/** Declares a test, with the options of `node:test` and `machine`. Its subtests share its machine. */
export interface MachineTest {
  (name: string, fn: Body): Promise<void>;
  (name: string, options: Options, fn: Body): Promise<void>;
}

/** A `test` whose machines have these options, unless a test's own say otherwise. */
export function testWith(defaults: MachineOptions): MachineTest {
  plansOf(defaults);
  return (name: string, ...rest: [Body] | [Options, Body]) => {
    const [{ machine, ...options }, fn]: [Options, Body] = rest.length === 1 ? [{}, ...rest] : rest;
    if (typeof fn !== 'function') throw invalid('test', 'a function as its last argument', fn);
    const plans = plansOf(merged(defaults, machine));
    if (plans.length === 0) return base(name, { ...options, skip: 'for the other backend' });
    const runs = plans.map((plan) =>
      base(titleOf(name, plan), options, (t) => attempt(plan, (given) => fn(given, t), t.signal)),
    );
    return Promise.all(runs).then(() => undefined);
  };
}

/** Declares a test that has a fresh machine and a current context, and that fails on a finding or a leak. */
export const test: MachineTest = testWith({});

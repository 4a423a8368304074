import * as cu from '@cu/array';
import { test } from '@cu/test/vitest';
import { expect } from 'vitest';
import { PlanCache } from './plan-cache.ts';

test('a plan serves other arrays of its layout, alignment and dtype, and no others', () => {
  cu.scope(() => {
    const x = cu.empty(16, 'float32');
    const plans = new PlanCache();
    plans.set([x.slice([0, 4])], [], 'plan');
    const others = [x.slice([4, 8]), x.slice([1, 5]), x.slice([0, 8, 2]), cu.empty(4, 'int32')];
    expect(others.map((each) => plans.get([each], []))).toEqual(['plan', undefined, undefined, undefined]);
  });
});

test('settings are compared by value, as they were when the plan was made', () => {
  using x = cu.empty(1);
  const plans = new PlanCache();
  const axes = [1];
  plans.set([x], ['ortho', axes], 'plan');
  axes[0] = 2;
  expect(plans.get([x], ['ortho', [1]])).toBe('plan');
  for (const axis of [axes, 1, [1.5], ['1'], [1n], undefined]) expect(plans.get([x], ['ortho', axis])).toBeUndefined();
  expect(plans.get([x], ['outro', [1]])).toBeUndefined();
});

// Each simulated machine reserves 128 MiB of addresses, and `fork` fails in a process that holds too many.

import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import * as cu from '@cu/array';
import { testWith } from '@cu/test/vitest';
import { expect } from 'vitest';

const test = testWith({ backend: 'sim' });
const machines = [];

test.for(['ceil', 'floor', 'trunc'])('a machine is the last to run the cached kernel of %s', (name, { simulator }) => {
  machines.push(new WeakRef(simulator));
  expect(cu.scope(() => cu.full([], 2, 'float32')[name]().itemSync())).toBe(2);
});

test('neither those kernels nor the runner keep it', () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  setFlagsFromString('--no-expose-gc');
  collect();
  // The first may have become the thread's backend, which stays.
  expect(machines[1].deref()).toBeUndefined();
});

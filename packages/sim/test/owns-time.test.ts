// Runs twice: with the other tests, and with those that take a GPU's branches.

import { internals } from '@cu/driver/internal';
import { expect, test } from 'vitest';
import { machine } from './machine.ts';
import { onThread } from './thread.mjs';

test('a machine owns time on every thread, except in the pass that takes the branches of a GPU', async ({ task }) => {
  using cu = machine().cu;
  const inWorker = await onThread((cu, { load }) => cu[load('@cu/driver/internal').internals].ownsTime);

  const expected = task.file.projectName === 'gpu-paths' ? undefined : true;
  expect([cu[internals].ownsTime, inWorker]).toEqual([expected, expected]);
});

import { onGpu } from '@cu/testing';
import { expect, test } from 'vitest';
import { readPages } from './pages.ts';
import { runExample } from './project.ts';

// It has a title, so that it is not run on the simulator with the page's other examples.
test.runIf(onGpu)('the example that binds cuRAND runs', async () => {
  const example = readPages()
    .flatMap(({ blocks }) => blocks)
    .find(({ title }) => title === 'curand.ts');
  expect(await runExample(example, [])).toMatchObject({ exitCode: 0, stderr: '' });
});

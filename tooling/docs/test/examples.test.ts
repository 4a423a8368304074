import { expect, test } from 'vitest';
import { isExample, readPages } from './pages.ts';
import { runExample } from './project.ts';

for (const { path, blocks } of readPages()) {
  for (const example of blocks.filter(isExample)) {
    test(`the example at ${path}:${example.line} runs without a warning`, async () => {
      const { exitCode, signal, stderr } = await runExample(example, blocks);
      expect({ exitCode, signal }, stderr).toEqual({ exitCode: 0, signal: null });
      expect(stderr).not.toMatch(/warning/i);
    });
  }
}

import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { filesUnder } from '../../docs/test/pages.ts';
import { gpuPathTests } from '../src/preset.ts';

test("each file that is named for the second pass exists, so that renaming one cannot leave a GPU's branches unrun", () => {
  const names = filesUnder('packages').map((path) => basename(path, '.test.ts'));
  expect(gpuPathTests.filter((name) => !names.includes(name))).toEqual([]);
});

import { test } from '@cu/test/vitest';

/** As `test.for`, but as one test, since starting and ending a test takes longer than a case. */
export const testEach = (cases) => (name, fn) =>
  test(name, () => {
    for (const each of cases) {
      try {
        fn(each);
      } catch (error) {
        error.message = `For ${each}: ${error.message}`;
        throw error;
      }
    }
  });

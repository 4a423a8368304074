import { backend, setBackend } from '@cu/driver';
import { errorOf, freshBackend } from '@cu/testing';
import { expect, test } from 'vitest';

test.each([undefined, null, 'sim', {}, { cuInit() {} }, freshBackend])(
  'setBackend refuses %o, and the choice stands',
  (notBackend) => {
    const chosen = freshBackend();
    expect(errorOf(() => setBackend(notBackend as never))).toMatchObject({
      code: 'CU_INVALID_ARGUMENT',
      message: expect.stringContaining('simulator()'),
    });
    expect(backend()).toBe(chosen);
  },
);

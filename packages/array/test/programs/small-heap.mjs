// Run with a small heap: prints what becomes of lists that would not fit in it, and of some that do.

import * as cu from '@cu/array';
import { withMachine } from '@cu/test';

await withMachine({}, () =>
  cu.scope(() => {
    const lists = (shape, dtype) => () => cu.zeros([], dtype).broadcastTo(shape).toArraySync().length;
    const attempts = [
      lists([2 ** 22, 1, 1], 'int8'),
      lists([2 ** 22], 'complex64'),
      lists([2 ** 23], 'int64'),
      lists([2 ** 24, 0], 'int8'),
      () => cu.array(Array(2 ** 12).fill(new BigInt64Array(2 ** 12))).size,
      lists([2 ** 16, 1, 1], 'int8'),
    ];
    for (const attempt of attempts) {
      try {
        console.log(attempt());
      } catch (error) {
        console.log(error.code);
      }
    }
  }),
);

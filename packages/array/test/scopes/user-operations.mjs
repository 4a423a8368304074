// The operations, reductions and kernels of a user's own that programs call.

import * as cu from '@cu/array';
import { globalIndex, kernel, range, select, variable, when } from '@cu/kernel';

const addOneOf = (dtype) =>
  kernel(`add_one_${dtype}`, [`${dtype}*`, `const ${dtype}*`, 'uint32'], (output, input, count) => {
    const i = globalIndex();
    when(i.lt(count), () => output.set(i, input.at(i).add(1)));
  });

export const kernelDTypes = ['int8', 'uint8', 'int16', 'int32', 'int64', 'float16', 'bfloat16', 'float32', 'float64'];

export const operations = {
  leaky: cu.elementwise((x, slope) => select(x.lt(0), x.mul(slope), x), { inputs: ['float32', 'float32'] }),
  plusIndex: cu.elementwise((x, i) => x.add(i.to('float32')), { inputs: ['float32'], index: true }),
  sumAndLess: cu.elementwise((x, y) => [x.add(y), x.lt(y)], { inputs: ['float64', 'float64'] }),
  /** It loops and branches. */
  oddSum: cu.elementwise(
    (x) => {
      const total = variable('int32', 0);
      range(x.and(7), (i) => when(i.and(1).eq(1), () => total.set(total.add(i))));
      return total.get();
    },
    { inputs: ['int32'] },
  ),

  sumOfProducts: cu.reduction({
    inputs: ['float32', 'float32'],
    dtype: 'float32',
    identity: 0,
    map: (x, y) => x.mul(y),
    combine: (a, b) => a.add(b),
  }),
  /** It tells whether each element was given its own index. */
  checksum: cu.reduction({
    inputs: ['int64'],
    dtype: 'int64',
    identity: 0,
    index: true,
    map: (x, i) => x.mul(i.add(1)),
    combine: (a, b) => a.add(b),
  }),
  extent: cu.reduction({
    inputs: ['int32'],
    dtype: { low: 'int32', high: 'int32' },
    identity: { low: 2 ** 31 - 1, high: -(2 ** 31) },
    map: (x) => ({ low: x, high: x }),
    combine: (a, b) => ({ low: a.low.min(b.low), high: a.high.max(b.high) }),
    finish: ({ low, high }) => ({ low, width: high.sub(low) }),
  }),

  addOne: Object.fromEntries(kernelDTypes.map((dtype) => [dtype, addOneOf(dtype)])),
};

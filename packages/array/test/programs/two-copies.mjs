// Uses this copy of the packages and a second one, whose node_modules folder is the argument.

import '@cu/context/autoinit';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import * as ours from '@cu/array';

const require = createRequire(join(process.argv[2], 'index.js'));
const [theirs, { select }] = [require('@cu/array'), require('@cu/kernel')];

const relu = ours.elementwise((x) => select(x.lt(0), 0, x));
const twice = theirs.fuse((x) => x.mul(2));
const both = ours.fuse((x) => [twice(relu(x)), twice(relu(x)).sum()]);

let input;
const [values, total] = ours.scope(() => {
  input = theirs.array([-1, 2, 3]);
  return both(input);
});
console.log(
  JSON.stringify({
    areTwo: ours.NDArray !== theirs.NDArray,
    values: values.toArraySync(),
    total: total.itemSync(),
    isDisposed: input.disposed,
  }),
);

// Says whether the parser has been loaded: after some built-in operations, and then after one of the user's.

import '@cu/context/autoinit';
import { createRequire } from 'node:module';
import * as cu from '@cu/array';

const hasParser = () => Object.keys(createRequire(import.meta.url).cache).some((path) => /[\\/]acorn[\\/]/.test(path));

const x = cu.array([1, 2], 'float32');
await x.add(1).sum().toArray();
console.log(hasParser());
await cu
  .elementwise((a) => a.neg())(x)
  .toArray();
console.log(hasParser());

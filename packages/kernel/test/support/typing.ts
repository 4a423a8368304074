// Compiled and never run. Each line that expects an error fails to compile without one.

import type { DeviceBuffer } from '@cu/context';
import {
  constant,
  type FloatType,
  globalIndex,
  kernel,
  range,
  select,
  type Value,
  variable,
  warp,
  when,
} from '@cu/kernel';

declare const floats: DeviceBuffer<'float32'>;
declare const doubles: DeviceBuffer<'float64'>;

const softplus = <T extends FloatType>(x: Value<T>): Value<T> => x.exp().log1p().max(x);
const twice = <T extends FloatType>(x: Value<T>): Value<T> => x.mul(2);

const typed = kernel('typed', ['float32*', 'const float32*', 'float32', 'int64', 'bool'], (y, x, a, n, flag) => {
  const i = globalIndex();
  const sum = variable('float32', 0);
  const [first, second] = x.load(i, 2);
  range(n, (k) => sum.set(sum.add(x.at(k satisfies Value<'int64'>))));
  range(4, (k) => k satisfies Value<'uint32'>);
  when(flag.and(n.gt(1n)), () => y.store(i, [softplus(first), twice(warp.shuffle(second, 0))]));
  select(flag, sum, 0) satisfies Value<'float32'>;
  a.frexp() satisfies [Value<'float32'>, Value<'int32'>];
  y.cast('uint32').atomicMax(0, i.popCount()) satisfies Value<'uint32'>;

  // @ts-expect-error: another type
  a.add(i);
  // @ts-expect-error: another float
  a.pow(constant('float64', 2));
  // @ts-expect-error: a bigint for a float
  a.mul(2n);
  // @ts-expect-error: JavaScript's operator
  a * 2;
  // @ts-expect-error: math on an integer
  i.sin();
  // @ts-expect-error: bits of a float
  a.shl(1);
  // @ts-expect-error: a number for a condition
  when(i, () => {});
  // @ts-expect-error: sides of different types
  select(flag, a, i);
  // @ts-expect-error: a const pointer
  x.set(i, a);
  // @ts-expect-error: a float for an index
  x.at(a);
  // @ts-expect-error: brackets
  x[0];
  // @ts-expect-error: no such atomic
  y.atomicMin(0, a);
  // @ts-expect-error: not a variable
  a.set(1);
  // @ts-expect-error: past the vector
  x.load(0, 2)[2];
});

typed.launch({ threads: 1 }, floats, floats, 2, 2n, true);
// @ts-expect-error: another element type
typed.launch({ threads: 1 }, floats, doubles, 2, 2n, true);
// @ts-expect-error: a bigint for a float
typed.launch({ threads: 1 }, floats, floats, 2n, 2n, true);
// @ts-expect-error: too few
typed.launch({ threads: 1 }, floats, floats, 2, 2n);
// @ts-expect-error: no such type
kernel('untyped', ['float*'], () => {});

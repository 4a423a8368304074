// Compiled and never run. Each line that expects an error fails to compile without one.

import type { DeviceBuffer, Surface, Texture } from '@cu/context';
import {
  asm,
  block,
  constant,
  copyAsync,
  type FloatType,
  fast,
  globalIndex,
  kernel,
  pack,
  range,
  select,
  shared,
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
  y.atomicAnd(0, a);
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

declare const halves: DeviceBuffer<'float16'>;
declare const texture: Texture;
declare const surface: Surface;

const wider = kernel('wider', ['float16x2*', 'float16x2', 'texture', 'surface'], (p, scale, image, out) => {
  const i = globalIndex();
  const [red] = image.sample('float32', [0.5, 0.5]);
  const pair = pack('float16x2', red, 1).mulAdd(scale, p.at(i));
  pair.unpack() satisfies [Value<'float16'>, Value<'float16'>];
  p.atomicAdd(0, variable('float16x2', 0)) satisfies Value<'float16x2'>;
  out.write([i, 0], [fast.exp(red), 0]);
  out.read('uint8', [i], { channels: 2 }) satisfies [Value<'uint8'>, Value<'uint8'>];
  copyAsync(shared('float16x2', 4), p, 4, { valid: i.lt(4) });
  const made = asm('', { in: { pair, p, list: [i, i], n: 4 }, out: { a: 'bool', b: ['float32', 2] } });
  made satisfies { a: Value<'bool'>; b: [Value<'float32'>, Value<'float32'>] };
  block.reduce(red, 'max') satisfies Value<'float32'>;
  block.exclusiveScan(i, (a, b) => a.add(b), 0) satisfies [Value<'uint32'>, Value<'uint32'>];
  block.scan([red, i], ([a, j], [b, k]) => [a.max(b), j.add(k)]) satisfies [Value<'float32'>, Value<'uint32'>];

  // @ts-expect-error: pairs have no order
  pair.lt(scale);
  // @ts-expect-error: not a pair
  red.unpack();
  // @ts-expect-error: not a float32
  fast.exp(i);
  // @ts-expect-error: another type of element
  copyAsync(shared('float32', 4), p, 4);
  // @ts-expect-error: no such result
  made.c;
  // @ts-expect-error: a texture is not written
  image.write([0], [red]);
});

wider.launch({ threads: 1 }, halves, [1, 2], texture, surface);
// @ts-expect-error: a surface for a texture
wider.launch({ threads: 1 }, halves, [1, 2], surface, surface);
// @ts-expect-error: no such architecture
wider.ptxFor('sm_81');

// Compiled and never run. Each line that expects an error fails to compile without one.

import * as cu from '@cu/array';

declare const [ints, floats, any]: [cu.NDArray<'int32'>, cu.NDArray<'float32'>, cu.NDArray];
declare const number: number;

floats.mul(number) satisfies cu.NDArray<'float32'>;
ints.mul(number) satisfies cu.NDArray<'int32' | 'float64'>;
// @ts-expect-error: it may be whole
ints.mul(number) satisfies cu.NDArray<'float64'>;
ints.add(1, { out: floats }) satisfies cu.NDArray<'float32'>;
// @ts-expect-error: the type that is wanted does not change the result
export const wrong: cu.NDArray<'int8'> = ints.add(ints);
floats.frexp() satisfies [cu.NDArray<'float32'>, cu.NDArray<'int32'>];
cu.zerosLike(ints.div(2)) satisfies cu.NDArray<'float64'>;
cu.fuse((x) => {
  x.fill(1);
})(ints);
any.add(any).lt(1) satisfies cu.NDArray<'bool'>;
export const generic = <D extends cu.DType>(x: cu.NDArray<D>): cu.NDArray => x.add(1).mul(x).sqrt();
export const normalised = <F extends cu.FloatType>(x: cu.NDArray<F>): cu.NDArray<F> =>
  x.rsqrt().erf().sigmoid().softmax({ axis: -1 }).logSoftmax().logSumExp({ keepDims: true });
// @ts-expect-error: it keeps every axis
floats.softmax({ keepDims: true });

const plain = cu.fuse((a, b, c) => a.mul(2).add(b.mul(c)).sub(1));
plain(floats, floats, ints, { out: floats }) satisfies cu.NDArray;
const typed = cu.fuse((x: cu.NDArray<'float32'>, factor: number) => ({ y: x.mul(factor), total: x.sum() }));
typed(floats, 2, { out: { y: floats } }).total satisfies cu.NDArray<'float32'>;
// @ts-expect-error: another dtype
typed(ints, 2);
const pair = cu.fuse((x: cu.NDArray<'int32'>) => [x.neg(), x.gt(0)]);
pair(ints)[1] satisfies cu.NDArray<'bool'>;

cu.elementwise((x, y) => x.max(y).lt(0))(floats, 1) satisfies cu.NDArray<'bool'>;
const split = cu.elementwise((z, i) => [z.re, i], { inputs: ['complex64'], index: true });
split(floats, { out: [floats, undefined] }) satisfies [cu.NDArray<'float32'>, cu.NDArray<'int64'>];
// @ts-expect-error: one operand too many
split(floats, floats);
// @ts-expect-error: an integer has no square root
cu.elementwise((n) => n.sqrt(), { inputs: ['int32'] });
cu.elementwise('x + 1', { inputs: { x: 'int32' }, output: 'uint8' })(ints) satisfies cu.NDArray<'uint8'>;

export function softmax<F extends cu.FloatType>(x: cu.NDArray<F>): cu.NDArray<F> {
  const powers = x.sub(x.max()).exp();
  return powers.div(powers.sum({ keepDims: true }));
}
export const ofFloats = <F extends cu.FloatType>(x: cu.NDArray<F>): cu.NDArray<F> =>
  cu
    .where(x.gt(0), x.clip(0, 1), 0)
    .cumsum()
    .dot(x)
    .mul(x.std({ ddof: 1 }))
    .add(x.norm());
export const ofAny = <D extends cu.DType>(x: cu.NDArray<D>): cu.NDArray<D> => x.mul(2).astype(x.dtype);
softmax(floats) satisfies cu.NDArray<'float32'>;
// @ts-expect-error: integers are no floats
softmax(ints);

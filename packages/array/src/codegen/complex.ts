// Functions of complex numbers, with the branch cuts and the special values of C99, which are NumPy's.

import { constant, select, type Value, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { mulElements } from './arithmetic.ts';
import { type ComplexValue, elementVariable, selectElement, setElement } from './element.ts';
import { forBitsOf } from './real.ts';

type Z = ComplexValue;

/** Squares of numbers between `small` and `large` neither overflow nor lose bits. `exp` overflows soon after `steep`. */
const ranges = {
  float32: { large: 2 ** 60, small: 2 ** -60, steep: 88 },
  float64: { large: 2 ** 500, small: 2 ** -500, steep: 709 },
};

const infinity = Number.POSITIVE_INFINITY;

/** The limits of its type. */
export function rangeOf(z: Z): (typeof ranges)['float32'] {
  return ranges[z.re.type as keyof typeof ranges];
}

/** A constant with the type of its parts. */
export function like(z: Z, value: number): AnyValue {
  return constant(z.re.type, value);
}

/** `condition ? ifTrue : ifFalse` */
export function choose(condition: Value<'bool'>, ifTrue: Z, ifFalse: Z): Z {
  return selectElement(condition, ifTrue, ifFalse) as Z;
}

/** `a * b` */
export function mul(a: Z, b: Z): Z {
  return mulElements(a, b) as Z;
}

/** Both parts times a real number. */
export function scale({ re, im }: Z, factor: AnyValue | number): Z {
  return { re: re.mul(factor), im: im.mul(factor) };
}

/** The larger magnitude of its two parts. */
export function largestPart({ re, im }: Z): AnyValue {
  return re.abs().max(im.abs());
}

/** The magnitude. */
export function abs({ re, im }: Z): AnyValue {
  return re.hypot(im);
}

/** Smith's way to divide, by the ratio of the smaller part to the larger. It squares nothing that could overflow. */
function divisor(z: Z): { isFlat: Value<'bool'>; ratio: AnyValue; length: AnyValue } {
  const isFlat = z.re.abs().ge(z.im.abs());
  const [major, minor] = [select(isFlat, z.re, z.im), select(isFlat, z.im, z.re)];
  const ratio = minor.div(major);
  return { isFlat, ratio, length: major.add(minor.mul(ratio)) };
}

/** `a / b` */
export function div(a: Z, b: Z): Z {
  const { isFlat, ratio, length } = divisor(b);
  const flat = { re: a.re.add(a.im.mul(ratio)), im: a.im.sub(a.re.mul(ratio)) };
  const upright = { re: a.re.mul(ratio).add(a.im), im: a.im.mul(ratio).sub(a.re) };
  const quotient = scale(choose(isFlat, flat, upright), like(a, 1).div(length));
  return choose(b.re.eq(0).and(b.im.eq(0)), scale(a, infinity), quotient);
}

/** `1 / z`, with the signs that NumPy gives to zeros. */
export function reciprocal(z: Z): Z {
  const { isFlat, ratio, length } = divisor(z);
  const [major, minor] = [like(z, 1).div(length), ratio.div(length)];
  return choose(isFlat, { re: major, im: minor.neg() }, { re: minor, im: major.neg() });
}

/** `z / |z|`, or 0. */
export function sign(z: Z): Z {
  const length = abs(z);
  const [isReInf, isImInf] = [z.re.isInf(), z.im.isInf()];
  const unit = (part: AnyValue, isInf: Value<'bool'>): AnyValue => select(isInf, like(z, 1).copySign(part), 0);
  const onAxis = { re: unit(z.re, isReInf), im: unit(z.im, isImInf) };
  const quotient = { re: z.re.div(length), im: z.im.div(length) };
  const ofInfinite = choose(isReInf.and(isImInf), quotient, onAxis);
  return choose(isReInf.or(isImInf).or(length.eq(0)), ofInfinite, quotient);
}

/** `z` times 2^-shift, where the even `shift` is 0 unless it is very large or very small. */
function rescaled(z: Z): { z: Z; shift: AnyValue } {
  const { large, small } = rangeOf(z);
  const size = largestPart(z);
  const pick = (ifLarge: number, ifSmall: number, otherwise: number): AnyValue =>
    select(size.gt(large), ifLarge, select(size.lt(small), ifSmall, like(z, otherwise)));
  return { z: scale(z, pick(small, large, 1)), shift: pick(Math.log2(large), Math.log2(small), 0) };
}

/** The square root whose real part is not negative. */
export function sqrt(z: Z): Z {
  const { z: near, shift } = rescaled(z);
  const root = near.re.abs().add(abs(near)).mul(0.5).sqrt();
  const major = root.ldexp(shift.mul(0.5).to('int32'));
  const minor: AnyValue = select(major.eq(0), 0, z.im.abs().div(major.add(major)));
  const isLeft = z.re.lt(0);
  const re = select(z.im.isInf(), infinity, select(isLeft, minor, major));
  const im: AnyValue = select(z.im.isInf(), infinity, select(isLeft, major, minor));
  return { re, im: im.copySign(z.im) };
}

/** The natural logarithm. */
export function log(z: Z): Z {
  const { z: near, shift } = rescaled(z);
  const length = abs(near);
  const [major, minor] = [largestPart(z), z.re.abs().min(z.im.abs())];
  // Near the unit circle, |z|² - 1 keeps the bits that |z| has lost.
  const excess = minor.mulAdd(minor, major.mulAdd(major, -1));
  const isNearOne = length.gt(0.75).and(length.lt(1.5)).and(shift.eq(0));
  return { re: select(isNearOne, excess.log1p().mul(0.5), shift.mulAdd(Math.LN2, length.log())), im: z.im.atan2(z.re) };
}

/** `log(1 + z)` */
export function log1p({ re, im }: Z): Z {
  return log({ re: re.add(1), im });
}

/** `size * factor`, but with an exact 0 on either side giving 0 even against an infinity or a NaN. */
function product(size: AnyValue, factor: AnyValue): AnyValue {
  const tame = (value: AnyValue, other: AnyValue): AnyValue =>
    select(other.eq(0).and(value.isFinite().not()), select(value.lt(0), -1, constant(value.type, 1)), value);
  return tame(size, factor).mul(tame(factor, size));
}

/** `(a cos y, b sin y)` times `rest`. An infinite `x` gives an infinite real part whatever `y` is. */
export function scaledCosSin({ re: x, im: y }: Z, a: AnyValue, b: AnyValue, rest: AnyValue): Z {
  const re = product(rest, product(a, y.cos()));
  const im = product(rest, product(b, y.sin()));
  return { re: select(x.isInf().and(a.isInf()).and(y.isFinite().not()), infinity, re), im };
}

/** e to the power. */
export function exp(z: Z): Z {
  // In two halves where it is steep, since the cosine or the sine can bring an overflow back into range.
  const isSteep = z.re.gt(rangeOf(z).steep);
  const size: AnyValue = select(isSteep, z.re.mul(0.5), z.re).exp();
  const result = scaledCosSin(z, size, size, select(isSteep, size, 1));
  // What has only underflowed is not an exact 0.
  const isUndefined = z.re.isFinite().and(z.im.isFinite().not());
  return choose(isUndefined, { re: like(z, Number.NaN), im: like(z, Number.NaN) }, result);
}

/** `exp(z) - 1` */
export function expm1({ re, im }: Z): Z {
  const half = im.mul(0.5).sin();
  return { re: re.expm1().mul(im.cos()).sub(half.mul(half).mul(2)), im: re.exp().mul(im.sin()) };
}

/** A power. As in NumPy, small whole exponents multiply, so that i² is exactly -1. */
export function pow(a: Z, b: Z): Z {
  const one = { re: like(a, 1), im: like(a, 0) };
  const power = elementVariable(one) as Z;
  const multiplied = (): void => {
    const base = elementVariable(a) as Z;
    // The first factor is taken as it is, since 1 times an infinite number has a NaN in it.
    const isOne = (): Value<'bool'> => power.re.eq(1).and(power.im.eq(0));
    forBitsOf(
      b.re.abs().to('uint32'),
      () => setElement(power, choose(isOne(), base, mul(power, base))),
      () => setElement(base, mul(base, base)),
    );
    when(b.re.lt(0), () => setElement(power, div(one, power)));
  };
  const isSmallWhole = b.im.eq(0).and(b.re.eq(b.re.trunc())).and(b.re.abs().lt(100));
  when(isSmallWhole, multiplied, () => setElement(power, exp(mul(b, log(a)))));
  const ofZero: AnyValue = select(b.re.gt(0), 0, like(a, Number.NaN));
  const isBaseZero = a.re.eq(0).and(a.im.eq(0));
  const isOfZero = isBaseZero.and(b.re.ne(0).or(b.im.ne(0)));
  return choose(isOfZero, { re: ofZero, im: ofZero }, power);
}

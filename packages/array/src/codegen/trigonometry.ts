// The circular and hyperbolic functions of complex numbers, and their inverses.

import { select, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { abs, choose, largestPart, like, mul, rangeOf, scale, scaledCosSin, sqrt } from './complex.ts';
import type { ComplexValue as Z } from './element.ts';

/** `-i f(iz)`, which makes a circular function of a hyperbolic one. */
function rotated(f: (z: Z) => Z): (z: Z) => Z {
  return (z) => {
    const { re, im } = f({ re: z.im.neg(), im: z.re });
    return { re: im, im: re.neg() };
  };
}

/** The hyperbolic sine and cosine of the real part, as two factors and a third that they share. */
function hyperbolic(z: Z): [sinh: AnyValue, cosh: AnyValue, rest: AnyValue] {
  const x = z.re;
  const isSteep = x.abs().gt(rangeOf(z).steep);
  const root = x.abs().mul(0.5).exp();
  const half = root.mul(0.5);
  return [select(isSteep, half.copySign(x), x.sinh()), select(isSteep, half, x.cosh()), select(isSteep, root, 1)];
}

/** The hyperbolic sine. */
export function sinh(z: Z): Z {
  return scaledCosSin(z, ...hyperbolic(z));
}

/** The hyperbolic cosine. */
export function cosh(z: Z): Z {
  const [odd, even, rest] = hyperbolic(z);
  return scaledCosSin(z, even, odd, rest);
}

/** The hyperbolic tangent, by Kahan's formula. */
export function tanh(z: Z): Z {
  const { re: x, im: y } = z;
  const [t, s] = [y.tan(), x.sinh()];
  const [beta, rho] = [t.mulAdd(t, 1), s.mulAdd(s, 1).sqrt()];
  const denominator = beta.mul(s).mulAdd(s, 1);
  const near = { re: beta.mul(rho).mul(s).div(denominator), im: t.div(denominator) };
  const tail = t.div(beta).mul(4).mul(x.abs().mul(-2).exp());
  const far = { re: like(z, 1).copySign(x), im: select(x.isInf().and(tail.isNaN()), 0, tail) };
  const { re, im } = choose(x.abs().gt(22).and(x.isInf().or(y.isFinite())), far, near);
  return { re: select(x.eq(0), x, re), im: select(y.eq(0), y, im) };
}

/** The sine. */
export const sin = rotated(sinh);

/** The cosine. */
export function cos(z: Z): Z {
  return cosh({ re: z.im.neg(), im: z.re });
}

/** The tangent. */
export const tan = rotated(tanh);

/** What the inverse sine and cosine share, by Kahan's formulas: `sqrt(1 - z)`, `sqrt(1 + z)`, and the sine's imaginary part. */
function arc(z: Z): { below: Z; above: Z; height: AnyValue; isFar: Value<'bool'> } {
  const below = sqrt({ re: like(z, 1).sub(z.re), im: z.im.neg() });
  const above = sqrt({ re: z.re.add(1), im: z.im });
  const isFar = largestPart(z).gt(rangeOf(z).large);
  const far = abs(scale(z, 0.25))
    .log()
    .add(3 * Math.LN2);
  const near = below.re.mul(above.im).sub(below.im.mul(above.re)).asinh();
  return { below, above, height: (select(isFar, far, near) as AnyValue).copySign(z.im), isFar };
}

/** The inverse sine. */
export function asin(z: Z): Z {
  const { below, above, height, isFar } = arc(z);
  const run = select(isFar, z.im.abs(), mul(below, above).re);
  return { re: select(z.re.eq(0), z.re, z.re.atan2(run)), im: height };
}

/** The inverse cosine. */
export function acos(z: Z): Z {
  const { below, above, height, isFar } = arc(z);
  const angle = select(isFar, z.im.abs().atan2(z.re), below.re.atan2(above.re).mul(2));
  return { re: select(z.re.eq(0), Math.PI / 2, angle), im: height.neg() };
}

/** The inverse hyperbolic sine. */
export const asinh = rotated(asin);

/** The inverse hyperbolic cosine. */
export function acosh(z: Z): Z {
  const { re, im } = acos(z);
  return { re: im.abs(), im: re.copySign(z.im) };
}

/** The inverse hyperbolic tangent. */
export function atanh(z: Z): Z {
  const { large, small } = rangeOf(z);
  const [x, y] = [z.re.abs(), z.im.abs()];
  const gap = like(z, 1).sub(x);
  const ordinary = x
    .mul(4)
    .div(gap.mulAdd(gap, y.mul(y)))
    .log1p()
    .mul(0.25);
  const atPole = like(z, Math.LN2).sub(y.log()).mul(0.5);
  const near = {
    re: select(gap.eq(0).and(y.lt(small)), atPole, ordinary),
    im: y
      .add(y)
      .atan2(gap.mul(x.add(1)).sub(y.mul(y)))
      .mul(0.5),
  };
  const half = abs(scale(z, 0.5));
  const far = {
    re: select(half.isInf(), 0, x.mul(0.25).div(half).div(half)),
    im: select(y.isNaN().or(half.isNaN()), Number.NaN, like(z, Math.PI / 2)),
  };
  const { re, im } = choose(largestPart(z).gt(large), far, near);

  return { re: select(x.eq(0), z.re, re.copySign(z.re)), im: im.copySign(z.im) };
}

/** The inverse tangent. */
export const atan = rotated(atanh);

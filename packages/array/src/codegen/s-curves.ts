// `erf` and `tanh` of floats. For 16 bits a quotient of polynomials is accurate enough, in half the instructions and with no call.

import { isHalf } from '@cu/base';
import { constant, fast } from '@cu/kernel';
import { type AnyValue, propagatingNaN } from '@cu/kernel/internal';

/**
 * `x P(x²) / Q(x²)`, with the coefficients from the highest power down. Each has the least greatest relative error up to `limit`,
 * which is under 2^-21. Past that the function rounds to 1.
 */
const approximations = {
  erf: {
    limit: 2.75,
    numerator: [0.0381200761, 0.128040165, 1.12837934],
    denominator: [-8.39453714e-5, 0.00677381549, 0.0826738179, 0.446815491, 1],
  },
  tanh: {
    limit: 4.75,
    numerator: [5.34020683e-6, 0.00253376435, 0.125727952, 0.99999994],
    denominator: [0.00017209159, 0.0222214088, 0.459060907, 1],
  },
};

/** The function `name` of a float of any size. */
export function sCurve(name: keyof typeof approximations, a: AnyValue): AnyValue {
  if (!isHalf(a.type)) return a[name]();
  const { limit, numerator, denominator } = approximations[name];
  const float = (value: number): AnyValue => constant('float32', value);
  const x = propagatingNaN('max', propagatingNaN('min', a.to('float32'), float(limit)), float(-limit));
  const square = x.mul(x);
  const polynomial = (coefficients: readonly number[]): AnyValue =>
    coefficients.map(float).reduce((sum, coefficient) => sum.mulAdd(square, coefficient));
  const ratio = polynomial(numerator).mul(fast.reciprocal(polynomial(denominator)));
  return x.mul(ratio).to(a.type);
}

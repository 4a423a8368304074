// What is known of the elements in an array's memory. It tells which reductions give the same bits in any order, and
// which floats may be read as bits. Writes only weaken it, so it stays true when the shrinker takes statements out.

/**
 * @typedef {object} Facts
 * @property {number} bound If finite, every element is NaN, infinite, or a whole number of at most this magnitude.
 * @property {boolean} isAllFinite No element is NaN or infinite.
 * @property {boolean} hasNoNegativeZero
 */

export const unknown = { bound: Infinity, isAllFinite: false, hasNoNegativeZero: false };

/** Of what the interpreter's `input` makes by default. No bound is less, so such an input can stand for any array. */
export const smallWholes = { bound: 9, isAllFinite: true, hasNoNegativeZero: true };

export const bitsOf = (dtype) => Number(dtype.match(/\d+/)?.[0] ?? 8);
export const isInteger = (dtype) => dtype.includes('int');
export const isComplex = (dtype) => dtype.startsWith('complex');
export const isReal = (dtype) => dtype.includes('float');
export const isRounded = (dtype) => isReal(dtype) || isComplex(dtype);

/** What holds of elements that come from any of several places. */
export function either(...all) {
  return {
    bound: Math.max(...all.map(({ bound }) => bound)),
    isAllFinite: all.every(({ isAllFinite }) => isAllFinite),
    hasNoNegativeZero: all.every(({ hasNoNegativeZero }) => hasNoNegativeZero),
  };
}

export function ofNumber(number) {
  const bound = Number.isInteger(number) ? Math.abs(number) : Infinity;
  return { bound, isAllFinite: Number.isFinite(number), hasNoNegativeZero: !Object.is(number, -0) };
}

/** What still holds once elements have been rounded or wrapped to `dtype`. */
export function storedAs(dtype, { bound, isAllFinite, hasNoNegativeZero }) {
  if (dtype === 'bool') return smallWholes;
  const least = Math.max(bound, smallWholes.bound);
  if (dtype.startsWith('uint')) return { ...smallWholes, bound: 2 ** bitsOf(dtype) };
  if (isInteger(dtype)) return { ...smallWholes, bound: Math.min(isAllFinite ? least : Infinity, 2 ** bitsOf(dtype)) };
  // A fraction may underflow to -0, and 16-bit floats round whole numbers from 256 on.
  return {
    bound: least > 256 ? least * 1.01 : least,
    isAllFinite: isAllFinite && least < 60_000,
    hasNoNegativeZero: hasNoNegativeZero && least < Infinity,
  };
}

/** Whether `count` elements add up with no rounding in float32, the narrowest accumulator. */
export const addsExactly = (bound, count) => bound * Math.max(count, 1) < 2 ** 24;

const signed = (facts, bound = facts.bound) => ({ ...facts, bound, hasNoNegativeZero: false });
const summed = (a, b) => ({ ...either(a, b), bound: a.bound + b.bound });
const multiplied = (a, b) => signed(either(a, b), 2 * Math.max(a.bound, 1) * Math.max(b.bound, 1));

const rules = {
  add: summed,
  sub: summed,
  rsub: summed,
  mul: multiplied,
  square: (a) => multiplied(a, a),
  neg: (a) => signed(a),
  conj: (a) => signed(a),
  minimum: either,
  maximum: either,
  clip: either,
  copy: either,
  astype: either,
  real: either,
  imag: either,
  floor: either,
  ceil: either,
  trunc: either,
  round: either,
};

/** What holds of the exact result of an elementwise method. */
export function ofOperation(name, operands) {
  return rules[name]?.(...operands) ?? unknown;
}

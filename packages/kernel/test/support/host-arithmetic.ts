// What each operator and conversion should give, by JavaScript's arithmetic. Integers are bigints here.

import { formats } from './exact.ts';

export const floatTypes = Object.keys(formats);
export const integerTypes = [8, 16, 32, 64].flatMap((bits) => [`int${bits}`, `uint${bits}`]);
export const allTypes = ['bool', ...integerTypes, ...floatTypes];

export const widthOf = (type) => (type === 'bool' ? 8 : Number(/\d+/.exec(type)[0]));
export const wrap = (type, whole) => (type.startsWith('u') ? BigInt.asUintN : BigInt.asIntN)(widthOf(type), whole);

/** An integer as `evaluate` takes and gives it. */
export const asItem = (type, value) => (typeof value === 'bigint' && widthOf(type) < 64 ? Number(value) : value);

const toEven = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));

/** The float nearest to a number or a bigint. */
export function rounded(type, value) {
  if (type === 'float64') return Number(value);
  // A last bit that stands for all the lower ones keeps a long integer from being rounded twice.
  const isLong = typeof value === 'bigint' && Math.abs(Number(value)) > 2 ** 53;
  const x = Number(isLong && value & 0x7ffn ? (value & ~0x7ffn) | 0x800n : value);
  if (x === 0 || !Number.isFinite(x)) return x;
  const { digits, least, limit } = formats[type];
  const ulp = 2 ** Math.max(least, Math.floor(Math.log2(Math.abs(x))) - digits + 1);
  const nearest = toEven(x / ulp) * ulp;
  return Math.abs(nearest) < 2 ** limit ? nearest : x * Infinity;
}

/** The edges of a type, and a few ordinary values. */
export function valuesOf(type) {
  if (type === 'bool') return [false, true];
  if (integerTypes.includes(type)) {
    const half = 1n << BigInt(widthOf(type) - 1);
    const justPastATie = half / 2n + half / 512n + 1n;
    return [0n, 1n, 2n, 7n, -1n, -7n, half, half - 1n, justPastATie, 0x9e3779b97f4a7c15n].map((x) => wrap(type, x));
  }
  const { digits, least, limit } = formats[type];
  const greatest = (2 - 2 ** (1 - digits)) * 2 ** (limit - 1);
  const nearTies = [8, 11, 24].map((bits) => 1 + 2 ** -bits + 2 ** (1 - digits));
  const values = [0, -0, 0.1, -0.5, 1, 2.5, -3.5, 100.75, 3e9, ...nearTies, 2 ** least, greatest, Infinity, -Infinity];
  return [...values, Number.NaN].map((x) => rounded(type, x));
}

/** A result of `undefined` is one that the language leaves open. */
export function converted(value, type) {
  if (type === 'bool') return Number(value) !== 0;
  if (floatTypes.includes(type)) return rounded(type, typeof value === 'boolean' ? Number(value) : value);
  if (typeof value !== 'number') return wrap(type, BigInt(value));
  const whole = Number.isFinite(value) ? BigInt(Math.trunc(value)) : undefined;
  return whole !== undefined && wrap(type, whole) === whole ? whole : undefined;
}

const comparisons = {
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ge: (a, b) => a >= b,
};
const arithmetic = { add: (a, b) => a + b, sub: (a, b) => a - b, mul: (a, b) => a * b, neg: (a) => -a };
const logic = { and: (a, b) => a & b, or: (a, b) => a | b, xor: (a, b) => a ^ b };

const mapResults = (operators, change) =>
  Object.fromEntries(Object.entries(operators).map(([name, fn]) => [name, (a, b) => change(fn(a, b))]));

function integerOperators(type) {
  const width = BigInt(widthOf(type));
  const count = (b) => (b < 0n || b > width ? width : b);
  const bitsOf = (a) => BigInt.asUintN(widthOf(type), a).toString(2);
  const wrapping = {
    ...arithmetic,
    ...logic,
    not: (a) => ~a,
    abs: (a) => (a < 0n ? -a : a),
    min: (a, b) => (a - b < 0n ? a : b),
    max: (a, b) => (a - b > 0n ? a : b),
    div: (a, b) => a / (b || 1n),
    rem: (a, b) => a % (b || 1n),
    shl: (a, b) => a << count(b),
    shr: (a, b) => a >> count(b),
    mulAdd: (a, b) => a * b + a,
    ...(width >= 32n && { mulHigh: (a, b) => (a * b) >> width }),
  };
  const counts = {
    popCount: (a) => bitsOf(a).replaceAll('0', '').length,
    leadingZeros: (a) => widthOf(type) - (a ? bitsOf(a).length : 0),
  };
  return { ...mapResults(wrapping, (x) => asItem(type, wrap(type, x))), ...(width >= 32n && counts) };
}

function floatOperators(type) {
  const ofNumbers = (fn) => (a, b) => (Number.isNaN(a) ? b : Number.isNaN(b) ? a : fn(a, b));
  const { abs, sqrt, floor, ceil, trunc } = Math;
  const exact = { ...arithmetic, div: (a, b) => a / b, min: ofNumbers(Math.min), max: ofNumbers(Math.max) };
  return mapResults({ ...exact, abs, sqrt, floor, ceil, trunc, round: toEven }, (x) => rounded(type, x));
}

/** The operators of a type, each as a function of two values. */
export function operatorsOf(type) {
  if (type === 'bool') return { ...comparisons, ...mapResults(logic, Boolean), not: (a) => !a };
  return { ...comparisons, ...(floatTypes.includes(type) ? floatOperators(type) : integerOperators(type)) };
}

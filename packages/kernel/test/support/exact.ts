// Math in fixed point, with enough bits for any float64, and about 150 that are right.

const point = 1400n;
const one = 1n << point;
const view = new DataView(new ArrayBuffer(8));

const abs = (x) => (x < 0n ? -x : x);
const mul = (a, b) => (a * b) >> point;
const div = (a, b) => (a << point) / b;

function bitLength(x) {
  const digits = x.toString(16);
  return BigInt(4 * digits.length + 28 - Math.clz32(Number.parseInt(digits[0], 16)));
}

function fixed(number) {
  view.setFloat64(0, Math.abs(number));
  const bits = view.getBigUint64(0);
  const [exponent, fraction] = [bits >> 52n, BigInt.asUintN(52, bits)];
  const magnitude = exponent ? (fraction + (1n << 52n)) << (point + exponent - 1075n) : fraction << (point - 1074n);
  return number < 0 ? -magnitude : magnitude;
}

/** The sum of `term(k) / divisor(k)`, where each term is the last one times `ratio / step(k)`. */
function series(first, ratio, { step = () => 1n, divisor = () => 1n, bits = 160n }) {
  const least = (abs(first) >> bits) + 2n;
  let sum = 0n;
  for (let k = 0n, term = first; abs(term) > least; term = mul(term, ratio) / step(++k)) sum += term / divisor(k);
  return sum;
}

const odd = (k) => 2n * k + 1n;
const atanhSeries = (x, bits) => series(x, mul(x, x), { divisor: odd, bits });
const atanSeries = (x, bits) => series(x, -mul(x, x), { divisor: odd, bits });
const ln2 = 2n * atanhSeries(one / 3n, point);
const halfPi = 8n * atanSeries(one / 5n, point) - 2n * atanSeries(one / 239n, point);

function root(whole) {
  if (whole === 0n) return 0n;
  for (let x = 1n << (bitLength(whole) / 2n + 1n); ; ) {
    const next = (x + whole / x) >> 1n;
    if (next >= x) return x;
    x = next;
  }
}

const sqrt = (x) => root(x << point);

function exp(x) {
  if (abs(x) > 800n * one) return x < 0n ? 0n : one << 1200n;
  const r = x % ln2;
  return (one + series(r, r, { step: (k) => k + 1n })) << (x / ln2);
}

function log(x) {
  const n = bitLength((x * 3n) >> 1n) - point - 1n;
  const m = x >> n;
  return n * ln2 + 2n * atanhSeries(div(m - one, m + one));
}

/** The sine of `x` plus some right angles. */
function sin(x, quarters = 0n) {
  const n = (x + (x < 0n ? -halfPi : halfPi) / 2n) / halfPi;
  const r = x - n * halfPi;
  const parity = (n + quarters + 1n) & 1n;
  const value = series(parity ? r : one, -mul(r, r), { step: (k) => 2n * k * (2n * k - 1n + 2n * parity) });
  return (n + quarters) & 2n ? -value : value;
}

function atan2(y, x) {
  if (y < 0n) return -atan2(-y, x);
  if (x < 0n) return 2n * halfPi - atan2(y, -x);
  if (y > x) return halfPi - atan2(x, y);
  return 2n * y > x ? halfPi / 2n + atanSeries(div(y - x, y + x)) : atanSeries(div(y, x));
}

const signed = (x, magnitude) => (x < 0n ? -magnitude : magnitude);
const [ln10, rootOfPi] = [log(10n * one), sqrt(2n * halfPi)];

function erf(x) {
  if (abs(x) > 7n * one) return signed(x, one);
  return div(2n * series(x, -mul(x, x), { step: (k) => k, divisor: odd }), rootOfPi);
}

const functions = {
  exp,
  exp2: (x) => exp(mul(x, ln2)),
  expm1: (x) => exp(x) - one,
  log,
  log2: (x) => div(log(x), ln2),
  log10: (x) => div(log(x), ln10),
  log1p: (x) => log(one + x),
  sin,
  cos: (x) => sin(x, 1n),
  tan: (x) => div(sin(x), sin(x, 1n)),
  asin: (x) => atan2(x, sqrt(one - mul(x, x))),
  acos: (x) => atan2(sqrt(one - mul(x, x)), x),
  atan: (x) => atan2(x, one),
  sinh: (x) => (exp(x) - exp(-x)) / 2n,
  cosh: (x) => (exp(x) + exp(-x)) / 2n,
  tanh: (x) => div(exp(x) - exp(-x), exp(x) + exp(-x)),
  asinh: (x) => signed(x, log(abs(x) + sqrt(mul(x, x) + one))),
  acosh: (x) => log(x + sqrt(mul(x, x) - one)),
  atanh: (x) => (log(one + x) - log(one - x)) / 2n,
  rsqrt: (x) => div(one, sqrt(x)),
  cbrt: (x) => signed(x, exp(log(abs(x)) / 3n)),
  erf,
  atan2,
  pow: (x, y) => signed((y / one) & 1n ? x : 1n, exp(mul(y, log(abs(x))))),
  hypot: (x, y) => root(x * x + y * y),
  fmod: (x, y) => x % y,
};

/** The bits of each float's significand, and the exponents of its least number and of its infinity. */
export const formats = {
  float16: { digits: 11, least: -24, limit: 16 },
  bfloat16: { digits: 8, least: -133, limit: 128 },
  float32: { digits: 24, least: -149, limit: 128 },
  float64: { digits: 53, least: -1074, limit: 1024 },
};

/** How many ulp `result` is from the function's true value, which must be a number. Infinity counts as the next float. */
export function ulpError(type, name, args, result) {
  if (Number.isNaN(result)) return Infinity;
  const { digits, least, limit } = formats[type];
  const infinity = one << BigInt(limit);
  const clamp = (x) => (abs(x) > infinity ? signed(x, infinity) : x);
  const truth = clamp(functions[name](...args.map(fixed)));
  const ulp = Math.max(Number(bitLength(abs(truth))) - digits, Number(point) + least);
  return Number((abs(clamp(fixed(result)) - truth) << 16n) >> BigInt(ulp)) / 2 ** 16;
}

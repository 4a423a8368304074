// Two ways to find the worst error of a math function.

import { DeviceBuffer } from '@cu/context';
import { constant, globalIndex, globalSize, kernel, range, select, variable } from '@cu/kernel';
import { evaluate } from './evaluate.ts';
import { formats, ulpError } from './exact.ts';

const { E, LN2, PI, SQRT1_2, SQRT2 } = Math;

/** Each function on the host, for its special values. Its `length` is how many arguments it takes. */
export const onHost = {
  ...Object.fromEntries(
    'exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh cbrt atan2 hypot'
      .split(' ')
      .map((name) => [name, Math[name]]),
  ),
  exp2: (x) => 2 ** x,
  rsqrt: (x) => 1 / Math.sqrt(x),
  // It differs from erf only where no value is special.
  erf: Math.tanh,
  pow: (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
  fmod: (x, y) => x % y,
};

/** Where methods change, results overflow, or digits cancel. The last is the float64 nearest to a multiple of π / 2. */
const hardPoints = [
  ...[0.5, 0.55, 0.6, SQRT1_2, 1, SQRT2, 2, E, 10, LN2 / 2, LN2, PI / 4, PI / 2, PI, 1.5 * PI, 100 * PI, 105615],
  ...[-149, -126, 128, 129, -1074, -1022, 1024, 1025].flatMap((n) => [n, n * LN2]),
  ...[-1074, -1022, -149, -126, -28, -13, 13, 28, 31, 127, 1023].map((n) => 2 ** n),
  6381956970095103 * 2 ** 797,
];

/** Arguments of every size, of ordinary size, and at or near the hard points. */
function* argumentsOf(type, name, seed) {
  const { digits, least, limit } = formats[type];
  let state = seed;
  const word = () => {
    state = (Math.imul(state, 747796405) + 2891336453) >>> 0;
    return (state ^ (state >>> 16)) >>> 6;
  };
  const unit = () => (word() + word() / 2 ** 26) / 2 ** 26;
  const power = (low, high) => (unit() < 0.5 ? -1 : 1) * 2 ** (low + unit() * (high - low));
  const hard = () => Math.sign(power(0, 0)) * hardPoints[word() % hardPoints.length] * (1 + power(-digits - 8, -2));
  const kinds = [() => power(least, limit), () => power(-4, 4), hard];
  const any = () => kinds[word() % kinds.length]();
  for (;;) {
    const x = any();
    if (onHost[name].length === 1) yield [x];
    else if (word() % 2) yield [x, any()];
    else yield [x, name === 'pow' ? (least + unit() * (limit - least)) / Math.log2(Math.abs(x)) : x * power(-4, 4)];
  }
}

/** The worst of `count` seeded cases of float32 or float64, against exact arithmetic on the host. */
export function worstOfSamples(type, name, count, seed = 1) {
  const rows = [];
  for (const row of argumentsOf(type, name, seed)) {
    const args = type === 'float32' ? row.map(Math.fround) : row;
    const isPole = name === 'atanh' || name === 'log1p' ? Math.abs(args[0]) === 1 : args.includes(0);
    if (isPole || !args.every(Number.isFinite) || Number.isNaN(onHost[name](...args))) continue;
    if (rows.push(args) === count) break;
  }
  const types = rows[0].map(() => type);
  const { results } = evaluate(types, rows, (x, y) => ({ results: x[name](y) }));
  return rows
    .map((args, i) => ({ ulp: ulpError(type, name, args, results[i]), args }))
    .reduce((a, b) => (b.ulp > a.ulp ? b : a));
}

/** A second argument, from the bits of the first: any at all, or one that keeps the result in range. */
function partnerOf(name, x, bits) {
  const mixed = bits.xor(bits.shr(15)).mul(0x2c1b3c6d);
  const spread = mixed.to('int32').to('float32');
  const size = x.to('float32');
  const near = name === 'pow' ? spread.mul(150 / 2 ** 31).div(size.abs().log2()) : spread.mul(2 ** -29).mul(size);
  return select(mixed.and(0x300).eq(0), mixed.bitsAs('float32'), near).to(x.type);
}

function ulpOnDevice(type, result, truth) {
  const { digits, least, limit } = formats[type];
  const clamp = (x) => x.min(2 ** limit).max(-(2 ** limit));
  const binade = clamp(truth)
    .bitsAs('uint64')
    .and(0x7ffn << 52n);
  const ulp = binade.bitsAs('float64').mul(2 ** (1 - digits));
  const error = clamp(result).sub(clamp(truth)).abs();
  const signsAgree = result.bitsAs('int64').xor(truth.bitsAs('int64')).ge(0);
  const isAlike = select(truth.isNaN(), result.isNaN(), signsAgree.and(result.isNaN().not()));
  return select(isAlike, error.div(ulp.max(2 ** least)).to('float32'), Infinity);
}

/** The worst of `count` bit patterns of a float of up to 32 bits, against float64 on the device. None comes twice. */
export function worstOfSweep(type, name, count) {
  const sweep = kernel('sweep', ['uint64*'], (worst) => {
    const own = variable('uint64', 0);
    range(globalIndex().to('uint64'), count, globalSize().to('uint64'), (i) => {
      // Any odd step reaches every pattern, and a step of 1 keeps the threads of a warp on one path.
      const bits = i.to('uint32').mul(count === 2 ** 32 ? 1 : 0x9e3779b1);
      const x = (type === 'float32' ? bits : bits.to('uint16')).bitsAs(type);
      const y = onHost[name].length === 2 ? partnerOf(name, x, bits) : constant(type, 0);
      const ulp = ulpOnDevice(type, x[name](y).to('float64'), x.to('float64')[name](y.to('float64')));
      own.set(own.max(ulp.bitsAs('uint32').to('uint64').shl(32).or(x.to('float32').bitsAs('uint32').to('uint64'))));
    });
    worst.atomicMax(0, own);
  });
  using worst = DeviceBuffer.zeros(1, 'uint64');
  sweep.launch({ threads: Math.min(count / 8, 2 ** 20) }, worst);
  const [x, ulp] = new Float32Array(worst.dataSync().buffer);
  return { ulp, x };
}

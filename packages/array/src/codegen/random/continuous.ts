// The distributions of floats. The 16-bit ones are drawn as float32, and rounded.

import { decodeHalf, encodeHalf, floatFormats, invalid } from '@cu/base';
import { type FloatType, select } from '@cu/kernel';
import { type AnyValue, instruction, scalarTypes } from '@cu/kernel/internal';
import { regroup, type Sampler } from './sampler.ts';
import { direction, exp, log, twiceAtanh } from './series.ts';

const single = { type: 'float32', width: 32, count: 4 } as const;
const double = { type: 'float64', width: 64, count: 2 } as const;

const precisionOf = (dtype: FloatType) => (dtype === 'float64' ? double : single);

/** A float of at least 0 and less than 1, from the upper bits of a word of its size. */
export function unitOf(word: AnyValue): AnyValue {
  const { type, width } = word.type === 'uint64' ? double : single;
  const digits = floatFormats[type].fractionBits + 1;
  return word
    .shr(width - digits)
    .to(type)
    .mul(2 ** -digits);
}

/** A float above 0 and at most 1. All the bits count, since the smallest numbers make the tails of a distribution. */
function positiveUnitOf(word: AnyValue): AnyValue {
  const { type, width } = word.type === 'uint64' ? double : single;
  return word.to(type).mulAdd(2 ** -width, 2 ** -(width + 1));
}

/** Each step rounds down, so no value reaches `high`. */
export function uniform(call: string, dtype: FloatType, low: unknown = 0, high: unknown = 1): Sampler {
  const { type, width, count } = precisionOf(dtype);
  const args = [parameter(call, 'low', dtype, low), parameter(call, 'high', dtype, high)] as const;
  if (!(args[0] < args[1] && Number.isFinite(rounded(type, args[1] - args[0])))) {
    throw invalid(call, `"low" below "high" as ${dtype}, by a finite amount`, { low, high });
  }
  const suffix = scalarTypes[type].arithmetic;
  return {
    key: 'uniform',
    count,
    paramType: type,
    args,
    sample(source, from, to) {
      const span = instruction(type, `sub.rm.${suffix}`, to, from);
      const values = regroup(source(0), width).map((word) =>
        instruction(type, `fma.rm.${suffix}`, unitOf(word), span, from),
      );
      return values.map((value) => roundDown(value, dtype));
    },
  };
}

/** By Box and Muller's method, which makes two values of two words. */
export function normal(call: string, dtype: FloatType, mean: unknown = 0, std: unknown = 1): Sampler {
  const { type, width, count } = precisionOf(dtype);
  const args = [parameter(call, 'mean', type, mean), parameter(call, 'std', type, std)] as const;
  if (args[1] < 0) throw invalid(call, 'a "std" that is not negative', std);
  return {
    key: 'normal',
    count,
    paramType: type,
    args,
    sample(source, centre, scale) {
      const words = regroup(source(0), width);
      const values: AnyValue[] = [];
      while (words.length > 0) {
        const [far, round] = words.splice(0, 2) as [AnyValue, AnyValue];
        const radius: AnyValue = log(positiveUnitOf(far)).mul(-2).sqrt();
        values.push(...direction(type, round).map((part) => part.mul(radius).mulAdd(scale, centre)));
      }
      return values;
    },
  };
}

/** `e` to the power of what `normal` gives. */
export function logNormal(call: string, dtype: FloatType, mean: unknown, std: unknown): Sampler {
  const exponents = normal(call, dtype, mean, std);
  return { ...exponents, key: 'logNormal', sample: (...args) => exponents.sample(...args).map(exp) };
}

/** `-log(-log(1 - u))`. The upper tail, which decides how often an unlikely choice wins, comes of the smallest `u`. */
export function gumbel(dtype: FloatType): Sampler {
  const { type, width, count } = precisionOf(dtype);
  const ofWord = (word: AnyValue): AnyValue => {
    const unit = positiveUnitOf(word);
    const ofSmall = twiceAtanh(unit.div(unit.neg().add(2)));
    return log(select(unit.lt(0.25), ofSmall, log(positiveUnitOf(word.not())).neg())).neg();
  };
  return { key: 'gumbel', count, paramType: type, args: [], sample: (source) => regroup(source(0), width).map(ofWord) };
}

/** A float32 as a 16-bit float that is no greater. Other dtypes are left as they are. */
export function roundDown(value: AnyValue, dtype: FloatType): AnyValue {
  if (dtype === 'float16') return instruction(dtype, 'cvt.rm.f16.f32', value);
  if (dtype !== 'bfloat16') return value;
  const bits = value.bitsAs('uint32');
  return select(value.lt(0), bits.add(0xffff), bits).shr(16).to('uint16').bitsAs(dtype);
}

function parameter(call: string, name: string, type: FloatType, value: unknown): number {
  const number = typeof value === 'number' ? rounded(type, value) : Number.NaN;
  if (Number.isFinite(number)) return number;
  throw invalid(call, `a number that is finite as ${type} for "${name}"`, value);
}

function rounded(type: FloatType, value: number): number {
  if (type === 'float64') return value;
  if (type === 'float32') return Math.fround(value);
  const bits = encodeHalf(type, value);
  return bits === undefined ? Number.POSITIVE_INFINITY : decodeHalf(type, bits);
}

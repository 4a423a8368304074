// The distributions of integers.

import { invalid, rangeOf } from '@cu/base';
import {
  breakLoop,
  constant,
  type IntegerType,
  loopWhile,
  select,
  type Value,
  type Variable,
  variable,
  when,
} from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { unitOf } from './continuous.ts';
import { regroup, type Sampler, type Source } from './sampler.ts';
import { exp, log, logOfRatio, polynomial } from './series.ts';

type Real = Value<'float64'>;

/** From here on a search takes longer than rejection, and the counts that Stirling's series is poor for are rare. */
const largeLambda = 20;
/** Counts are computed in float64, which must hold each. */
const maxLambda = 1e15;

const stirling = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680];

/** Counts of events that come `lambda` times on average. */
export function poisson(call: string, dtype: IntegerType, lambda: unknown = 1): Sampler {
  if (typeof lambda !== 'number' || !(lambda >= 0 && lambda <= maxLambda)) {
    throw invalid(call, `a number from 0 to ${maxLambda.toExponential()} for "lambda"`, lambda);
  }
  // A count is past this less than once in 10^21.
  if (lambda + 10 * Math.sqrt(lambda) + 20 >= rangeOf(dtype)[1]) {
    throw invalid(call, `a "lambda" whose counts ${dtype} can hold`, lambda, 'Ask for a wider dtype.');
  }
  const common = { paramType: 'float64', args: [lambda] } as const;
  return lambda < largeLambda
    ? { ...common, key: 'poissonSearch', count: 2, sample: bySearch }
    : { ...common, key: 'poissonRejection', count: 1, sample: byRejection };
}

/** Takes the chance of each count from a uniform number, until none is left. */
function bySearch(source: Source, lambda: Real): Real[] {
  const chanceOfNone = exp(lambda.neg());
  return regroup(source(0), 64).map((word) => {
    const count = variable('float64', 0);
    const chance = variable('float64', chanceOfNone);
    const left = variable('float64', unitOf(word));
    loopWhile(
      // Rounding can leave a little that the chances never add up to.
      () => left.ge(chance).and(chance.gt(2 ** -60)),
      () => {
        left.set(left.sub(chance));
        count.set(count.add(1));
        chance.set(chance.mul(lambda).div(count));
      },
    );
    return count;
  });
}

/** PTRS, from Hörmann, "The transformed rejection method for generating Poisson random variables" (1993). */
function byRejection(source: Source, lambda: Real): Real[] {
  const over = (a: number, b: Real): Real => constant('float64', a).div(b);
  const b = lambda.sqrt().mulAdd(2.53, 0.931);
  const a = b.mulAdd(0.02483, -0.059);
  const hatScale = over(1.1328, b.sub(3.4)).add(1.1239);
  const squeeze = over(-3.6224, b.sub(2)).add(0.9277);
  const count = variable('float64', 0);
  const attempt = variable('uint32', 0);
  loopWhile(
    () => true,
    () => {
      const [first, second] = regroup(source(attempt), 64).map(unitOf) as [Real, Real];
      const [u, v] = [first.sub(0.5), second.neg().add(1)];
      const margin = u.abs().neg().add(0.5);
      // The fraction of a large lambda is added by itself, or the sum would round before it is floored.
      const shift = a.mul(2).div(margin).add(b).mulAdd(u, lambda.sub(lambda.floor()).add(0.43));
      count.set(shift.floor().add(lambda.floor()));
      when(margin.ge(0.07).and(v.le(squeeze)), breakLoop);
      when(count.ge(0).and(margin.ge(0.013).or(v.le(margin))), () => {
        const height = v.mul(hatScale).div(a.div(margin.mul(margin)).add(b));
        when(log(height).le(logChance(count, lambda)), breakLoop);
      });
      attempt.set(attempt.add(1));
    },
  );
  return [count];
}

/** `log(lambda ** k * exp(-lambda) / k!)`, by Stirling's series, arranged so that large terms do not cancel. */
function logChance(k: Real, lambda: Real): Real {
  const ratio = lambda.div(k);
  const logRatio: Real = select(ratio.sub(1).abs().lt(0.25), logOfRatio(lambda, k), log(ratio));
  const inverse = constant('float64', 1).div(k);
  const correction = polynomial(inverse.mul(inverse), stirling.length, (n) => stirling[n] as number).mul(inverse);
  const spread = log(k.mul(2 * Math.PI)).mulAdd(0.5, correction);
  return select(k.eq(0), lambda.neg(), k.mulAdd(logRatio, k.sub(lambda)).sub(spread));
}

/**
 * By Lemire's method: the upper half of a word times the count of values. The few words that would favour some values
 * are known by the lower half, and drawn again. The range decides the size of the words, so the dtype changes no value.
 */
export function integers(call: string, dtype: IntegerType | 'bool', low: unknown = 0, high?: unknown): Sampler {
  const [least, limit] = (dtype === 'bool' ? [0, 2] : rangeOf(dtype)).map(BigInt) as [bigint, bigint];
  const [from, to] = [whole(call, 'low', low), high === undefined ? limit : whole(call, 'high', high)];
  if (!(least <= from && from < to && to <= limit)) {
    throw invalid(call, `${least} <= low < high <= ${limit} for ${dtype}`, { low, high });
  }
  const width = to - from > 1n << 32n ? 64 : 32;
  const type = `uint${width}` as const;
  return {
    key: `integers${width}`,
    count: width === 32 ? 4 : 2,
    paramType: 'uint64',
    args: [BigInt.asUintN(64, from), BigInt.asUintN(width, to - from), (1n << BigInt(width)) % (to - from)],
    sample(source, first, ...params) {
      const [span, excess] = params.map((param) => param.to(type)) as [AnyValue, AnyValue];
      const isRejected = (word: AnyValue) => word.mul(span).lt(excess);
      const attempt = variable('uint32', 0);
      const words = regroup(source(0), width).map((word): Variable => variable(type, word));
      loopWhile(
        () => words.map(isRejected).reduce((a, b) => a.or(b)),
        () => {
          attempt.set(attempt.add(1));
          const others = regroup(source(attempt), width);
          for (const [k, word] of words.entries()) word.set(select(isRejected(word), others[k] as AnyValue, word));
        },
      );
      // A span of every word has wrapped to 0.
      return words.map((word: AnyValue) => select(span.eq(0), word, word.mulHigh(span)).to('uint64').add(first));
    },
  };
}

function whole(call: string, name: string, value: unknown): bigint {
  if (typeof value === 'bigint' || Number.isInteger(value)) return BigInt(value as number | bigint);
  throw invalid(call, `a whole number or a bigint for "${name}"`, value);
}

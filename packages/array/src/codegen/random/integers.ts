import { invalid, rangeOf } from '@cu/base';
import { type IntegerType, loopWhile, select, type Variable, variable } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { regroup, type Sampler } from './sampler.ts';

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

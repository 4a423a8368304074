// The accumulators of NumPy's reductions.

import { type DType, dtypes, rangeOf } from '@cu/base';
import { constant, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { type IndexDType, partType } from '../../core/dtype.ts';
import {
  addElements,
  compareElements,
  equalElements,
  isNaNElement,
  maxElements,
  minElements,
  mulElements,
  subElements,
} from '../arithmetic.ts';
import { constantElement, type Element, mapParts, partsOf, selectElement } from '../element.ts';
import type { Fold } from '../reducer.ts';

/** Which end of the order is wanted. */
export type End = 'min' | 'max';

const operators = {
  add: { identity: (dtype: DType) => constantElement(dtype, 0), combine: addElements },
  mul: { identity: (dtype: DType) => constantElement(dtype, 1), combine: mulElements },
  min: { identity: (dtype: DType) => extremeIdentity('min', dtype), combine: minElements },
  max: { identity: (dtype: DType) => extremeIdentity('max', dtype), combine: maxElements },
};

/** One field, under an operator. */
export function foldBy(name: keyof typeof operators, dtype: DType): Fold {
  const { identity, combine } = operators[name];
  return {
    key: `${name} ${dtype}`,
    fields: [dtype],
    isSimple: dtypes[dtype].kind !== 'complex',
    identity: () => [identity(dtype)],
    combine: ([a], [b]) => [combine(a as Element, b as Element)],
  };
}

/** A value and its index. A NaN beats every number, and of two that tie, the first wins. */
export function positionFold(end: End, dtype: DType, indexType: IndexDType): Fold {
  return {
    key: `arg${end} ${dtype} ${indexType}`,
    fields: [dtype, indexType],
    identity: () => [extremeIdentity(end, dtype), extremeIdentity('min', indexType)],
    combine(one, other) {
      const [a, i] = one as [Element, AnyValue];
      const [b, j] = other as [Element, AnyValue];
      const [isEarlier, isNotANumber] = [j.lt(i), isNaNElement(b)];
      const byValue = compareElements(end === 'min' ? 'lt' : 'gt', b, a).or(equalElements(a, b).and(isEarlier));
      const wins = byValue.or(isNotANumber.and(isEarlier.or(isNaNElement(a).not())));
      return [selectElement(wins, b, a), selectElement(wins, j, i)];
    },
  };
}

/** A count, a mean, and the sum of squared distances from that mean, combined as by Chan, Golub and LeVeque. */
export function momentsFold(dtype: DType): Fold {
  const real = partType(dtype);
  return {
    key: `moments ${dtype}`,
    fields: [real, dtype, real],
    identity: () => [constant(real, 0), constantElement(dtype, 0), constant(real, 0)],
    combine(one, other, size) {
      const [m, a, squaresOfA] = one as [AnyValue, Element, AnyValue];
      const [n, b, squaresOfB] = other as [AnyValue, Element, AnyValue];
      const count = m.add(n);
      const share = size ? constant(real, 0.5) : n.div(count.max(1));
      const weight = m.mul(share);
      const gap = subElements(b, a);
      const mean = mapParts(gap, (part, index) => part.mulAdd(share, partsOf(a)[index] as AnyValue));
      // The weight comes first, so that against an empty accumulator a huge gap counts for 0 and not for NaN.
      const squares = partsOf(gap).reduce(
        (sum, part) => part.mul(weight).mulAdd(part, sum),
        squaresOfA.add(squaresOfB),
      );
      return [count, mean, squares];
    },
  };
}

/** The identity of `min` or `max`: the greatest or the least element of the dtype. */
function extremeIdentity(end: End, dtype: DType): Element {
  const { kind } = dtypes[dtype];
  if (kind === 'bool') return constant('bool', end === 'min');
  if (kind === 'int' || kind === 'uint') {
    const [least, past] = rangeOf(dtype);
    return constantElement(dtype, end === 'min' ? BigInt(past) - 1n : BigInt(least));
  }
  const infinity = end === 'min' ? Number.POSITIVE_INFINITY : Number.NEGATIVE_INFINITY;
  return mapParts(constantElement(dtype, 0), ({ type }: Value) => constant(type, infinity));
}

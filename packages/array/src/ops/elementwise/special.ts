// The operations whose operands are not simply converted to one dtype.

import { type CudaError, type DType, dtypes, invalid, rangeOf } from '@cu/base';
import { select } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { compareElements, equalElements } from '../../codegen/arithmetic.ts';
import { pow } from '../../codegen/complex.ts';
import { type Element, selectElement } from '../../codegen/element.ts';
import { type Adapter, type Argument, cast, type Operation, step, type Term } from '../../codegen/expression.ts';
import { fixedPowers, integerPow } from '../../codegen/real.ts';
import { type Item, partType } from '../../core/dtype.ts';
import { promote } from '../../core/promotion.ts';
import { isIntegral, rules } from './rules.ts';
import { computed, fromSpec, wrongDTypes } from './spec.ts';
import { binarySpecs } from './table.ts';

/** -1 for a whole number below all of an integer dtype, 1 for one above, and else 0. */
function sideOf(item: Item, dtype: DType): number {
  const [least, end] = rangeOf(dtype);
  return (item as number) < least ? -1 : Number((item as number) >= end);
}

/** Moves a whole number that is below (-1) or above (1) an integer dtype's range to the nearest value in it. */
function clamping(dtype: DType, ...sides: number[]): Adapter {
  const [least, end] = rangeOf(dtype);
  const adapt = (item: Item): Item => {
    const side = sideOf(item, dtype);
    if (!sides.includes(side)) return item;
    return side < 0 ? least : BigInt(end) - 1n;
  };
  return { key: `clamp ${sides}`, adapt };
}

/** A comparison, which for integers is exact even where no dtype holds both sides. */
export function comparison(name: 'eq' | 'ne' | 'lt' | 'le' | 'gt' | 'ge'): Operation {
  const compare = (a: Element, b: Element): AnyValue => {
    if (name === 'eq') return equalElements(a, b);
    return name === 'ne' ? equalElements(a, b).not() : compareElements(name, a, b);
  };
  const ordinary = fromSpec(name, { rule: 'common', results: ['bool'], any: compare, takesHalves: true });
  const build = (a: Argument, b: Argument): Term[] => {
    if (isIntegral(a.type) && b.type === 'int') {
      const dtype = a.type;
      if (dtypes[dtype].bytes < 4)
        return computed(name, ['bool'], [cast(a, 'int32'), cast(b, 'int32', clamping('int32', -1, 1))], compare);
      const side = cast(b, 'int32', { key: `side ${dtype}`, adapt: (item) => sideOf(item, dtype) });
      const args = [cast(a, dtype), cast(b, dtype, clamping(dtype, -1, 1)), side];
      return computed(name, ['bool'], args, (x: AnyValue, y: AnyValue, side: AnyValue) =>
        select(side.eq(0), x[name](y), side.neg()[name](0)),
      );
    }
    if (!isIntegral(a.type) || !isIntegral(b.type) || isIntegral(promote(a.type, b.type))) return ordinary.build(a, b);
    // One is a uint64 and the other is signed. If that is negative it is the lesser, and if not it is a uint64 too.
    return computed(`mixed ${name}`, ['bool'], [a, b] as Term[], (x: AnyValue, y: AnyValue) => {
      const [isLeftNegative, isRightNegative] = [x.lt(0), y.lt(0)];
      const asUnsigned = x.to('uint64')[name](y.to('uint64'));
      return select(isLeftNegative.or(isRightNegative), isRightNegative[name](isLeftNegative), asUnsigned);
    });
  };
  return { name: `array.${name}`, build };
}

/** The same with its two operands exchanged. */
export function reflected({ name, build }: Operation): Operation {
  return { name, build: (a, b) => build(b, a) };
}

/** The error for an integer to a negative power. */
export function negativePower(call: string, exponent: Item, ...more: string[]): CudaError {
  const remedy = "Convert them first, as with astype('float64').";
  return invalid(call, 'an exponent of 0 or more for integers', exponent, ...more, remedy);
}

/** A power, which refuses a negative host item as the exponent of an integer, as NumPy does. */
export function power(name: string): Operation {
  const { build } = fromSpec(name, { rule: 'numeric', integer: integerPow, float: (a, b) => a.pow(b), complex: pow });
  const adapt = (item: Item): Item => {
    if (!((item as number) < 0)) return item;
    throw negativePower(name, item);
  };
  return {
    name,
    build(base, exponent) {
      const dtype = rules.numeric(base.type, exponent.type);
      return isIntegral(dtype) ? build(base, cast(exponent, dtype, { key: 'natural', adapt })) : build(base, exponent);
    },
  };
}

/**
 * For each exponent of `fixedPowers`, the `power` for a host item with that value. For real floats its kernel has the
 * exponent built in, and so no general `pow`.
 */
export function powersByExponent(name: string): [exponent: number, Operation][] {
  const general = power(name);
  return Array.from(fixedPowers, ([value, code]) => {
    const build = (base: Argument, exponent: Argument): Term[] => {
      const dtype = rules.numeric(base.type, exponent.type);
      if (dtypes[dtype].kind !== 'float') return general.build(base, exponent);
      return computed(`pow ${value}`, [dtype], [cast(base, dtype)], code);
    };
    return [value, { name, build }];
  });
}

/** `clip`, with the bounds that are named. A bound that an integer dtype cannot reach has no effect. */
export function clipping(...bounds: ('maximum' | 'minimum')[]): Operation {
  const name = 'array.clip';
  const build = (x: Argument, ...limits: Argument[]): Term[] => {
    const dtype = promote(x.type, ...limits.map(({ type }) => type));
    const clip = (term: Term, bound: 'maximum' | 'minimum', index: number): Term => {
      const adapter = isIntegral(dtype) ? clamping(dtype, bound === 'maximum' ? -1 : 1) : undefined;
      const limit = cast(limits[index] as Argument, dtype, adapter);
      return fromSpec(bound, binarySpecs[bound]).build(term, limit)[0] as Term;
    };
    return [bounds.reduce(clip, cast(x, dtype))];
  };
  return { name, build };
}

/** A float times a power of two. */
export const ldexp: Operation = {
  name: 'array.ldexp',
  build(x, exponent) {
    const dtype = rules.inexact(x.type);
    if (dtypes[dtype].kind === 'complex' || promote(exponent.type, 'int64') !== 'int64') {
      throw wrongDTypes('array.ldexp', [x, exponent], 'It takes a real number, and an integer that int64 holds.');
    }
    const limit = 2 ** 31 - 1;
    const args = [cast(x, dtype), cast(exponent, exponent.kind === 'item' ? 'int32' : 'int64')];
    return computed('ldexp', [dtype], args, (a: AnyValue, n: AnyValue) =>
      a.ldexp(n.max(-limit).min(limit).to('int32')),
    );
  },
};

function chosen(condition: Argument, a: Term, b: Term): Term[] {
  return step('where', [a.type], [cast(condition, 'bool'), a, b], (test, x, y) => [
    selectElement(test as AnyValue, x, y),
  ]);
}

/** One of two operands, by a third. */
export const where: Operation = {
  name: 'cu.where',
  build(condition, a, b) {
    const dtype = promote(a.type, b.type);
    return chosen(condition, cast(a, dtype), cast(b, dtype));
  },
};

/** A complex number of two real ones. */
export const complex: Operation = {
  name: 'cu.complex',
  build(re, im) {
    const common = promote(re.type, im.type);
    if (dtypes[common].kind === 'complex') throw wrongDTypes('cu.complex', [re, im], 'Both parts must be real.');
    const dtype = promote(common, 'complex64');
    const parts = [re, im].map((part) => cast(part, partType(dtype)));
    return step('complex', [dtype], parts, (x, y) => [{ re: x as AnyValue, im: y as AnyValue }]);
  },
};

/** The value that `assign` gives an element, from the old one, the new one and the mask. */
export const assignWhere: Operation = {
  name: 'array.assign',
  isAssignment: true,
  build: (old, value, mask) => chosen(mask, cast(value, old.type as DType), old as Term),
};

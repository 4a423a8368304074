// Comparisons within a tolerance.

import { checkFlag, checkOptions, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { AnyValue } from '@cu/kernel/internal';
import { equalElements, isNaNElement, magnitude, subElements } from '../../codegen/arithmetic.ts';
import { type Element, partsOf } from '../../codegen/element.ts';
import { cast, type Operation } from '../../codegen/expression.ts';
import { partType } from '../../core/dtype.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { isWeak, meanType, promote, workingType } from '../../core/promotion.ts';
import type { Operand } from '../elementwise/operand.ts';
import { operator } from '../elementwise/operate.ts';
import { computed } from '../elementwise/spec.ts';
import { compose } from './compose.ts';

/** How close is close: within `atol + rtol * abs(other)`. */
export interface CloseOptions extends StreamOptions {
  /** By default 1e-5. */
  readonly rtol?: number;
  /** By default 1e-8. */
  readonly atol?: number;
  /** Whether two NaNs are close. By default they are not. */
  readonly equalNaN?: boolean;
}

/** The methods that compare within a tolerance. Operands broadcast. */
export interface Closeness {
  /** Whether each element is within a tolerance of `other`. An infinity is close only to itself. */
  isClose(other: Operand, options?: CloseOptions): NDArray<'bool'>;
  /** Whether all are, as an array of no axes. Read it with `await result.item()`: the array itself is always truthy. */
  allClose(other: Operand, options?: CloseOptions): NDArray<'bool'>;
}

const keys = ['rtol', 'atol', 'equalNaN'];
function areClose(a: Element, b: Element, rtol: AnyValue, atol: AnyValue, equalNaN: AnyValue): AnyValue {
  const isNear = magnitude(subElements(a, b)).le(atol.add(rtol.mul(magnitude(b))));
  return partsOf(b)
    .reduce<AnyValue>((all, part) => all.and(part.isFinite()), isNear)
    .or(equalElements(a, b))
    .or(equalNaN.and(isNaNElement(a)).and(isNaNElement(b)));
}

function comparer(call: string): (x: NDArray, other: unknown, options: CloseOptions | undefined) => NDArray {
  const build: Operation['build'] = (a, b, rtol, atol, equalNaN) => {
    const dtype = promote(a.type, isWeak(b.type) || b.kind === 'item' ? b.type : meanType(b.type), 'float');
    const real = partType(workingType(dtype));
    const args = [cast(a, dtype), cast(b, dtype), cast(rtol, real), cast(atol, real), cast(equalNaN, 'bool')];
    return computed('close', ['bool'], args, areClose);
  };
  const apply = operator({ name: call, build });
  return (x, other, { rtol = 1e-5, atol = 1e-8, equalNaN = false, stream } = {}) => {
    if (typeof rtol !== 'number' || !(rtol >= 0)) throw invalid(call, 'a number, 0 or more, for "rtol"', rtol);
    if (typeof atol !== 'number' || !(atol >= 0)) throw invalid(call, 'a number, 0 or more, for "atol"', atol);
    checkFlag(call, 'equalNaN', equalNaN);
    return apply([x, other, rtol, atol, equalNaN], stream === undefined ? undefined : { stream }) as NDArray;
  };
}

const [compareEach, compareForAll] = [comparer('array.isClose'), comparer('array.allClose')];

/** The implementation of `Closeness`. */
export const closeness = {
  isClose(this: NDArray, other: unknown, options?: CloseOptions): NDArray {
    checkOptions('array.isClose', options, [...keys, 'stream']);
    return compareEach(this, other, options);
  },

  allClose(this: NDArray, other: unknown, options?: CloseOptions): NDArray {
    return compose('array.allClose', [this, other], options, keys, () => compareForAll(this, other, options).all());
  },
};

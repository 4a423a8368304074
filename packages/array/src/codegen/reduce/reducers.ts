// NumPy's reductions, each for the dtypes that it is given.

import { type DType, dtypes } from '@cu/base';
import { constant } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import type { IndexDType } from '../../core/dtype.ts';
import { isWhole, meanType, promote, spreadType, workingType } from '../../core/promotion.ts';
import { magnitude, mulElements, subElements } from '../arithmetic.ts';
import { constantElement, convertElement, type Element, isComplexValue, mapParts, partsOf } from '../element.ts';
import type { Reducer, Stage } from '../reducer.ts';
import { type End, foldBy, momentsFold, positionFold } from './folds.ts';

type Parameter = Parameters<Stage['evaluate']>[1];

/** An operator over elements that have been converted to `output`. */
export function plain(operator: Parameters<typeof foldBy>[0], input: DType, output: DType): Reducer {
  const working = workingType(output);
  const isRoundedFirst = output !== input && output !== working;
  const start = isRoundedFirst ? stage(`as ${output}`, (x) => convertElement(x, output)) : undefined;
  return { inputs: [input], start, fold: foldBy(operator, working), outputs: [output] };
}

/** Its parameter is the count. */
export function mean(input: DType, output: DType): Reducer {
  const finish = stage('mean', (sum, count) => {
    const total = isWhole(output) ? convertElement(sum, 'float64') : sum;
    // NumPy divides by count + 0i, which makes one part NaN if the other is not finite.
    const dividend = isComplexValue(total) ? mulElements(total, constantElement(output, 1)) : total;
    return mapParts(dividend, (part) => part.div(count.to(part.type)));
  });
  return { ...plain('add', input, output), finish };
}

/** The variance, or its root. Its parameter is the divisor. */
export function spread(isRooted: boolean, input: DType, output: DType): Reducer {
  const real = workingType(output);
  const working = dtypes[input].kind === 'complex' ? promote(real, 'complex64') : real;
  const start: Stage = {
    key: 'moments',
    evaluate([element]) {
      const x = convertElement(element as Element, working);
      // 0, or NaN for an element that is not finite.
      return [constant('uint32', 1), x, partsOf(subElements(x, x)).reduce((a, b) => a.add(b))];
    },
  };
  const finish: Stage = {
    key: isRooted ? 'std' : 'var',
    evaluate(fields, divisor) {
      const squares = fields[2] as AnyValue;
      const variance: AnyValue = squares.div(divisor.to(squares.type));
      return [isRooted ? variance.sqrt() : variance];
    },
  };
  return { inputs: [input], start, fold: momentsFold(working), finish, outputs: [output] };
}

/** Where the least or the greatest is. */
export function position(end: End, input: DType, output: IndexDType): Reducer {
  return {
    inputs: [input],
    start: { key: 'indexed', usesIndex: true, evaluate: ([x], _, index) => [x as Element, index as AnyValue] },
    fold: positionFold(end, workingType(input), output),
    finish: { key: 'index', evaluate: (fields) => fields.slice(1) },
    outputs: [output],
  };
}

/** The sum of products. */
export function dot(left: DType, right: DType, output = promote(left, right)): Reducer {
  const working = workingType(output);
  const start: Stage = {
    key: 'product',
    evaluate: (factors) => [factors.map((factor) => convertElement(factor, working)).reduce(mulElements)],
  };
  return { inputs: [left, right], start, fold: foldBy('add', working), outputs: [output] };
}

interface Norm {
  readonly operator: 'add' | End;
  term(x: Element, order: Parameter): AnyValue;
  root?(total: AnyValue, order: Parameter): AnyValue;
}

const norms = {
  0: { operator: 'add', term: (x) => convertElement(x, 'bool') as AnyValue },
  1: { operator: 'add', term: magnitude },
  2: {
    operator: 'add',
    term: (x) => (isComplexValue(x) ? x.re.mul(x.re).add(x.im.mul(x.im)) : x.mul(x)),
    root: (total) => total.sqrt(),
  },
  Infinity: { operator: 'max', term: magnitude },
  '-Infinity': { operator: 'min', term: magnitude },
  other: {
    operator: 'add',
    term: (x, order) => {
      const size = magnitude(x);
      return size.pow(order.to(size.type));
    },
    root: (total, order) => total.pow(constant('float64', 1).div(order).to(total.type)),
  },
} satisfies Record<string, Norm>;

/** The orders that have code of their own, and `other`. */
export type NormKind = keyof typeof norms;

/** Which code a vector norm has. */
export function normKind(order: number): NormKind {
  return (Object.hasOwn(norms, order) ? order : 'other') as NormKind;
}

/** A vector norm. Its parameter is the order. */
export function norm(kind: NormKind, input: DType): Reducer {
  const { operator, term, root }: Norm = norms[kind];
  const output = spreadType(input);
  const working = workingType(output);
  const key = `norm ${kind}`;
  const fold = foldBy(operator, working);
  return {
    inputs: [input],
    start: stage(key, (x, order) => term(convertElement(x, workingType(meanType(input))), order)),
    // The greatest of no magnitudes is 0.
    fold: operator === 'max' ? { ...fold, key: `${key} ${working}`, identity: foldBy('add', working).identity } : fold,
    finish: root && stage(key, (total, order) => root(total as AnyValue, order)),
    outputs: [output],
  };
}

function stage(key: string, evaluate: (x: Element, parameter: Parameter) => Element): Stage {
  return { key, evaluate: ([x], parameter) => [evaluate(x as Element, parameter)] };
}

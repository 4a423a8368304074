// Householder reflections, in LAPACK's form. Reflection k is `I - tau v vᴴ`, where v is 1 in row k, and below that is kept
// in column k of the factored matrix.

import {
  conjugateElement,
  constantElement,
  type Element,
  isComplexValue,
  mapParts,
  mulElements,
  partsOf,
  subElements,
} from '@cu/array/internal';
import type { AnyValue } from '@cu/kernel/internal';
import { unitOf } from '../../engine/precision.ts';
import {
  either,
  type Index,
  isEqual,
  type Matrix,
  minus,
  plus,
  type Routine,
  type Span,
  type Team,
} from '../teams/team.ts';
import {
  conjugateProduct,
  dividerBy,
  like,
  minusProduct,
  oneNorm,
  realOf,
  reciprocal,
  scaled,
  squared,
  sums,
} from './numbers.ts';

/** Applies reflection `k` of `vectors` to some columns of `c`. */
function reflect(team: Team, vectors: Matrix, k: Index, tau: Element, c: Matrix, columns: Span): void {
  const rows: Span = [k, c.rows];
  const v = (i: Index): Element => either(isEqual(i, k), like(tau, 1), vectors.at(i, k));
  team.spread(columns, (j, lanes) => {
    const dot = lanes.fold(rows, partsOf(like(tau, 0)), (i) => partsOf(conjugateProduct(v(i), c.at(i, j))), sums);
    const weight = mulElements(
      tau,
      mapParts(tau, (_, part) => dot[part] as AnyValue),
    );
    lanes.each(rows, (i) => c.set(i, j, minusProduct(c.at(i, j), v(i), weight)));
  });
}

/** Takes a matrix with no more columns than rows, and `taus`. It leaves R in the upper triangle. */
export const householderRoutine: Routine = {
  name: 'householder',
  trace(team, a, taus) {
    const zero = constantElement(a.dtype, 0);
    team.steps([0, a.columns], (k) => {
      const next = plus(k, 1);
      const [peak] = team.fold(
        [k, a.rows],
        [realOf(zero)],
        (i) => [oneNorm(a.at(i, k))],
        ([x], [y]) => [(x as AnyValue).max(y as AnyValue)],
      );
      const unit = unitOf(peak as AnyValue);
      const scale = reciprocal(unit);
      const [tail] = team.fold([next, a.rows], [realOf(zero)], (i) => [squared(scaled(a.at(i, k), scale))], sums) as [
        AnyValue,
      ];
      const corner = a.at(k, k);
      const alpha = scaled(corner, scale);
      const isDone = isComplexValue(alpha) ? tail.eq(0).and(alpha.im.eq(0)) : tail.eq(0);
      const beta = squared(alpha).add(tail).sqrt().copySign(realOf(alpha)).neg();
      const gap = subElements(alpha, like(alpha, beta));
      const tau = either(
        isDone,
        zero,
        mapParts(gap, (part) => part.div(beta).neg()),
      );
      const factor = either(isDone, zero, dividerBy(gap)(like(alpha, 1)));
      const diagonal = either(isDone, corner, like(alpha, beta.mul(unit)));
      team.once(() => taus.set(k, 0, tau));
      team.cells([k, a.rows], [k, next], (i) =>
        a.set(i, k, either(isEqual(i, k), diagonal, mulElements(scaled(a.at(i, k), scale), factor))),
      );
      reflect(team, a, k, conjugateElement(tau), a, [next, a.columns]);
    });
  },
};

/** Takes what `householderRoutine` left, and a matrix that it multiplies by Q, or by Qᴴ. */
export function reflectionRoutine(isAdjoint: boolean): Routine {
  return {
    name: isAdjoint ? 'reflect_adjoint' : 'reflect',
    trace(team, vectors, taus, c) {
      team.steps([0, vectors.columns], (step) => {
        const k = isAdjoint ? step : minus(minus(vectors.columns, 1), step);
        const tau = taus.at(k, 0);
        reflect(team, vectors, k, isAdjoint ? conjugateElement(tau) : tau, c, [0, c.columns]);
      });
    },
  };
}

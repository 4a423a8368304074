// Gaussian elimination, substitution and Cholesky's factorization.

import { conjugateElement, constantElement, mapParts } from '@cu/array/internal';
import { select } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import {
  either,
  isEqual,
  isLess,
  type Matrix,
  plus,
  provided,
  type Routine,
  reversed,
  type Team,
  traced,
} from '../teams/team.ts';
import { dividerBy, like, minusProduct, negated, oneNorm, realOf } from './numbers.ts';

type Candidate = readonly [size: AnyValue, row: AnyValue];

function better(one: readonly AnyValue[], other: readonly AnyValue[]): Candidate {
  const [[size, row], [otherSize, otherRow]] = [one as Candidate, other as Candidate];
  const isOther = otherSize.gt(size).or(otherSize.eq(size).and(otherRow.lt(row)));
  return [select(isOther, otherSize, size), select(isOther, otherRow, row)];
}

/**
 * LU with partial pivoting, of a matrix with no more columns than rows. `pivots` gets U's diagonal, negated where rows were
 * exchanged. The rows of `follower` are exchanged too.
 */
function eliminate(team: Team, a: Matrix, pivots: Matrix, follower?: Matrix): void {
  const one = constantElement(a.dtype, 1);
  team.steps([0, a.columns], (k) => {
    const [, row] = team.fold(
      [k, a.rows],
      [realOf(one).neg(), traced(k)],
      // `min` makes a NaN the best pivot, so that it spreads and is not taken for a singular matrix.
      (i) => [oneNorm(a.at(i, k)).min(Number.POSITIVE_INFINITY), traced(i)],
      better,
    ) as Candidate;
    team.swapRows(a, k, row);
    if (follower) team.swapRows(follower, k, row);
    const pivot = a.at(k, k);
    team.once(() => pivots.set(k, 0, either(row.eq(k), pivot, negated(pivot))));
    const divide = dividerBy(either(oneNorm(pivot).eq(0), one, pivot));
    const next = plus(k, 1);
    team.cells([next, a.rows], [k, next], (i) => a.set(i, k, divide(a.at(i, k))));
    team.cells([next, a.rows], [next, a.columns], (i, j) =>
      a.set(i, j, minusProduct(a.at(i, j), a.at(i, k), a.at(k, j))),
    );
  });
}

/** Replaces `b` by the solution for one triangle of `a`. An upper triangle is a lower one, read backwards. */
function substitute(team: Team, given: Matrix, sides: Matrix, upper: boolean, unitDiagonal: boolean): void {
  const [a, b] = upper ? [reversed(given, true), reversed(sides, false)] : [given, sides];
  team.steps([0, a.rows], (k) => {
    const next = plus(k, 1);
    if (!unitDiagonal) team.cells([k, next], [0, b.columns], (_, j) => b.set(k, j, dividerBy(a.at(k, k))(b.at(k, j))));
    team.cells([next, a.rows], [0, b.columns], (i, j) => b.set(i, j, minusProduct(b.at(i, j), a.at(i, k), b.at(k, j))));
  });
}

/** Takes `a`, `pivots`, and optionally a matrix whose rows are exchanged with those of `a`. */
export const luRoutine: Routine = { name: 'lu', trace: eliminate };

/** Takes `a`, `pivots` and `b`. */
export const solveRoutine: Routine = {
  name: 'solve',
  trace(team, a, pivots, b) {
    eliminate(team, a, pivots, b);
    substitute(team, a, b, false, true);
    substitute(team, a, b, true, false);
  },
};

/** Takes `a` and `b`. */
export function substitutionRoutine(upper: boolean, unitDiagonal: boolean): Routine {
  return {
    name: `solve_${unitDiagonal ? 'unit_' : ''}${upper ? 'upper' : 'lower'}`,
    trace: (team, a, b) => substitute(team, a, b, upper, unitDiagonal),
  };
}

/** Replaces a matrix by its lower factor, in which a pivot that is not positive leaves a zero. */
export const choleskyRoutine: Routine = {
  name: 'cholesky',
  trace(team, a) {
    team.steps([0, a.rows], (k) => {
      const corner = a.at(k, k);
      const root = realOf(corner).max(0).sqrt();
      const next = plus(k, 1);
      team.cells([0, a.rows], [k, next], (i) => {
        const below = mapParts(a.at(i, k), (part) => part.div(root));
        a.set(i, k, either(isLess(k, i), below, either(isEqual(i, k), like(corner, root), like(corner, 0))));
      });
      team.cells([next, a.rows], [next, a.rows], (i, j) =>
        provided(isLess(j, plus(i, 1)), () =>
          a.set(i, j, minusProduct(a.at(i, j), a.at(i, k), conjugateElement(a.at(j, k)))),
        ),
      );
    });
  },
};

// One-sided Jacobi: pairs of rows are rotated until all are orthogonal. The matrix's largest element must be near 1.

import { conjugateElement, constantElement, type Element, mapParts, partsOf, subElements } from '@cu/array/internal';
import { breakLoop, constant, range, select, type Variable, variable, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { epsilonOf } from '../../engine/precision.ts';
import {
  type Index,
  isEqual,
  isLess,
  type Lanes,
  type Matrix,
  minus,
  modulo,
  over,
  plus,
  provided,
  type Routine,
  type Team,
  traced,
} from '../teams/team.ts';
import { conjugateProduct, minusProduct, negated, realOf, reciprocal, scaled, squared, sums } from './numbers.ts';

/** The bound on sweeps over all pairs. Most matrices take about 10, and large ones with clustered values about 30. */
export const maxSweeps = 64;

/** Who plays in a match of a round robin among an even count of players, which has `players - 1` rounds. */
export function opponents(players: Index, round: Index, match: Index): [Index, Index] {
  const last = minus(players, 1);
  const [isFirst, other] = [isEqual(match, 0), modulo(minus(plus(round, last), match), last)];
  const second = typeof isFirst === 'boolean' ? (isFirst ? last : other) : select(isFirst, traced(last), traced(other));
  return [modulo(plus(round, match), last), second];
}

/** Makes two rows of the first matrix orthogonal, and rotates the others alike. It sets `hasMoved` if they were far from it. */
function rotate(lanes: Lanes, matrices: readonly Matrix[], p: Index, q: Index, hasMoved: Variable<'bool'>): void {
  const a = matrices[0] as Matrix;
  const zero = constantElement(a.dtype, 0);
  const epsilon = epsilonOf(a.dtype);
  const [pp, qq, ...pq] = lanes.fold(
    [0, a.columns],
    [realOf(zero), realOf(zero), ...partsOf(zero)],
    (j) => {
      const [x, y] = [a.at(p, j), a.at(q, j)];
      return [squared(x), squared(y), ...partsOf(conjugateProduct(x, y))];
    },
    sums,
  ) as [AnyValue, AnyValue, ...AnyValue[]];
  const scale = reciprocal(pp.add(qq));
  const dot = mapParts(zero, (_, part) => (pq[part] as AnyValue).mul(scale));
  const overlap = squared(dot);
  const noise = pp
    .mul(scale)
    .mul(qq.mul(scale))
    .mul(epsilon ** 2);
  // What is left of a dependent row only shrinks at each sweep, so a row that is too small to matter is left alone.
  when(overlap.gt(noise.mul(0.25)).and(pp.min(qq).gt(epsilon ** 3)), () => {
    hasMoved.set(hasMoved.or(overlap.gt(noise.mul(traced(plus(a.columns, 8)).to(pp.type)))));
    const gap = qq.sub(pp).mul(scale).mul(0.5);
    const slope = reciprocal(gap.mulAdd(gap, overlap).sqrt().copySign(gap).add(gap));
    const tangentSquared = overlap.mul(slope).mul(slope);
    const secant = tangentSquared.add(1).sqrt();
    const shrink = reciprocal(secant.mulAdd(secant, secant));
    const sine = scaled(dot, slope.mul(secant.add(1)).mul(shrink));
    // With 1 - cos, and not the cosine, which rounds to 1, small rotations do not all lengthen the rows.
    const versine = tangentSquared.mul(shrink);
    const turned = (x: Element, y: Element, by: Element) => subElements(x, minusProduct(scaled(x, versine), by, y));
    const opposite = negated(conjugateElement(sine));
    for (const matrix of matrices) {
      lanes.each([0, matrix.columns], (j) => {
        const [x, y] = [matrix.at(p, j), matrix.at(q, j)];
        matrix.set(p, j, turned(x, y, opposite));
        matrix.set(q, j, turned(y, x, sine));
      });
    }
  });
}

/**
 * Rotates every pair among the rows of an even count of players, but for rows that the matrices lack. It returns whether any
 * pair was far from orthogonal.
 */
export function sweep(
  team: Team,
  matrices: readonly Matrix[],
  players: Index,
  rowOf: (player: Index) => Index,
): AnyValue {
  const { rows } = matrices[0] as Matrix;
  const hasMoved = variable('bool', false);
  team.steps([0, minus(players, 1)], (round) =>
    team.spread([0, over(players, 2)], (match, lanes) => {
      const [p, q] = opponents(players, round, match).map(rowOf) as [Index, Index];
      provided(isLess(p, rows), () => provided(isLess(q, rows), () => rotate(lanes, matrices, p, q, hasMoved)));
    }),
  );
  return team.any(hasMoved.get());
}

/** Takes a 1 x 1 matrix of `int32`, in which it notes whether it converged, and then the matrices to rotate. */
export const jacobiRoutine: Routine = {
  name: 'jacobi',
  trace(team, converged, ...matrices) {
    const { rows } = matrices[0] as Matrix;
    const isDone = variable('int32', 0);
    range(maxSweeps, () => {
      when(sweep(team, matrices, plus(rows, modulo(rows, 2)), (player) => player).not(), () => {
        isDone.set(constant('int32', 1));
        breakLoop();
      });
    });
    team.once(() => converged.set(0, 0, isDone.get()));
  },
};

// Triangular solves and Cholesky's factorization. Both halve a large matrix, which leaves most of the work to products.

import { empty, scope } from '@cu/array';
import { adjoint, byTriangles } from '../../matrices.ts';
import { lengthsOf, type Stack, type Triangle } from '../engine/engine.ts';
import { runRoutine } from './launch.ts';
import { choleskyRoutine, substitutionRoutine } from './routines/elimination.ts';
import { sizesFor } from './sizes.ts';
import { part, subtractProduct } from './stacks.ts';

/** See `SolverEngine`. */
export function solveTriangular(a: Stack, b: Stack, triangle: Triangle): Stack {
  const isSmall = lengthsOf(a)[1] <= sizesFor(a).panel;
  const x = isSmall ? empty(b.shape, b.dtype) : b.copy();
  substitute(a, isSmall ? b : x, x, triangle);
  return x;
}

/** Unless `a` is one panel, `b` must be `x`. */
function substitute(a: Stack, b: Stack, x: Stack, triangle: Triangle): void {
  const [[, order], { panel }] = [lengthsOf(a), sizesFor(a)];
  if (order <= panel) {
    const routine = substitutionRoutine(triangle.upper, triangle.unitDiagonal);
    runRoutine(routine, [{ source: a }, { source: b, target: x, isSplit: true }]);
    return;
  }
  const [top, bottom] = halvesOf(order, panel);
  const [first, second] = triangle.upper ? [bottom, top] : [top, bottom];
  scope(() => {
    const [known, rest] = [part(x, first), part(x, second)];
    substitute(part(a, first, first), known, known, triangle);
    subtractProduct(rest, part(a, second, first), known);
    substitute(part(a, second, second), rest, rest, triangle);
  });
}

/** See `SolverEngine`. */
export function cholesky(a: Stack): Stack {
  const isSmall = lengthsOf(a)[1] <= sizesFor(a).panel;
  const factor = isSmall ? empty(a.shape, a.dtype) : a.copy();
  factorLower(isSmall ? a : factor, factor);
  return isSmall ? factor : byTriangles(a, factor, factor, false);
}

/** Unless `a` is one panel, it must be `factor`, whose upper triangle is then left arbitrary. */
function factorLower(a: Stack, factor: Stack): void {
  const [[, order], { panel }] = [lengthsOf(a), sizesFor(a)];
  if (order <= panel) {
    runRoutine(choleskyRoutine, [{ source: a, target: factor }]);
    return;
  }
  const [top, bottom] = halvesOf(order, panel);
  scope(() => {
    const [corner, below, rest] = [part(a, top, top), part(a, bottom, top), part(a, bottom, bottom)];
    factorLower(corner, corner);
    const right = solveTriangular(corner, adjoint(below), { upper: false, unitDiagonal: false });
    below.assign(adjoint(right));
    subtractProduct(rest, below, right);
    factorLower(rest, rest);
  });
}

/** The two ranges that an order is cut into, at the end of a panel near the middle. */
function halvesOf(order: number, panel: number) {
  const middle = panel * Math.ceil(order / (2 * panel));
  return [
    [0, middle],
    [middle, order],
  ] as const;
}

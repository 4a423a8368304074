// A kernel's passes over its reduced axes. A reduction whose input needs another's result, as in softmax, takes a later pass.

import type { Analysis } from '../ir/analysis.ts';
import { dependsOn, type Expr, ofKind, operandsOf, type Reduce, reachableFrom, type Store } from '../ir/expr.ts';

/** One pass. */
export interface Stage {
  readonly reduces: readonly Reduce[];
  /** The stores that are made at each position. They are all in the last pass, when nothing more will be read. */
  readonly stores: readonly Store[];
  /** All that it evaluates. The reductions among them are those of earlier passes. */
  readonly exprs: readonly Expr[];
}

/** The passes, and then the stores that are made once for each result. */
export function stagesOf({ body, exprs }: Analysis): { stages: Stage[]; finalStores: Store[] } {
  /** How many passes must be complete before an expression has a value. */
  const levels = new Map<Expr, number>();
  const levelOf = (expr: Expr): number => levels.get(expr) as number;
  for (const expr of exprs)
    levels.set(expr, Math.max(0, ...operandsOf(expr).map(levelOf)) + Number(expr.kind === 'reduce'));

  const all = ofKind(exprs, 'reduce');
  const inLoop = body.stores.filter(({ index }) => dependsOn(index, body.reduced));
  const length = Math.max(...all.map(levelOf), ...inLoop.map(({ value }) => levelOf(value) + 1));
  const stages = Array.from({ length }, (_, at): Stage => {
    const reduces = all.filter((reduce) => levelOf(reduce) === at + 1);
    const stores = at === length - 1 ? inLoop : [];
    const roots = [...reduces.flatMap(operandsOf), ...stores.map(({ value }) => value)];
    return { reduces, stores, exprs: reachableFrom(roots, true) };
  });
  return { stages, finalStores: body.stores.filter((store) => !inLoop.includes(store)) };
}

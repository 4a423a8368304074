// A kernel's passes over its reduced axes. A reduction whose input needs another's result, as in softmax, takes a later pass.

import type { Analysis } from '../ir/analysis.ts';
import { dependsOn, type Expr, ofKind, operandsOf, type Reduce, reachableFrom, type Store } from '../ir/expr.ts';

/** One pass. */
export interface Stage {
  readonly reduces: readonly Reduce[];
  /** The reductions of columns. They are all in the last pass. */
  readonly columnReduces: readonly Reduce[];
  /** The stores that are made at each position. They are all in the last pass, when nothing more will be read. */
  readonly stores: readonly Store[];
  /** All that it evaluates. The reductions among them are those of earlier passes. */
  readonly exprs: readonly Expr[];
}

/** The passes, and then the stores that are made once for each result, and once for each band. */
export function stagesOf({ body, exprs }: Analysis): { stages: Stage[]; finalStores: Store[]; bandStores: Store[] } {
  /** How many passes must be complete before an expression has a value. */
  const levels = new Map<Expr, number>();
  const levelOf = (expr: Expr): number => levels.get(expr) as number;
  for (const expr of exprs)
    levels.set(expr, Math.max(0, ...operandsOf(expr).map(levelOf)) + Number(expr.kind === 'reduce'));

  const all = ofKind(exprs, 'reduce');
  const ofColumns = all.filter((reduce) => dependsOn(reduce, body.reduced));
  const bandStores = body.stores.filter(({ index }) => body.band && dependsOn(index, [body.band]));
  const stores = body.stores.filter((store) => !bandStores.includes(store));
  const inLoop = stores.filter(({ index }) => dependsOn(index, body.reduced));
  // Columns take a later pass than the first even if they need not, since that is what keeps a row in registers.
  const length = Math.max(body.band ? 2 : 1, ...all.map(levelOf), ...inLoop.map(({ value }) => levelOf(value) + 1));
  const stages = Array.from({ length }, (_, at): Stage => {
    const reduces = all.filter((reduce) => levelOf(reduce) === at + 1 && !ofColumns.includes(reduce));
    const [columnReduces, stores] = at === length - 1 ? [ofColumns, inLoop] : [[], []];
    const roots = [...[...reduces, ...columnReduces].flatMap(operandsOf), ...stores.map(({ value }) => value)];
    return { reduces, columnReduces, stores, exprs: reachableFrom(roots, true) };
  });
  return { stages, finalStores: stores.filter((store) => !inLoop.includes(store)), bandStores };
}

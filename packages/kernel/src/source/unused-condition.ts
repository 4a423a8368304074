// Where the source cannot be followed, `if (i.lt(n))` still leaves a mark in the trace: a comparison that nothing reads.

import type { Register } from '../emit/instruction.ts';
import { siteIn } from '../emit/line-info.ts';

/** The place in the user's source of the first condition that `lines` compute, and that neither they nor `results` use. */
export function unusedConditionIn(lines: readonly string[], results: readonly Register[]): string | undefined {
  const unused = new Map<string, string | undefined>();
  let site: string | undefined;
  for (const line of [...lines, ...results.map(({ register }) => register)]) {
    site = siteIn(line) ?? site;
    for (const predicate of line.match(/%p\d+/g) ?? []) unused.delete(predicate);
    const made = /^(?:setp|testp|vote|(?:and|or|xor|not)\.pred)\S* (%p\d+)/.exec(line)?.[1];
    if (made) unused.set(made, site);
  }
  return [...unused.values()].find(Boolean);
}

// The accumulators that one thread has in a reduction's kernel.

import type { Value } from '@cu/kernel';
import { type Element, elementVariable, selectElement } from '../element.ts';
import type { Frame } from '../ir/evaluate.ts';
import type { Reduce } from '../ir/expr.ts';
import { combineStarts, type State, startWith } from '../reducer.ts';
import { setElements } from './lanes.ts';

/** For each reduction of a pass, an accumulator for each result that the thread works on. */
export type Totals = ReadonlyMap<Reduce, readonly State[]>;

/** `length` empty accumulators for each reduction. */
export function newTotals(reduces: readonly Reduce[], length: number): Totals {
  const identities = ({ reducer }: Reduce): State[] =>
    Array.from({ length }, () => reducer.fold.identity().map(elementVariable));
  return new Map(reduces.map((reduce) => [reduce, identities(reduce)]));
}

/**
 * Adds the elements of some frames to the totals, unless `counts` is false. Along rows, all the elements of a vector go to one
 * accumulator, and else each to its own.
 */
export function fold(totals: Totals, frames: readonly Frame[], isAlongRows: boolean, counts?: Value<'bool'>): void {
  for (const [{ reducer, args, parameter }, accumulators] of totals) {
    const given = (frames[0] as Frame).evaluate(parameter)[0]?.[0] as Value<'float64'>;
    const states = frames.map((frame) =>
      frame.evaluateAll(args, frame.width).map((each) => startWith(reducer, each, given)),
    );
    for (const [at, total] of accumulators.entries()) {
      const own = isAlongRows ? states.flat() : states.map((vector) => vector[at] as State);
      const sum = reducer.fold.combine(total, combineStarts(reducer, own));
      setElements(total, counts ? sum.map((field, i) => selectElement(counts, field, total[i] as Element)) : sum);
    }
  }
}

// Kernels are generated long after a user's function was given, and several for one operation. Each takes a recording of
// the function, so that all of them compute with the same closed-over values.

import type { DType } from '@cu/base';
import { type AnyValue, Fragment } from '@cu/kernel/internal';
import { partCount, partType } from '../core/dtype.ts';
import { dtypeOfElement, type Element, elementOf, partsOf } from './element.ts';

/** A function of elements, as it was traced once. */
export interface ElementFragment {
  readonly inputs: readonly DType[];
  readonly outputs: readonly DType[];
  /** As `Fragment.text`. */
  readonly text: string;
  /** In a kernel: its results for these elements. */
  inline(elements: readonly Element[]): Element[];
}

/** Calls `fn` now, with elements of these dtypes, and never again. */
export function traceOnce(
  name: string,
  inputs: readonly DType[],
  fn: (elements: Element[]) => readonly Element[],
): ElementFragment {
  let outputs: DType[] = [];
  const types = inputs.flatMap((dtype) => new Array(partCount(dtype)).fill(partType(dtype)));
  const fragment = new Fragment(name, types, (params) => {
    const results = fn(elementsOf(inputs, params));
    outputs = results.map(dtypeOfElement);
    return results.flatMap(partsOf);
  });
  return {
    inputs,
    outputs,
    text: `${fragment.text}\n${outputs}`,
    inline: (elements) => elementsOf(outputs, fragment.inline(elements.flatMap(partsOf))),
  };
}

/** The elements of these dtypes whose parts, one after another, are `parts`. */
export function elementsOf(types: readonly DType[], [...parts]: readonly AnyValue[]): Element[] {
  return types.map((dtype) => elementOf(parts.splice(0, partCount(dtype))));
}

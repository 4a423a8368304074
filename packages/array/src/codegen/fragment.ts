// Kernels are generated long after a user's function was given, and several for one operation. Each takes a recording of
// the function, so that all of them compute with the same closed-over values.

import type { DType } from '@cu/base';
import { Fragment } from '@cu/kernel/internal';
import { partTypes } from '../core/dtype.ts';
import { dtypeOfElement, type Element, elementsOf, partsOf } from './element.ts';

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

  const fragment = new Fragment(name, partTypes(inputs), (params) => {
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

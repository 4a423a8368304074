// The formulas that reductions make for themselves. Each is made once, since launches are remembered by its identity.

import { convertElement } from './element.ts';
import type { Formula } from './formula.ts';
import type { DType } from '../core/dtype.ts';
import { Trie } from '../core/trie.ts';

const conversions = new Trie<Formula>();

/** The formula whose outputs are its inputs, by default in the same dtypes. */
export function conversion(inputs: readonly DType[], outputs = inputs): Formula {
  const node = inputs.reduce((sofar, dtype, index) => sofar.at(dtype).at(outputs[index]), conversions);
  node.value ??= {
    key: `${inputs} as ${outputs}`,
    inputs,
    scalars: [],
    outputs,
    evaluate: (elements) => elements.map((element, index) => convertElement(element, outputs[index] as DType)),
  };
  return node.value;
}

const selections = new WeakMap<Formula, Map<string, Formula>>();

/** A formula with only some outputs of another. */
export function selection(whole: Formula, indices: readonly number[]): Formula {
  const known = selections.get(whole) ?? new Map<string, Formula>();
  const key = `outputs ${indices} of ${whole.key}`;
  const pick = <T>(all: readonly T[]): T[] => indices.map((index) => all[index] as T);
  const formula = known.get(key) ?? {
    key,
    inputs: whole.inputs,
    scalars: whole.scalars,
    outputs: pick(whole.outputs),
    usesIndex: whole.usesIndex === true,
    evaluate: (...args) => pick(whole.evaluate(...args)),
  };
  selections.set(whole, known.set(key, formula));
  return formula;
}

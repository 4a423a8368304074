import type { DType } from '@cu/base';
import type { Value } from '@cu/kernel';
import { Trie } from '../core/trie.ts';
import { convertElement, type Element } from './element.ts';

/** What is computed at each position of some arrays. Maps, reductions and scans are kernels built around one. */
export interface Formula {
  /** Formulas with the same key trace to the same code, so they share their kernels. */
  readonly key: string;
  /** The dtypes of the arrays that it reads. */
  readonly inputs: readonly DType[];
  /** The dtypes of the host values that it takes, which are arguments of the kernel. */
  readonly scalars: readonly DType[];
  /** The dtypes of its results. */
  readonly outputs: readonly DType[];
  /** Whether it is given the position, counted in C order. */
  readonly usesIndex?: boolean;
  /** Traces it for one position. */
  evaluate(inputs: readonly Element[], scalars: readonly Element[], index?: Value<'int64'>): Element[];
}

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

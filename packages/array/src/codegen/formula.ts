import { type DType, singleton } from '@cu/base';
import type { Value } from '@cu/kernel';
import { Trie } from '../core/trie.ts';
import { convertElement, type Element } from './element.ts';

/** What is computed at each position of some arrays. Maps, reductions and scans are kernels built around one. */
export interface Formula {
  /** Formulas with the same key trace to the same code, so they share their kernels. */
  readonly key: string;
  /** What it adds to a kernel's name. By default, the first word of the key. */
  readonly name?: string;
  /** The dtypes of the arrays that it reads. */
  readonly inputs: readonly DType[];
  /** The dtypes of the host values that it takes, which are arguments of the kernel. */
  readonly scalars: readonly DType[];
  /** The dtypes of its results. */
  readonly outputs: readonly DType[];
  /** Whether it is given the position, counted in C order. */
  readonly usesIndex?: boolean;
  /** Whether all its values are 16-bit floats, and it can be given those of two positions at once, as packed pairs. */
  readonly takesPairs?: boolean;
  /** Traces it for one position. */
  evaluate(inputs: readonly Element[], scalars: readonly Element[], index?: Value<'int64'>): Element[];
}

/** As a `Formula` with one result, traced for several positions at once. */
export interface VectorFormula extends Pick<Formula, 'key' | 'inputs' | 'scalars' | 'outputs'> {
  /** The result at each position, from its inputs. */
  evaluate(inputsOfEach: readonly Element[][], scalars: readonly Element[]): Element[];
}

/** Shared, since one kernel may have the functions of several copies of this package. */
const userKeys = singleton('arrayUserKeys', () => ({ count: 0 }));

/** A key for a user's function, which no other has. */
export function newKey(): string {
  return `user ${userKeys.count++}`;
}

const conversions = new Trie<Formula>();

/** The formula whose outputs are its inputs, by default in the same dtypes. */
export function conversion(inputs: readonly DType[], outputs = inputs): Formula {
  const node = inputs.reduce((sofar, dtype, index) => sofar.at(dtype).at(outputs[index]), conversions);
  node.value ??= {
    key: `${inputs} as ${outputs}`,
    name: `${inputs}` === `${outputs}` ? 'copy' : 'astype',
    inputs,
    scalars: [],
    outputs,
    evaluate: (elements) => elements.map((element, index) => convertElement(element, outputs[index] as DType)),
  };
  return node.value;
}

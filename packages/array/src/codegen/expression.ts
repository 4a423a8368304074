// Expressions over arrays and host items. An elementwise operation builds one, which becomes its formula.

import { type DType, isHalf } from '@cu/base';
import type { Item } from '../core/dtype.ts';
import type { OperandType } from '../core/promotion.ts';
import { convertElement, type Element } from './element.ts';
import type { Formula } from './formula.ts';

/** A change that is made to a host item before it is passed, at every call. It may throw. */
export interface Adapter {
  readonly key: string;
  adapt(item: Item): Item;
}

/** A host item that has no dtype yet. Slots number the operands of a call. */
export interface ItemTerm {
  readonly kind: 'item';
  readonly type: OperandType;
  readonly slot: number;
}

interface ScalarTerm {
  readonly kind: 'scalar';
  readonly type: DType;
  readonly slot: number;
  readonly adapter: Adapter | undefined;
}

interface StepTerm {
  readonly kind: 'step';
  readonly type: DType;
  /** Steps with the same key and arguments have the same results. */
  readonly key: string;
  readonly args: readonly Term[];
  readonly evaluate: (...args: Element[]) => readonly Element[];
  /** Which of the results it is. */
  readonly output: number;
  /** As for a `Formula`. */
  readonly takesPairs: boolean;
}

/** The value at each position: an array's element, a host item with a dtype, the flat index, or a function of others. */
export type Term =
  | { readonly kind: 'array'; readonly type: DType; readonly slot: number }
  | { readonly kind: 'index'; readonly type: 'int64' }
  | ScalarTerm
  | StepTerm;

/** What an operation is given. */
export type Argument = Term | ItemTerm;

/** An elementwise operation. */
export interface Operation {
  /** What messages call it. */
  readonly name: string;
  /** Whether its results depend on the position, and so on the shape. */
  readonly usesIndex?: boolean;
  /** Whether it drops leading axes of 1 to fit `out`, as NumPy's assignment does and its other operations do not. */
  readonly isAssignment?: boolean;
  /** Its results. It throws for dtypes that it does not take. */
  build(...args: Argument[]): Term[];
}

/** The results of a function in the kernel, which have the dtypes `types`. */
export function step(
  key: string,
  types: readonly DType[],
  args: readonly Term[],
  evaluate: StepTerm['evaluate'],
  takesPairs = false,
): Term[] {
  return types.map((type, output) => ({ kind: 'step', type, key, args, evaluate, output, takesPairs }));
}

/** The argument as a `type`. A host item is converted on the host, after `adapter` has changed it. */
export function cast(arg: Argument, type: DType, adapter?: Adapter): Term {
  if (arg.kind === 'item') return { kind: 'scalar', type, slot: arg.slot, adapter };
  return arg.type === type ? arg : (step(type, [type], [arg], (x) => [convertElement(x, type)])[0] as Term);
}

/** A formula, and where its arrays and scalars are among the operands of a call. */
export class Expression {
  readonly formula: Formula;
  /** The slots of the formula's inputs. */
  readonly slots: readonly number[];
  readonly #scalars: readonly ScalarTerm[];

  /** It computes each distinct term once, and leaves out what `results` do not need. `call` names its kernels. */
  constructor(call: string, results: readonly Term[]) {
    const [slots, inputs, scalars]: [number[], DType[], ScalarTerm[]] = [[], [], []];
    const lines: Line[] = [];
    const lineOfSource = new Map<string, number>();
    const lineOfTerm = new Map<Term, number>();
    const nameOf = (term: Term): string => `${lineOfTerm.get(term)}.${outputOf(term)}`;
    const referenceTo = (term: Term): Reference => [lineOfTerm.get(term) as number, outputOf(term)];

    const lineFor = (term: Term, source: string): Line => {
      if (term.kind === 'index') return { text: source, run: ({ index }) => [index as Element] };
      if (term.kind === 'step') {
        const [{ evaluate }, args] = [term, term.args.map(referenceTo)];
        return { text: source, run: ({ values }) => evaluate(...args.map((each) => read(values, each))) };
      }
      // The text leaves slots out, so that the same code is compiled once however it was called.
      if (term.kind === 'scalar') {
        const at = scalars.push(term) - 1;
        return { text: `scalar ${term.type}`, run: (given) => given.scalars.slice(at, at + 1) };
      }
      const at = slots.push(term.slot) - 1;
      inputs.push(term.type);
      return { text: `array ${term.type}`, run: (given) => given.inputs.slice(at, at + 1) };
    };

    for (const term of inOrder(results)) {
      const source = term.kind === 'step' ? `${term.key}(${term.args.map(nameOf)})` : sourceOf(term);
      if (!lineOfSource.has(source)) lineOfSource.set(source, lines.push(lineFor(term, source)) - 1);
      lineOfTerm.set(term, lineOfSource.get(source) as number);
    }

    const references = results.map(referenceTo);
    this.slots = slots;
    this.#scalars = scalars;
    this.formula = {
      key: `${lines.map(({ text }) => text).join(';')} -> ${results.map(nameOf)}`,
      name: call.replace(/^(array|cu)\./, ''),
      inputs,
      scalars: scalars.map(({ type }) => type),
      outputs: results.map(({ type }) => type),
      usesIndex: lineOfSource.has('index'),
      takesPairs: [...lineOfTerm.keys()].every((term) => (term.kind === 'step' ? term.takesPairs : isHalf(term.type))),
      evaluate(inputs, scalars, index) {
        const values: (readonly Element[])[] = [];
        for (const { run } of lines) values.push(run({ inputs, scalars, index, values }));
        return references.map((each) => read(values, each));
      },
    };
  }

  /** The formula's inputs, from the operands by slot. */
  inputsFrom<A>(operands: readonly unknown[]): A[] {
    const inputs = new Array<A>(this.slots.length);
    for (let index = 0; index < inputs.length; index++) inputs[index] = operands[this.slots[index] as number] as A;
    return inputs;
  }

  /** The formula's scalars, from the operands by slot. */
  scalarsFrom(operands: readonly unknown[]): Item[] {
    const items: Item[] = [];
    for (let index = 0; index < this.#scalars.length; index++) {
      const { slot, adapter } = this.#scalars[index] as ScalarTerm;
      items.push(adapter ? adapter.adapt(operands[slot] as Item) : (operands[slot] as Item));
    }
    return items;
  }
}

/** What is known when a line of a formula is traced. `values` are the results of the lines before. */
interface Given {
  readonly inputs: readonly Element[];
  readonly scalars: readonly Element[];
  readonly index: Element | undefined;
  readonly values: readonly (readonly Element[])[];
}

interface Line {
  readonly text: string;
  run(given: Given): readonly Element[];
}

type Reference = readonly [line: number, output: number];

function read(values: Given['values'], [line, output]: Reference): Element {
  return values[line]?.[output] as Element;
}

function outputOf(term: Term): number {
  return term.kind === 'step' ? term.output : 0;
}

function sourceOf(leaf: Exclude<Term, StepTerm>): string {
  if (leaf.kind === 'index') return 'index';
  return leaf.kind === 'array' ? `array ${leaf.slot}` : `scalar ${leaf.slot} ${leaf.type} ${leaf.adapter?.key}`;
}

/** Each term after its arguments. */
function inOrder(terms: readonly Term[], done = new Set<Term>()): Set<Term> {
  for (const term of terms) {
    if (term.kind === 'step' && !done.has(term)) inOrder(term.args, done);
    done.add(term);
  }
  return done;
}

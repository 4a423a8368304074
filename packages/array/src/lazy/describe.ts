// Finds the plan for some recorded work. Most scopes repeat an earlier one, so this only compares structures, and builds a
// graph just when it meets a new one.

import { BoundedCache } from '@cu/base';
import type { Buffer } from '../codegen/ir/expr.ts';
import { type Form, mixHash } from '../core/layout.ts';
import { formsMeet } from '../core/overlap.ts';
import type { Stored } from '../core/storage.ts';
import { addValue, type Graph, type GraphNode, type Operand } from '../graph/graph.ts';
import type { Op } from '../graph/op.ts';
import { Plan } from '../schedule/plan.ts';
import type { Memory } from './memory.ts';
import type { Node, Read, Value } from './value.ts';
import type { Work } from './work.ts';
import type { Write } from './write.ts';

/** Says where among the numbers the next form comes. No other number is this. */
const newForm = -(2 ** 30);

/** All that a plan depends on. One object serves every description in turn, so that finding a plan allocates little. */
class Structure {
  hash = 0;
  readonly #numbers: number[] = [];
  readonly #forms: Form[] = [];
  #numberCount = 0;
  #formCount = 0;

  clear(): void {
    this.hash = this.#numberCount = this.#formCount = 0;
  }

  addNumber(number: number): void {
    this.#numbers[this.#numberCount++] = number;
    this.hash = mixHash(this.hash, number);
  }

  /** Adds its shape and strides. Most are those of the last. */
  addForm(form: Form): void {
    const count = this.#formCount;
    if (count > 0 && form.isLike(this.#forms[count - 1] as Form)) return;
    this.#forms[this.#formCount++] = form;
    this.addNumber(newForm);
    this.hash = mixHash(this.hash, form.hash);
  }

  copy(): Contents {
    return { numbers: this.#numbers.slice(0, this.#numberCount), forms: this.#forms.slice(0, this.#formCount) };
  }

  equals({ numbers, forms }: Contents): boolean {
    if (numbers.length !== this.#numberCount || forms.length !== this.#formCount) return false;
    for (let index = 0; index < numbers.length; index++) if (numbers[index] !== this.#numbers[index]) return false;
    for (let index = 0; index < forms.length; index++)
      if (!(forms[index] as Form).isLike(this.#forms[index] as Form)) return false;
    return true;
  }
}

interface Contents {
  readonly numbers: readonly number[];
  readonly forms: readonly Form[];
}

const structure = new Structure();

/** By the hash of the structure. Two with one hash replace each other. */
const plans = new BoundedCache<number, Contents & { readonly plan: Plan }>(2048);

const opIds = new WeakMap<Op, number>();
let opCount = 0;

/** A number that no other op has. */
export function idOf(op: Op): number {
  const known = opIds.get(op);
  if (known !== undefined) return known;
  opIds.set(op, ++opCount);
  return opCount;
}

const noClashes: readonly number[] = [];

/** Some work as a plan and its arguments. In the graph, the nodes' results follow the inputs, by their `number`. */
export class Description {
  /** The graph's inputs. Views that start at the same byte are one, so that the scheduler sees where they coincide. */
  readonly inputs: Stored[] = [];
  readonly scalars: unknown[] = [];
  readonly plan: Plan;
  readonly #work: Work;
  /** For each input, the one before it in the same memory, or -1. The `number` of the memory's value is its last. */
  readonly #earlier: number[] = [];

  constructor(work: Work) {
    this.#work = work;
    const { nodes, results, writes } = work;
    structure.clear();
    structure.addNumber(nodes.length);
    let valueCount = 0;
    for (let index = 0; index < nodes.length; index++) valueCount = this.#addNode(nodes[index] as Node, valueCount);
    structure.addNumber(results.length);
    for (let index = 0; index < results.length; index++) structure.addNumber((results[index] as Value).number);
    structure.addNumber(writes.length);
    for (const { value, target, form } of writes) {
      structure.addNumber(value.number);
      this.#addRead(target.value, form);
    }
    for (const write of writes) {
      for (const input of this.#clashesOf(write)) structure.addNumber(input);
      structure.addNumber(-1);
    }
    const known = plans.get(structure.hash);
    this.plan =
      known && structure.equals(known)
        ? known.plan
        : plans.set(structure.hash, { ...structure.copy(), plan: new Plan(this.#graph()) }).plan;
  }

  /** Numbers its results from `valueCount` on, and returns the next number. */
  #addNode({ op, axes, reads, results, scalars }: Node, valueCount: number): number {
    structure.addForm((results[0] as Value).form);
    structure.addNumber(idOf(op));
    if (op.kind) structure.addNumber(axes);
    for (let index = 0; index < reads.length; index++) {
      const { value, form } = reads[index] as Read;
      this.#addRead(value, form);
    }
    for (let index = 0; index < scalars.length; index++) this.scalars.push(scalars[index]);
    for (let index = 0; index < results.length; index++) {
      const result = results[index] as Value;
      // One of several results may be in memory by now, and then has the number of an input.
      if (result.node) result.number = valueCount + index;
    }
    return valueCount + results.length;
  }

  #addRead({ memory, number }: Value, form: Form): void {
    structure.addForm(form);
    structure.addNumber(memory ? -1 - this.#inputFor(memory, form) : number);
    structure.addNumber(memory ? misalignmentOf(memory, form) : form.offset);
  }

  #inputFor({ value, storage }: Memory, form: Form): number {
    const { inputs } = this;
    const last = value.number < inputs.length && inputs[value.number]?.storage === storage ? value.number : -1;
    for (let input = last; input >= 0; input = this.#earlier[input] as number) {
      const other = (inputs[input] as Stored).form;
      if (other.byteOffset === form.byteOffset && other.dtype === form.dtype) return input;
    }
    this.#earlier.push(last);
    value.number = inputs.push({ storage, form }) - 1;
    return value.number;
  }

  /** The inputs through which the nodes read what `write` changes. */
  #clashesOf({ target, form }: Write): readonly number[] {
    if (!target.readBounds.mayMeet(form)) return noClashes;
    const clashes: number[] = [];
    for (const { reads } of this.#work.nodes) {
      for (let index = 0; index < reads.length; index++) {
        const read = reads[index] as Read;
        if (read.value !== target.value || !formsMeet(read.form, form)) continue;
        const input = this.#inputFor(target, read.form);
        if (!clashes.includes(input)) clashes.push(input);
      }
    }
    return clashes;
  }

  #graph(): Graph {
    const { inputs } = this;
    const { nodes, results, writes } = this.#work;
    const values: Buffer[] = [];
    for (const input of inputs) addValue(values, input.form.dtype, misalignmentOf(input, input.form));
    const numberOf = ({ number }: Value): number => inputs.length + number;
    const operandOf = (value: Value, form: Form): Operand => ({
      value: value.memory ? this.#inputFor(value.memory, form) : numberOf(value),
      shape: form.shape,
      strides: form.strides,
      offset: value.memory ? 0 : form.offset,
    });
    let scalarCount = 0;
    const graphNodeOf = ({ op, shape, axes, reads, scalars }: Node): GraphNode => {
      const operands = reads.map(({ value, form }) => operandOf(value, form));
      const firstScalar = scalarCount;
      scalarCount += scalars.length;
      return { op, shape, axes, operands, results: op.outputs.map((dtype) => addValue(values, dtype)), firstScalar };
    };
    const stores = writes.map((write) => ({
      value: numberOf(write.value),
      target: operandOf(write.target.value, write.form),
      clashes: this.#clashesOf(write),
    }));
    return { values, nodes: nodes.map(graphNodeOf), results: results.map(numberOf), stores };
  }
}

function misalignmentOf({ storage }: Pick<Stored, 'storage'>, { byteOffset }: Form): number {
  return (storage.allocation.pointer + byteOffset) & 15;
}

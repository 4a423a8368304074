// Finds the plan for some recorded nodes. Most scopes repeat an earlier one, so this only compares structures, and builds a
// graph just when it meets a new one.

import { BoundedCache } from '@cu/base';
import type { Buffer } from '../codegen/ir/expr.ts';
import { type Form, mixHash } from '../core/layout.ts';
import { formsMeet } from '../core/overlap.ts';
import type { Storage, Stored } from '../core/storage.ts';
import { addValue, type Graph, type GraphNode, type Operand } from '../graph/graph.ts';
import type { Op } from '../graph/op.ts';
import { Plan } from '../schedule/plan.ts';
import type { Node, Read, Value, Write } from './value.ts';

/** All that a plan depends on. */
interface Structure {
  readonly ops: Op[];
  readonly forms: Form[];
  readonly numbers: number[];
}

/** By a hash of the structure. Two with one hash replace each other. */
const plans = new BoundedCache<number, Structure & { readonly plan: Plan }>(2048);

const opIds = new WeakMap<Op, number>();
let opCount = 0;

/** Some nodes, each after those that it reads, as the arguments of a plan. */
export class Description {
  /** The graph's inputs. Views that start at the same byte are one, so that the scheduler sees where they coincide. */
  readonly inputs: Stored[] = [];
  readonly scalars: unknown[] = [];
  readonly #nodes: readonly Node[];
  readonly #results: readonly Value[];
  readonly #writes: readonly Write[];
  readonly #structure: Structure = { ops: [], forms: [], numbers: [] };
  /** For each storage, the numbers of its inputs. */
  readonly #inputsOf = new Map<Value, number[]>();
  #hash = 0;

  constructor(nodes: readonly Node[], results: readonly Value[], writes: readonly Write[]) {
    this.#nodes = nodes;
    this.#results = results;
    this.#writes = writes;
    let count = 0;
    for (const { op, axes, reads, results, scalars } of nodes) {
      this.#addOp(op);
      this.#addNumber(axes);
      this.#addForm(results[0]?.form as Form);
      for (let index = 0; index < reads.length; index++) this.#addRead(reads[index] as Read);
      for (let index = 0; index < results.length; index++) (results[index] as Value).number = count++;
      for (let index = 0; index < scalars.length; index++) this.scalars.push(scalars[index]);
    }
    for (const { number } of results) this.#addNumber(number);
    for (const write of writes) {
      this.#addNumber(-1 - write.value.number);
      this.#addRead({ value: write.target, form: write.form });
    }
    for (const write of writes) for (const input of [...this.#clashesOf(write), -1]) this.#addNumber(input);
  }

  /** The number that a node's result has in the graph. */
  numberOf({ number }: Value): number {
    return this.inputs.length + number;
  }

  get plan(): Plan {
    const known = plans.get(this.#hash);
    if (known && isSame(known, this.#structure)) return known.plan;
    return plans.set(this.#hash, { ...this.#structure, plan: new Plan(this.#graph()) }).plan;
  }

  #addOp(op: Op): void {
    let id = opIds.get(op);
    if (id === undefined) {
      id = ++opCount;
      opIds.set(op, id);
    }
    this.#structure.ops.push(op);
    this.#hash = mixHash(this.#hash, id);
  }

  #addNumber(number: number): void {
    this.#structure.numbers.push(number);
    this.#hash = mixHash(this.#hash, number);
  }

  #addForm(form: Form): void {
    this.#structure.forms.push(form);
    this.#hash = mixHash(this.#hash, form.hash);
  }

  #addRead({ value, form }: Pick<Read, 'value' | 'form'>): void {
    this.#addForm(form);
    if (value.storage) {
      this.#addNumber(-1 - this.#inputFor(value, form));
      this.#addNumber((value.storage.allocation.pointer + form.byteOffset) & 15);
    } else {
      this.#addNumber(value.number);
      this.#addNumber(form.offset);
    }
  }

  #inputFor(value: Value, form: Form): number {
    const known = this.#inputsOf.get(value) ?? [];
    for (const input of known) {
      const other = (this.inputs[input] as Stored).form;
      if (other.byteOffset === form.byteOffset && other.dtype === form.dtype) return input;
    }
    if (known.length === 0) this.#inputsOf.set(value, known);
    known.push(this.inputs.length);
    return this.inputs.push({ storage: value.storage as Storage, form }) - 1;
  }

  #clashesOf({ target, form }: Write): number[] {
    const clashes = new Set<number>();
    for (const { reads } of this.#nodes) {
      for (const read of reads)
        if (read.value === target && formsMeet(read.form, form)) clashes.add(this.#inputFor(target, read.form));
    }
    return [...clashes];
  }

  #graph(): Graph {
    const values: Buffer[] = [];
    for (const { storage, form } of this.inputs)
      addValue(values, form.dtype, (storage.allocation.pointer + form.byteOffset) & 15);
    const operandOf = ({ value, form }: Pick<Read, 'value' | 'form'>): Operand => ({
      value: value.storage ? this.#inputFor(value, form) : this.numberOf(value),
      shape: form.shape,
      strides: form.strides,
      offset: value.storage ? 0 : form.offset,
    });
    let scalarCount = 0;
    const nodes = this.#nodes.map(({ op, shape, axes, reads, scalars }): GraphNode => {
      const results = op.outputs.map((dtype) => addValue(values, dtype));
      scalarCount += scalars.length;
      return { op, shape, axes, operands: reads.map(operandOf), results, firstScalar: scalarCount - scalars.length };
    });
    const stores = this.#writes.map((write) => ({
      value: this.numberOf(write.value),
      target: operandOf({ value: write.target, form: write.form }),
      clashes: this.#clashesOf(write),
    }));
    return { values, nodes, results: this.#results.map((value) => this.numberOf(value)), stores };
  }
}

function isSame(a: Structure, b: Structure): boolean {
  if (a.ops.length !== b.ops.length || a.forms.length !== b.forms.length || a.numbers.length !== b.numbers.length)
    return false;
  for (let index = 0; index < a.ops.length; index++) if (a.ops[index] !== b.ops[index]) return false;
  for (let index = 0; index < a.numbers.length; index++) if (a.numbers[index] !== b.numbers[index]) return false;
  for (let index = 0; index < a.forms.length; index++)
    if (!a.forms[index]?.isLike(b.forms[index] as Form)) return false;
  return true;
}

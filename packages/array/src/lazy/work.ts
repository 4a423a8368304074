// Which nodes a plan has, and which of their values it stores.

import { type DType, dtypes } from '@cu/base';
import { type Form, sizeOf } from '../core/layout.ts';
import { costOf } from '../graph/op.ts';
import { type Node, type Read, recorded, type Value } from './value.ts';
import type { Write } from './write.ts';

/** A value that was evaluated before is stored when it is next needed, if it takes this many instructions for each byte. */
const maxInstructionsPerByte = 30;
const instructionsPerLoadedByte = 10;
/**
 * How many times its own bytes a reduction must read, for a value after it to be stored before anything has asked for that. What
 * an inner scope has returned is likelier to be used again than other intermediates, which must also spare many bytes.
 */
const [minRatioIfReturned, minRatio, minReducedBytes] = [4, 64, 1 << 20];

/** What one plan does. */
export class Work {
  /** Each after those that it reads. */
  readonly nodes: Node[] = [];
  /** The values to store: those that are wanted, and those that are not to be computed again. */
  readonly results: Value[] = [];
  readonly writes: readonly Write[];
  /** The last of its nodes that is a product. */
  lastProduct: Node | undefined = undefined;
  readonly #mark = ++recorded.lastMark;

  /** Those of `wanted` that have no node are passed over. */
  constructor(wanted: readonly Value[], writes: readonly Write[]) {
    this.writes = writes;
    for (let index = 0; index < wanted.length; index++) {
      const value = wanted[index] as Value;
      const { node } = value;
      if (!node) continue;
      this.#store(value);
      if (node.results.length > 1) for (const other of node.results) if (other.node && other.array) this.#store(other);
      if (node.mark !== this.#mark) this.#visit(node);
    }
    for (let index = 0; index < writes.length; index++) {
      const node = (writes[index] as Write).value.node as Node;
      if (node.mark !== this.#mark) this.#visit(node);
    }
  }

  #store(value: Value): void {
    if (value.mark === this.#mark) return;
    value.mark = this.#mark;
    this.results.push(value);
  }

  /** The windows that are open bound the depth of this. */
  #visit(node: Node): void {
    node.mark = this.#mark;
    const { op } = node;
    let reducedBytes = op.kind === 'reduce' ? sizeOf(node.shape) * dtypes[op.inputs[0] as DType].bytes : 0;
    for (let index = 0; index < node.reads.length; index++) {
      const { value } = node.reads[index] as Read;
      const source = value.node;
      if (!source) continue;
      if (source.evaluationCount > 0 && node.evaluationCount === 0 && isWorthStoring(value, source)) this.#store(value);
      if (source.mark !== this.#mark) this.#visit(source);
      if (value.mark !== this.#mark) reducedBytes = Math.max(reducedBytes, source.reducedBytes);
    }
    // A product is never computed twice.
    node.reducedBytes = op.kind === 'product' ? 0 : reducedBytes;
    if (node.reducedBytes > 0) for (const value of node.results) if (isWorthKeeping(value)) this.#store(value);
    this.nodes.push(node);
    if (op.kind === 'product') this.lastProduct = node;
  }
}

/** Whether the program can still ask for a value, and that would repeat a reduction which costs far more than storing it now. */
function isWorthKeeping({ node, array, form, isReturned }: Value): boolean {
  if (!node || !array) return false;
  if (isReturned) return node.reducedBytes >= minRatioIfReturned * form.byteLength;
  return node.reducedBytes >= Math.max(minReducedBytes, minRatio * form.byteLength);
}

/**
 * Whether computing a value again takes longer than storing and loading it. So it does if its chain grows from one plan to
 * the next, as in a loop that reads at each step, since each length would be a new kernel.
 */
function isWorthStoring(value: Value, { evaluationCount }: Node): boolean {
  const budget = maxInstructionsPerByte * dtypes[value.form.dtype].bytes;
  return leftAfter(value, value.form, 1, budget, evaluationCount) < 0;
}

/** What is left of `budget` after computing a value, which has `share` elements for each of the one to store. */
function leftAfter({ node }: Value, { dtype }: Form, share: number, budget: number, evaluationCount: number): number {
  if (!node) return budget - instructionsPerLoadedByte * dtypes[dtype].bytes * share;
  if (node.op.kind === 'reduce' || (node.evaluationCount > evaluationCount && share === 1)) return -1;
  let left = budget - Math.max(0.5, costOf(node.op) * share);
  const { size } = (node.results[0] as Value).form;
  for (let index = 0; index < node.reads.length && left >= 0; index++) {
    const { value, form } = node.reads[index] as Read;
    const count = (form.end - form.start) / dtypes[form.dtype].bytes;
    left = leftAfter(value, form, share * Math.min(1, count / size), left, evaluationCount);
  }
  return left;
}

// A product's kernel as one launch of a plan.

import { type DType, dtypes } from '@cu/base';
import { Access, type StreamState } from '@cu/context/internal';
import type { Buffer, KernelBody } from '../codegen/ir/expr.ts';
import { denseLayout, Form } from '../core/layout.ts';
import { NDArray } from '../core/ndarray.ts';
import { disposeAll } from '../core/scope.ts';
import type { Stored } from '../core/storage.ts';
import { runStep, type Step } from '../core/taping.ts';
import type { Graph, GraphNode, Operand } from '../graph/graph.ts';
import type { OperandLayout, ProductLauncher, ProductOp } from '../graph/op.ts';
import { asEpilogue } from './epilogue.ts';
import type { Range } from './footprint.ts';

export class ProductLaunch {
  readonly ranges: readonly Range[];
  readonly #launcher: ProductLauncher;
  /** For each of the launcher's arrays, its form if its value's base is at the start of its storage. */
  readonly #forms: readonly Form[];
  readonly #scalarSlots: readonly number[];

  /** The launch that stores the product itself. */
  static bare(graph: Graph, node: GraphNode): ProductLaunch {
    const result = { value: node.results[0] as number, ...denseLayout(node.shape) };
    return new ProductLaunch(graph, node, (node.op as ProductOp).plan() as ProductLauncher, [result], []);
  }

  /** The launch that also does the work of `body`, the only kernel to load the product, if there can be one. */
  static fused(graph: Graph, node: GraphNode, body: KernelBody): ProductLaunch | undefined {
    const found = asEpilogue(body, node);
    if (!found) return undefined;
    const { formula, name, result, operands, scalarSlots } = found;
    const layoutOf = ({ value, shape, strides, offset }: Operand): OperandLayout => {
      const { dtype, misalignment } = graph.values[value] as Buffer;
      return { shape, strides, dtype, misalignment: (misalignment + offset * dtypes[dtype].bytes) & 15 };
    };
    const isInPlace = operands.some(({ value }) => value === result.value);
    const epilogue = { formula, name, isInPlace, operands: operands.map(layoutOf), result: layoutOf(result) };
    const launcher = (node.op as ProductOp).plan(epilogue);
    return launcher && new ProductLaunch(graph, node, launcher, [result, ...operands], scalarSlots);
  }

  /** `others` are the arrays after the factors. */
  private constructor(
    { values }: Graph,
    { operands }: GraphNode,
    launcher: ProductLauncher,
    others: readonly Operand[],
    scalarSlots: readonly number[],
  ) {
    const views = [...operands, ...others];
    this.#launcher = launcher;
    this.#scalarSlots = scalarSlots;
    this.#forms = views.map((view) => new Form(view, values[view.value]?.dtype as DType));
    this.ranges = views.map(({ value }, at) => {
      const { start, end } = this.#forms[at] as Form;
      return { value, access: at === operands.length ? Access.Write : Access.Read, start, end };
    });
  }

  /** As `Launch.run`. */
  run(stream: StreamState, values: readonly Stored[], scalars: readonly unknown[]): void {
    const arrays: NDArray[] = [];
    try {
      for (let index = 0; index < this.ranges.length; index++) {
        const { storage, form: base } = values[(this.ranges[index] as Range).value] as Stored;
        arrays.push(new NDArray(storage, movedBy(this.#forms[index] as Form, base.offset)));
      }
      const args = this.#scalarSlots.map((slot) => scalars[slot]);
      runStep(stream, arrays, stepOf(this.#launcher, args));
    } finally {
      disposeAll(arrays);
    }
  }
}

function stepOf(launcher: ProductLauncher, args: readonly unknown[]): Step {
  return (stream, arrays) => launcher(stream, arrays, args);
}

function movedBy(form: Form, count: number): Form {
  const { shape, strides, offset, dtype } = form;
  return count === 0 ? form : new Form({ shape, strides, offset: offset + count }, dtype);
}

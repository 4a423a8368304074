// Turns a map kernel that loads a product into a formula on arrays of the product's shape, for the product's own kernel.

import type { VectorFormula } from '../codegen/formula.ts';
import { Analysis } from '../codegen/ir/analysis.ts';
import { type KernelBody, type MemoryAccess, ofKind, scalarSlotsOf } from '../codegen/ir/expr.ts';
import { kernelNameOf } from '../codegen/ir/signature.ts';
import { vectorFormulaOf } from '../codegen/ir/vector-formula.ts';
import { isContiguous, type Shape, sizeOf } from '../core/layout.ts';
import { reshaped } from '../core/slicing.ts';
import { footprintOf, type GraphNode, type Operand } from '../graph/graph.ts';
import type { ProductOp } from '../graph/op.ts';

/** A thread has the code once for each of up to 128 elements. More would take long to compile, and overflow the instruction cache. */
const maxInstructions = 100;
/** Each takes registers, and parameters. */
const maxOperands = 8;

/** An `Epilogue`, with its arrays and scalars as those of the graph. */
export interface GraphEpilogue {
  readonly formula: VectorFormula;
  readonly name: string;
  readonly operands: readonly Operand[];
  readonly result: Operand;
  readonly scalarSlots: readonly number[];
}

/** The work of `body` as the epilogue of `product`, if it can be that. */
export function asEpilogue(body: KernelBody, product: GraphNode): GraphEpilogue | undefined {
  const analysis = new Analysis(body);
  const { exprs } = analysis;
  const [store] = body.stores;
  const isPlain = exprs.every(({ kind }) => kind === 'load' || kind === 'scalar' || kind === 'call');
  if (!store || body.stores.length > 1 || !isPlain || !analysis.isAffine) return undefined;

  const [own, ...repeats] = ofKind(exprs, 'load').filter(({ of }) => of === product.results[0]);
  const others = ofKind(exprs, 'load').filter((load) => load !== own);
  if (!own || repeats.length > 0 || others.length > maxOperands || analysis.cost > maxInstructions) return undefined;
  const views = [own, store, ...others].map((access) => viewOf(access, body, product.shape));
  if (!views.every((view) => view !== undefined)) return undefined;
  const [whole, result, ...operands] = views as [Operand, Operand, ...Operand[]];
  if (!isContiguous(whole) || result.strides.at(-1) !== 1) return undefined;

  const scalarSlots = scalarSlotsOf(exprs);
  const formula = vectorFormulaOf(exprs, [own, ...others], store.buffer.dtype);
  return { formula, name: kernelNameOf(analysis, (product.op as ProductOp).name), operands, result, scalarSlots };
}

/** What an access reaches, as an array of this shape, if that is one whose rows a product's kernel can take quickly. */
function viewOf({ buffer, index, views }: MemoryAccess, { kept }: KernelBody, shape: Shape): Operand | undefined {
  const lengths = kept.map(({ length }) => length);
  if (sizeOf(lengths) !== sizeOf(shape)) return undefined;
  const layout = reshaped(
    { shape: lengths, strides: kept.map((axis) => index.strideOf(axis)), offset: index.offset },
    shape,
  );
  if (!layout || ![0, 1].includes(layout.strides.at(-1) as number)) return undefined;
  // The error of a bad value comes from all of a view that the program reads, and the launch knows only of this array.
  const isWhole = views.every((view) => footprintOf(view) === footprintOf(layout));
  return isWhole ? { value: buffer.value, ...layout } : undefined;
}

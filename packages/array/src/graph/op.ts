// What a node of the graph does. Plans are cached by the identity of these objects, so each is made once.

import { type DType, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import type { Formula, VectorFormula } from '../codegen/formula.ts';
import type { Lookup } from '../codegen/ir/expr.ts';
import type { Reducer } from '../codegen/reducer.ts';
import type { NDArray } from '../core/ndarray.ts';
import { Trie } from '../core/trie.ts';

interface Typed {
  /** The dtypes of its operands, of its scalars, and of its results. */
  readonly inputs: readonly DType[];
  readonly scalars: readonly DType[];
  readonly outputs: readonly DType[];
}

/** A formula at each position. The operands broadcast to the node's shape. */
interface MapOp extends Formula {
  readonly kind?: undefined;
}

/** The same, reduced over the node's `axes`, each of which is a bit. The reducer's parameter is the last scalar. */
interface Reduction extends Typed {
  readonly kind: 'reduce';
  readonly name: string;
  readonly formula: Formula;
  readonly reducer: Reducer;
}

/**
 * `result[p] = source[p, indices[p]]`. The source has the axes of the result, and then those through which an index
 * counts in C order.
 */
export interface Gather extends Typed {
  readonly kind: 'gather';
  /** How to treat indices into this many elements. */
  lookup(size: number): Lookup;
}

/** The operands one after another, along the axis whose number is `axes`. */
interface Join extends Typed {
  readonly kind: 'join';
}

/** All that the plan of a product may depend on in an array. */
export interface OperandLayout extends Pick<NDArray, 'shape' | 'strides' | 'dtype'> {
  /** How many bytes past a multiple of 16 its first element is. */
  readonly misalignment: number;
}

/** Elementwise work that a product's kernel does before it stores. All its arrays have the product's shape. */
export interface Epilogue {
  /** Its inputs are the product, rounded to its dtype, and then `operands`. */
  readonly formula: VectorFormula;
  /** What to call the kernel. */
  readonly name: string;
  /** Each has the stride 0 or 1 along the last axis. */
  readonly operands: readonly OperandLayout[];
  /** Whether one of them is the very view that `result` is. They overlap it in no other way. */
  readonly isInPlace: boolean;
  /** It has the stride 1 along the last axis, and does not overlap the factors. */
  readonly result: OperandLayout;
}

/**
 * Enqueues a product. `arrays` are the factors, the result, and the operands of the epilogue; `scalars` are the arguments for the
 * `partTypes` of that.
 */
export type ProductLauncher = (stream: StreamState, arrays: readonly NDArray[], scalars: readonly unknown[]) => void;

/**
 * A kernel of another package, for operands of fixed layouts, that computes each element of one new array whole and so can take an
 * epilogue. It costs too much to be computed twice.
 */
export interface ProductOp extends Typed {
  readonly kind: 'product';
  readonly name: string;
  /** The kernel that stores the product, or the result of `epilogue`. It may refuse an epilogue, but none changes the product's bits. */
  plan(epilogue?: Epilogue): ProductLauncher | undefined;
}

export type Op = MapOp | Reduction | Gather | Join | ProductOp;

const reductions = new WeakMap<Formula, WeakMap<Reducer, Reduction>>();

/** The reduction of a formula's outputs. `call` names its kernels. */
export function reductionOp(call: string, formula: Formula, reducer: Reducer): Op {
  let op = reductions.get(formula)?.get(reducer);
  if (op) return op;
  const [name, scalars] = [call.replace(/^(array|cu)\./, ''), [...formula.scalars, 'float64' as const]];
  op = { kind: 'reduce', name, formula, reducer, inputs: formula.inputs, scalars, outputs: reducer.outputs };
  reductions.set(formula, (reductions.get(formula) ?? new WeakMap()).set(reducer, op));
  return op;
}

const joins = new Trie<Join>();

/** The concatenation of arrays of these dtypes. */
export function joinOp(inputs: readonly DType[], output: DType): Op {
  const node = inputs.reduce((sofar, dtype) => sofar.at(dtype), joins.at(output));
  node.value ??= { kind: 'join', inputs, scalars: [], outputs: [output] };
  return node.value;
}

/** The bits that stand for some axes. A sum and not `|`, since `dot` can make more than 32 axes. */
export function maskOf(axes: readonly number[]): number {
  return axes.reduce((mask, axis) => mask + 2 ** axis, 0);
}

export function hasAxis(mask: number, axis: number): boolean {
  return Math.floor(mask / 2 ** axis) % 2 === 1;
}

/** What a formula adds to the name of a kernel. */
export function nameOf({ name, key }: Formula): string {
  return name ?? (key.split(' ')[0] as string);
}

const instructionCounts: readonly (readonly [names: RegExp, count: number])[] = [
  [
    /^(r?sub|add|mul|neg|abs|square|m..imum|clip|where|eq|ne|[lg][te]|copy|astype|assign|fill|full|is.*|real|imag|conj)$/,
    1,
  ],
  [/^(logical|bitwise|.*Shift$|ceil$|floor$|trunc$|round$|sign$|arange$)/, 2],
  [/^(r?div|r?sqrt|exp2?|reciprocal)$/, 10],
];

const costs = new WeakMap<Op, number>();

/** About how many instructions an op takes for each position. */
export function costOf(op: Op): number {
  if (!costs.has(op)) costs.set(op, estimateCost(op));
  return costs.get(op) as number;
}

function estimateCost(op: Op): number {
  if (op.kind) return op.kind === 'reduce' ? 1 + costOf(op.formula) : 6;
  const count = instructionCounts.find(([names]) => names.test(nameOf(op)))?.[1] ?? 25;
  const bytes = Math.max(...[...op.inputs, ...op.outputs].map((dtype) => dtypes[dtype].bytes));
  return count * Math.ceil(bytes / 4);
}

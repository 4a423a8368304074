// Some operations as the scheduler sees them: a pure function from memory to results and stores. It has layouts and
// alignments, and no addresses or scalars, so one plan serves every call with the same structure.

import type { DType } from '@cu/base';
import type { Buffer } from '../codegen/ir/expr.ts';
import { partCount } from '../core/dtype.ts';
import { broadcastStrides, denseLayout, type Layout, type Shape, sizeOf } from '../core/layout.ts';
import { hasAxis, type Op } from './op.ts';

/** A view of a value. That of a node's result counts its elements in C order. */
export interface Operand extends Layout {
  readonly value: number;
}

export interface GraphNode {
  readonly op: Op;
  /** The positions that it visits: those of its results, or of what it reduces. */
  readonly shape: Shape;
  /** See the kinds of `Op`. */
  readonly axes: number;
  readonly operands: readonly Operand[];
  /** The value of each result. */
  readonly results: readonly number[];
  /** Where its scalars start among the graph's. */
  readonly firstScalar: number;
}

/** A node's result that is written to memory which exists already. */
export interface GraphStore {
  readonly value: number;
  readonly target: Operand;
  /** The inputs that share memory with the target. Whatever loads them must get the old values. */
  readonly clashes: readonly number[];
}

export interface Graph {
  /** The inputs, whose bases are the first elements of views, and then the nodes' results. */
  readonly values: readonly Buffer[];
  /** Each after those that it reads. */
  readonly nodes: readonly GraphNode[];
  /** The values that are wanted in new memory. */
  readonly results: readonly number[];
  readonly stores: readonly GraphStore[];
}

/** Adds a value to a graph that is being built, and returns its number. */
export function addValue(values: Buffer[], dtype: DType, misalignment = 0): number {
  return values.push({ value: values.length, dtype, misalignment }) - 1;
}

/** How many different elements a layout has. */
export function footprintOf({ shape, strides }: Layout): number {
  return sizeOf(shape.filter((_, axis) => strides[axis] !== 0));
}

/** An operand's layout at the positions of its node. For a gather's source, that leaves out the axes that are indexed. */
export function layoutIn({ op, shape }: GraphNode, operand: Operand): Layout {
  if (op.kind === 'join') return operand;
  const isSource = op.kind === 'gather' && operand.shape.length > shape.length;
  const strides = isSource ? operand.strides.slice(0, shape.length) : broadcastStrides(operand, shape);
  return { shape, strides, offset: operand.offset };
}

/** The lengths of a reduction's axes, with 1 in place of those that are reduced, or of those that are kept. */
export function lengthsOf({ shape, axes }: GraphNode, which: 'kept' | 'reduced'): Shape {
  return shape.map((length, axis) => (hasAxis(axes, axis) === (which === 'reduced') ? length : 1));
}

/** The layout that counts a reduction's results, or the elements of one result, at each of its positions. */
export function countingLayout(node: GraphNode, which: 'kept' | 'reduced'): Layout {
  return { shape: node.shape, strides: broadcastStrides(denseLayout(lengthsOf(node, which)), node.shape), offset: 0 };
}

/** How many elements each result of a node has. */
export function resultSizeOf(node: GraphNode): number {
  return sizeOf(node.op.kind === 'reduce' ? lengthsOf(node, 'kept') : node.shape);
}

/** Where a reducer's parameter, which is its node's last scalar, is among the graph's. */
export function parameterSlotOf({ op, firstScalar }: GraphNode): number {
  return op.scalars.reduce((slot, dtype) => slot + partCount(dtype), firstScalar - 1);
}

/** The node of each value, or nothing for an input. */
export function producersOf(nodes: readonly GraphNode[]): (GraphNode | undefined)[] {
  const producers: GraphNode[] = [];
  for (const node of nodes) for (const value of node.results) producers[value] = node;
  return producers;
}

/** For each value, a number that it shares with the values that nodes connect it to. Inputs connect nothing. */
export function componentsOf({ values, nodes }: Graph): number[] {
  const parents = values.map(({ value }) => value);
  const rootOf = (value: number): number => (parents[value] === value ? value : rootOf(parents[value] as number));
  const producers = producersOf(nodes);
  for (const { operands, results } of nodes) {
    const connected = [...operands.map(({ value }) => value).filter((value) => producers[value]), ...results];
    const roots = connected.map(rootOf);
    for (const root of roots) parents[root] = Math.min(...roots);
  }
  return parents.map((_, value) => rootOf(value));
}

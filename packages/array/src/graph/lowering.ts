// Turns nodes into the expressions of one kernel. Views, concatenations and `take` become index arithmetic on the way, so
// that only loads from memory are left.

import type { DType } from '@cu/base';
import { constant, select, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { type Element, mapParts } from '../codegen/element.ts';
import { conversion, type Formula } from '../codegen/formula.ts';
import { type Axis, Index, noDependencies, unionOf, Variables } from '../codegen/ir/affine.ts';
import type { Buffer, Call, Choice, Expr, Load, Lookup } from '../codegen/ir/expr.ts';
import { combineStarts, finishWith, keyOf, type Reducer, startWith } from '../codegen/reducer.ts';
import { partCount } from '../core/dtype.ts';
import { contiguousStrides, type Layout, sizeOf } from '../core/layout.ts';
import { countingLayout, type GraphNode, layoutIn, lengthsOf, type Operand, parameterSlotOf } from './graph.ts';
import { costOf, type Gather, nameOf, type Op } from './op.ts';

/** Where a kernel gets a value that it does not compute in line. */
export interface Sources {
  readonly values: readonly Buffer[];
  /** The node that computes a value in line, if one does. */
  inlined(value: number): GraphNode | undefined;
  /** The memory that exists already and that a value is written to, if it has no other. */
  targetOf(value: number): Operand | undefined;
  /** Whether some reader of a value may leave elements out. */
  isPartial(value: number): boolean;
  /** The element at `index`, if the kernel computes that value as a task of its own. */
  forwarded(value: number, index: Index): Expr | undefined;
}

type Reduction = Extract<Op, { kind: 'reduce' }>;

/** The expressions of one kernel. Each node is lowered once for each position. */
export class Lowering {
  readonly variables = new Variables();
  /** For each node that is in line, its expression at each position. */
  readonly inlined = new Map<GraphNode, Map<string, Expr>>();
  readonly #sources: Sources;
  readonly #leaves = new Map<string, Expr>();
  readonly #lookups = new Map<GraphNode, Lookup>();

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  /** The element of a value at an index. `view` is the layout through which the program reads it. */
  valueAt(value: number, index: Index, view: Layout): Expr {
    const node = this.#sources.inlined(value);
    if (node) return resultOf(this.nodeAt(node, index), node.results.indexOf(value), node.results.length);
    const forwarded = this.#sources.forwarded(value, index);
    if (forwarded) return forwarded;
    const target = this.#sources.targetOf(value);
    const load = this.#leaf<Load>(`load ${value} ${index.key}`, () => ({
      kind: 'load',
      of: value,
      buffer: this.#sources.values[target?.value ?? value] as Buffer,
      index: target ? this.variables.locate(index, target) : index,
      views: target ? [target] : [],
      dependencies: index.dependencies,
    }));
    if (!target && !load.views.includes(view)) load.views.push(view);
    return load;
  }

  /** All results of a node, at a position among them. A reduction is written out. */
  nodeAt(node: GraphNode, position: Index): Expr {
    const known = this.inlined.get(node) ?? new Map<string, Expr>();
    this.inlined.set(node, known);
    const expr = known.get(position.key) ?? this.#lower(node, position);
    known.set(position.key, expr);
    return expr;
  }

  /** The results of `reducer` over `axes`, which make `position` go through the elements of one result of the node. */
  reduceAt(node: GraphNode, reducer: Reducer, position: Index, axes: readonly Axis[]): Expr {
    const op = node.op as Reduction;
    const args = [this.#formulaAt(node, op.formula, position)];
    if (reducer.start?.usesIndex)
      args.push(this.#position(this.variables.locate(position, countingLayout(node, 'reduced'))));
    const dependencies = new Set(unionOf(args.map((arg) => arg.dependencies)));
    for (const axis of axes) dependencies.delete(axis);
    // Lanes that have no result have no accumulator either, so it counts as changing with the result.
    for (const axis of position.dependencies) if (!axes.includes(axis as Axis)) dependencies.add(axis);
    return { kind: 'reduce', name: op.name, reducer, args, parameter: this.#parameterOf(node), dependencies };
  }

  #lower(node: GraphNode, position: Index): Expr {
    const { op } = node;
    if (op.kind === 'reduce') return this.#unrolled(node, op, position);
    if (op.kind === 'gather') return this.#gather(node, op, position);
    return op.kind === 'join' ? this.#join(node, position) : this.#formulaAt(node, op as Formula, position);
  }

  #operandAt(node: GraphNode, operand: Operand, position: Index): Expr {
    return this.valueAt(operand.value, this.variables.locate(position, layoutIn(node, operand)), operand);
  }

  #formulaAt(node: GraphNode, formula: Formula, position: Index): Expr {
    const { inputs, scalars } = formula;
    const args = node.operands.map((operand) => this.#operandAt(node, operand, position));
    let slot = node.firstScalar;
    for (const dtype of scalars) {
      args.push(this.#scalar(dtype, slot));
      slot += partCount(dtype);
    }
    if (formula.usesIndex) args.push(this.#position(position));
    const end = inputs.length + scalars.length;
    const facts = { key: formula.key, name: nameOf(formula), cost: costOf(formula), takesPairs: formula.takesPairs };
    return call(facts, args, (given) =>
      formula.evaluate(given.slice(0, inputs.length), given.slice(inputs.length, end), given[end] as Value<'int64'>),
    );
  }

  #unrolled(node: GraphNode, { name, formula, reducer }: Reduction, result: Index): Expr {
    const among = (which: 'kept' | 'reduced'): Layout => ({
      shape: lengthsOf(node, which),
      strides: contiguousStrides(node.shape),
      offset: 0,
    });
    const count = sizeOf(lengthsOf(node, 'reduced'));
    const first = this.variables.locate(result, among('kept'));
    const terms = Array.from({ length: count }, (_, at) =>
      this.#formulaAt(node, formula, first.plus(this.variables.locate(new Index(at), among('reduced')))),
    );
    const facts = { key: `unrolled ${count} ${keyOf(reducer)}`, name, cost: count };
    return call(facts, [this.#parameterOf(node), ...terms], ([given, ...elements]) => {
      const [parameter, { fold, inputs }] = [given as Value<'float64'>, reducer];
      const states = terms.map((_, at) =>
        startWith(reducer, [...elements.splice(0, inputs.length), constant('int64', at)], parameter),
      );
      const total = count === 0 ? fold.identity() : fold.combine(fold.identity(), combineStarts(reducer, states));
      return finishWith(reducer, total, parameter);
    });
  }

  #gather(node: GraphNode, op: Gather, position: Index): Expr {
    const [source, indices] = node.operands as [Operand, Operand];
    const rank = node.shape.length;
    const indexed = { shape: source.shape.slice(rank), strides: source.strides.slice(rank), offset: 0 };
    const size = sizeOf(indexed.shape);
    const lookup = this.#lookups.get(node) ?? op.lookup(size);
    this.#lookups.set(node, lookup);
    const variable = this.variables.lookup(this.#operandAt(node, indices, position), lookup, size);
    const start = this.variables.locate(position, layoutIn(node, source));
    const index = start.plus(this.variables.locate(new Index(0, [[variable, 1]]), indexed));
    const taken = this.valueAt(source.value, index, source);
    // The index drops out of a source that is constant along the indexed axes.
    const args = [lookup.check ? taken : alongWith(taken, [variable.given])];
    if (lookup.check) args.push({ kind: 'validity', variable, dependencies: variable.dependencies });
    return call({ key: `take ${args.length}`, name: 'take', cost: costOf(op) }, args, ([element, isValid]) => {
      const orZero = (part: AnyValue): AnyValue => select(isValid as AnyValue, part, part.type === 'bool' ? false : 0);
      return [isValid ? mapParts(element as Element, orZero) : (element as Element)];
    });
  }

  #join(node: GraphNode, position: Index): Expr {
    const { element, unread } = this.#pieceAt(node, position);
    // If the whole is read, the kernel's other positions read those operands.
    return this.#sources.isPartial(node.results[0] as number) ? alongWith(element, this.#originsOf(unread)) : element;
  }

  /** One element of each view that `operands` are computed from in line. */
  #originsOf(operands: readonly Operand[]): Expr[] {
    const found = new Set(operands);
    const origins: Expr[] = [];
    for (const operand of found) {
      const node = this.#sources.inlined(operand.value);
      if (node) for (const each of node.operands) found.add(each);
      else origins.push(this.valueAt(operand.value, new Index(operand.offset), operand));
    }
    return origins;
  }

  /** The element of a concatenation, and the operands that `position` never falls in. */
  #pieceAt({ op, shape, axes: axis, operands }: GraphNode, position: Index): { element: Expr; unread: Operand[] } {
    const { variables } = this;
    const [dtype, innerSize] = [op.outputs[0] as DType, sizeOf(shape.slice(axis + 1))];
    const [rest, inner] = variables.divide(position, innerSize);
    const isFirst = sizeOf(shape.slice(0, axis)) === 1;
    const [outer, source] = isFirst ? [new Index(0), rest] : variables.divide(rest, shape[axis] as number);
    const [least, most] = source.range;

    const pieces: Choice['pieces'][number][] = [];
    const dependencies = new Set(source.dependencies);
    const read = new Set<Operand>();
    const unread = (): Operand[] => operands.filter((operand) => !read.has(operand));
    let end = 0;
    for (const [at, operand] of operands.entries()) {
      const [start, length] = [end, operand.shape[axis] as number];
      end += length;
      if (most < start || least >= end) continue;
      read.add(operand);
      const piece = start <= least && most < end ? undefined : variables.piece(source, start, length);
      const within = piece ? new Index(0, [[piece, 1]]) : source.plus(new Index(-start));
      const place = inner.plus(within.plus(outer, length), innerSize);
      const element = this.valueAt(operand.value, variables.locate(place, operand), operand);
      const { key, evaluate } = conversion([op.inputs[at] as DType], [dtype]);
      const value = call({ key, name: 'concatenate', cost: 1 }, [element], (given) => evaluate(given, []));
      if (!piece) return { element: value, unread: unread() };
      for (const each of value.dependencies) if (each !== piece) dependencies.add(each);
      pieces.push({ end, value });
    }
    return { element: { kind: 'choice', dtype, source, pieces, dependencies }, unread: unread() };
  }

  #parameterOf(node: GraphNode): Expr {
    return this.#scalar('float64', parameterSlotOf(node));
  }

  #scalar(dtype: DType, slot: number): Expr {
    return this.#leaf(`scalar ${slot}`, () => ({ kind: 'scalar', dtype, slot, dependencies: noDependencies }));
  }

  #position(index: Index): Expr {
    return this.#leaf(`position ${index.key}`, () => ({ kind: 'position', index, dependencies: index.dependencies }));
  }

  #leaf<E extends Expr>(key: string, make: () => E): E {
    const expr = (this.#leaves.get(key) as E | undefined) ?? make();
    this.#leaves.set(key, expr);
    return expr;
  }
}

/** One of the `count` results of an expression. */
export function resultOf(expr: Expr, index: number, count: number): Expr {
  return count === 1 ? expr : call({ key: `result ${index}`, cost: 0 }, [expr], (all) => all.slice(index, index + 1));
}

/**
 * The element `expr`, computed with `others`, whose values it ignores. The error of a bad value follows expressions, so this
 * keeps that of an operand which index arithmetic has done away with. The driver's compiler removes the unused loads.
 */
export function alongWith(expr: Expr, others: readonly Expr[]): Expr {
  return others.length === 0 ? expr : call({ key: 'first', cost: 0 }, [expr, ...others], (all) => all.slice(0, 1));
}

function call(
  facts: Pick<Call, 'key' | 'name' | 'cost' | 'takesPairs'>,
  args: readonly Expr[],
  evaluate: Call['evaluate'],
): Expr {
  return { kind: 'call', ...facts, args, evaluate, dependencies: unionOf(args.map((arg) => arg.dependencies)) };
}

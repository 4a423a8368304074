// The tasks that share one kernel. A task joins if it can be computed at the kernel's positions, and needs the kernel's
// other tasks only at its own position.

import { type Axis, Index, type Term } from '../codegen/ir/affine.ts';
import { countOf } from '../codegen/ir/analysis.ts';
import {
  type Buffer,
  dependsOn,
  type Expr,
  type KernelBody,
  type Load,
  ofKind,
  reachableFrom,
  type Store,
} from '../codegen/ir/expr.ts';
import type { Reducer } from '../codegen/reducer.ts';
import { contiguousStrides, denseLayout, type Shape, sizeOf } from '../core/layout.ts';
import { countingLayout, type GraphNode, lengthsOf, resultSizeOf } from '../graph/graph.ts';
import { alongWith, Lowering, resultOf, type Sources } from '../graph/lowering.ts';
import { isWithinLimits, repeatsTooMuch } from './kernel-limits.ts';

/** A node that is computed once. */
export interface Task {
  readonly node: GraphNode;
  /** Whether it is a reduction that takes loops. One that is written out is a map over its results. */
  readonly isLoop: boolean;
  readonly splitting?: Splitting;
}

/** A reduction that several blocks share. Each leaves an accumulator in the values `partials`, for another task. */
interface Splitting {
  readonly count: number;
  readonly reducer: Reducer;
  readonly partials: readonly number[];
  /** Whether it reduces the columns of a kernel that reduces rows, which is then divided into `count` bands. */
  readonly isBanded?: boolean;
}

/** One result of a task, at one of a thread's positions. */
export interface Output extends Store {
  /** The place in the graph's value. */
  readonly position: Index;
}

/** A task as one kernel would compute it. */
export interface Member {
  readonly task: Task;
  readonly outputs: readonly Output[];
  readonly reduced: readonly Axis[];
  readonly split: Axis | undefined;
  /** All that its outputs are computed from. */
  readonly exprs: readonly Expr[];
}

/** The positions that a task visits. */
export function shapeOfTask({ node, isLoop }: Task): Shape {
  return node.op.kind === 'reduce' && !isLoop ? lengthsOf(node, 'kept') : node.shape;
}

/** One kernel, while it is being put together. */
export class Group {
  readonly members: Member[] = [];
  /** The groups that must run before it. */
  readonly after = new Set<Group>();
  /** Those of all its members. */
  readonly outputs: Output[] = [];
  readonly exprs = new Set<Expr>();
  readonly lowering: Lowering;
  readonly axes: readonly Axis[];
  /** How many positions it has. */
  readonly size: number;
  readonly #sources: Omit<Sources, 'forwarded'>;
  /** Where a thread is in C order: at one position, or at all those along an axis that it takes whole. */
  readonly #positions: readonly Index[];
  #reduced: readonly Axis[] = [];
  #split: Axis | undefined;
  #band: Axis | undefined;
  /** What its members compute, by value and position. */
  readonly #computed = new Map<string, Expr>();

  /** `unrolledAxis` counts among the axes of `shape` that are longer than 1. */
  constructor(shape: Shape, sources: Omit<Sources, 'forwarded'>, unrolledAxis?: number) {
    this.size = sizeOf(shape);
    this.#sources = sources;
    this.lowering = new Lowering({ ...sources, forwarded: (value, index) => this.#forwarded(value, index) });
    const lengths = shape.filter((length) => length > 1);
    const terms = contiguousStrides(lengths).map(
      (stride, at): Term => [this.lowering.variables.axis(lengths[at] as number), stride],
    );
    const [[{ length }, step] = [{ length: 1 }, 0]] = unrolledAxis === undefined ? [] : terms.splice(unrolledAxis, 1);
    this.axes = terms.map(([axis]) => axis as Axis);
    this.#positions = Array.from({ length }, (_, at) => new Index(at * step, terms));
  }

  /** How many results each of its reductions has. */
  get resultSize(): number {
    return this.size / countOf(this.#reduced);
  }

  get hasReductions(): boolean {
    return this.#reduced.length > 0;
  }

  get loads(): Load[] {
    return ofKind([...this.exprs], 'load');
  }

  /** Whether it is `earlier`, or has to wait for it. */
  runsAfter(earlier: Group): boolean {
    const found = new Set<Group>([this]);
    for (const group of found) for (const each of group.after) found.add(each);
    return found.has(earlier);
  }

  /** An empty group with the same positions. */
  emptyCopy(): Group {
    return new Group(shapeOfTask((this.members[0] as Member).task), this.#sources);
  }

  /** How many blocks share each of its reductions. */
  get splitCount(): number {
    return this.#split?.length ?? 1;
  }

  /** A task at this kernel's positions, if it can be computed there. Nothing changes until `add`. */
  lower(task: Task): Member | undefined {
    return task.isLoop ? this.#lowerReduction(task) : this.#lowerMap(task);
  }

  /** Whether the kernel would be within its limits with one more member. */
  hasRoomFor(member: Member): boolean {
    const exprs = [...this.exprs, ...member.exprs.filter((expr) => !this.exprs.has(expr))];
    const outputs = [...this.outputs, ...member.outputs];
    const indices = outputs.map(({ index }) => index);
    if (!isWithinLimits(exprs, indices)) return false;
    // A few passes are always worth their repeats, since a row that is in registers has none.
    return ofKind(exprs, 'reduce').length < 3 || !repeatsTooMuch(this.bodyOf(outputs, member.reduced));
  }

  add(member: Member): void {
    this.members.push(member);
    this.outputs.push(...member.outputs);
    this.#reduced = member.reduced;
    this.#split = member.split;
    for (const expr of member.exprs) this.exprs.add(expr);
    for (const { of, position, value } of member.outputs) this.#computed.set(`${of} ${position.key}`, value);
  }

  /** The kernel that stores those of its values that are `wanted`, unless none is. */
  bodyFor(wanted: ReadonlySet<number>): KernelBody | undefined {
    const stores = this.outputs.filter(({ of }) => wanted.has(of));
    if (stores.length === 0) return undefined;
    // A reduction can go unused, as in a piece of a concatenation that is sliced away. The kernel's loops still need one.
    const reduction = this.#firstReduction;
    const reduces = ofKind(reachableFrom(valuesOf(stores)), 'reduce');
    const hasOne = !reduction || reduces.some((reduce) => !dependsOn(reduce, this.#reduced));
    return this.bodyOf(hasOne ? stores : [...stores, ...reduction.outputs], this.#reduced);
  }

  bodyOf(stores: readonly Store[], reduced: readonly Axis[]): KernelBody {
    return {
      kept: this.axes.filter((axis) => !reduced.includes(axis)),
      reduced,
      split: this.#split,
      band: this.#band,
      stores,
    };
  }

  /** Whether the kernel's store of `value` overwrites what `load` reads only after the same thread has read it. */
  isSafeInPlace(value: number, load: Load): boolean {
    const coincides = ({ of, buffer, index }: Output): boolean =>
      of === value && buffer === load.buffer && index.key === load.index.key;
    if (!this.outputs.some(coincides)) return false;
    if (!this.hasReductions || dependsOn(load, this.#reduced)) return true;
    // Every lane of a row reads what the loops use, and only one of them stores.
    const inLoops = valuesOf(this.outputs.filter(({ index }) => dependsOn(index, this.#reduced)));
    return !reachableFrom([...inLoops, ...ofKind([...this.exprs], 'reduce')]).includes(load);
  }

  get #firstReduction(): Member | undefined {
    return this.members.find(({ task }) => task.isLoop);
  }

  #forwarded(value: number, { key }: Index): Expr | undefined {
    const expr = this.#computed.get(`${value} ${key}`);
    if (!expr || !this.#sources.isPartial(value)) return expr;
    // A reader of only some of the thread's positions still gets the errors of the others.
    return alongWith(expr, valuesOf(this.outputs.filter((output) => output.of === value && output.value !== expr)));
  }

  #lowerMap(task: Task): Member | undefined {
    const { node } = task;
    const size = sizeOf(shapeOfTask(task));
    const reduction = this.#split || size !== this.resultSize ? undefined : this.#firstReduction;
    const positions = size === this.size ? this.#positions : reduction && this.#resultPositionsOf(reduction.task.node);
    const outputs = positions?.flatMap((at) => this.#outputsOf(node.results, this.lowering.nodeAt(node, at), at, size));
    return outputs && memberOf(task, outputs, this.#reduced, this.#split);
  }

  #resultPositionsOf(reduction: GraphNode): Index[] {
    const layout = countingLayout(reduction, 'kept');
    return this.#positions.map((position) => this.lowering.variables.locate(position, layout));
  }

  #lowerReduction(task: Task): Member | undefined {
    const { node, splitting } = task;
    if (sizeOf(node.shape) !== this.size || node.op.kind !== 'reduce') return undefined;
    const [size, results] = [resultSizeOf(node), this.#resultPositionsOf(node)];
    const reduced = this.axes.filter((axis) => !dependsOn(results[0] as Index, [axis]));
    const areDistinct = new Set(results.map(({ key }) => key)).size === results.length;
    const isBanded = splitting?.isBanded === true;
    const agrees = this.axes.every((axis) => (reduced.includes(axis) === this.#reduced.includes(axis)) !== isBanded);
    if (countOf(reduced) * size !== this.size || !areDistinct || (this.hasReductions && !agrees)) return undefined;

    const reducer = splitting?.reducer ?? node.op.reducer;
    const split = this.#split ?? (splitting && (this.#band ?? this.lowering.variables.axis(splitting.count)));
    const outputs = this.#positions.flatMap((position, at) => {
      const [expr, result] = [this.lowering.reduceAt(node, reducer, position, reduced), results[at] as Index];
      if (!splitting || !split) return this.#outputsOf(node.results, expr, result, size);
      return this.#outputsOf(splitting.partials, expr, result.plus(new Index(0, [[split, size]])), size * split.length);
    });
    if (!isBanded) return memberOf(task, outputs, reduced, split);
    this.#band = split;
    return memberOf(task, outputs, this.#reduced, undefined);
  }

  #outputsOf(values: readonly number[], expr: Expr, position: Index, size: number): Output[] {
    return values.map((of, at) => {
      const target = this.#sources.targetOf(of);
      return {
        of,
        position,
        buffer: this.#sources.values[target?.value ?? of] as Buffer,
        index: target ? this.lowering.variables.locate(position, target) : position,
        views: [target ?? denseLayout([size])],
        value: resultOf(expr, at, values.length),
      };
    });
  }
}

function valuesOf(stores: readonly Store[]): Expr[] {
  return stores.map(({ value }) => value);
}

function memberOf(task: Task, outputs: readonly Output[], reduced: readonly Axis[], split: Axis | undefined): Member {
  return { task, outputs, reduced, split, exprs: reachableFrom(valuesOf(outputs)) };
}

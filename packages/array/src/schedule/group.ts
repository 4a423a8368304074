// The tasks that share one kernel. A task joins if it can be computed at the kernel's positions, and needs the kernel's
// other tasks only at its own position.

import { dtypes } from '@cu/base';
import { type Axis, Index, type Term } from '../codegen/ir/affine.ts';
import { countOf } from '../codegen/ir/analysis.ts';
import {
  type Buffer,
  dependsOn,
  type Expr,
  indicesOf,
  type KernelBody,
  type Load,
  ofKind,
  reachableFrom,
  type Store,
  variablesOf,
} from '../codegen/ir/expr.ts';
import type { Reducer } from '../codegen/reducer.ts';
import { contiguousStrides, type Layout, type Shape, sizeOf } from '../core/layout.ts';
import {
  countingLayout,
  denseLayout,
  type GraphNode,
  type GraphStore,
  lengthsOf,
  resultSizeOf,
} from '../graph/graph.ts';
import { Lowering, resultOf, type Sources } from '../graph/lowering.ts';

/** Something that is computed once: a node's results, or a write to memory that exists. */
export type Task =
  | { readonly kind: 'map'; readonly node: GraphNode }
  | { readonly kind: 'reduce'; readonly node: GraphNode; readonly splitting?: Splitting }
  | { readonly kind: 'store'; readonly store: GraphStore };

/** A reduction that several blocks share. Each leaves an accumulator in the values `partials`, for another task. */
interface Splitting {
  readonly count: number;
  readonly reducer: Reducer;
  readonly partials: readonly number[];
}

/** A task as one kernel would compute it. */
export interface Member {
  readonly task: Task;
  readonly stores: readonly Store[];
  readonly reduced: readonly Axis[];
  /** All that its stores are computed from. */
  readonly exprs: readonly Expr[];
}

/** A device takes 4 KiB of parameters. This leaves room for a kernel's own sizes. */
const maxParamBytes = 3200;
/** Longer kernels take too long to compile, and run out of registers. */
const [maxExprs, maxReduces] = [640, 16];

/** The positions that a task visits. */
export function shapeOfTask(task: Task): Shape {
  if (task.kind === 'store') return task.store.target.shape;
  return task.kind === 'map' && task.node.op.kind === 'reduce' ? lengthsOf(task.node, 'kept') : task.node.shape;
}

/** One kernel, while it is being put together. */
export class Group {
  readonly members: Member[] = [];
  /** The groups that must run before it. */
  readonly after = new Set<Group>();
  /** Those of all its members. */
  readonly exprs = new Set<Expr>();
  readonly lowering: Lowering;
  readonly axes: readonly Axis[];
  /** How many positions it has. */
  readonly size: number;
  /** Whether no other task may join it. */
  isClosed = false;
  readonly #values: readonly Buffer[];
  /** Where a thread is in C order: at one position, or at all those along an axis that it takes whole. */
  readonly #positions: readonly Index[];
  #reduced: readonly Axis[] = [];
  #split: Axis | undefined;
  /** What its members compute, by value and then by index. */
  readonly #computed = new Map<number, Map<string, Expr>>();
  #hasMissed = false;

  /** `unrolledAxis` counts among the axes of `shape` that are longer than 1. */
  constructor(shape: Shape, sources: Omit<Sources, 'forwarded'>, unrolledAxis?: number) {
    this.size = sizeOf(shape);
    this.#values = sources.values;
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

  /** How many blocks share each of its reductions. */
  get splitCount(): number {
    return this.#split?.length ?? 1;
  }

  /** A task at this kernel's positions, if it can be computed there. Nothing changes until `add`. */
  lower(task: Task): Member | undefined {
    this.#hasMissed = false;
    const member = task.kind === 'reduce' ? this.#lowerReduction(task) : this.#lowerMap(task);
    if (!member || this.#hasMissed) return undefined;
    return { ...member, exprs: reachableFrom(member.stores.map(({ value }) => value)) };
  }

  /** Whether the kernel would be within its limits with one more member. */
  hasRoomFor(member: Member): boolean {
    const exprs = [...this.exprs, ...member.exprs.filter((expr) => !this.exprs.has(expr))];
    const storeIndices = [...this.members, member].flatMap(({ stores }) => stores.map(({ index }) => index));
    return isWithinLimits(exprs, storeIndices);
  }

  add(member: Member): void {
    const { task, stores, reduced } = member;
    this.members.push(member);
    this.#reduced = reduced;
    for (const expr of member.exprs) this.exprs.add(expr);
    if (task.kind === 'store') return;
    for (const { buffer, index, value } of stores) {
      const known = this.#computed.get(buffer.value) ?? new Map<string, Expr>();
      this.#computed.set(buffer.value, known.set(index.key, value));
      if (task.kind === 'reduce' && task.splitting) this.#split = index.terms.at(-1)?.[0] as Axis;
    }
  }

  /** The kernel that makes its writes, and stores those of its values that are `wanted`, unless there is nothing to do. */
  bodyFor(wanted: ReadonlySet<number>): KernelBody | undefined {
    const stores = this.members.flatMap(({ task, stores }) =>
      task.kind === 'store' ? stores : stores.filter(({ buffer }) => wanted.has(buffer.value)),
    );
    if (stores.length === 0) return undefined;
    // A reduction can go unused, as in a piece of a concatenation that is sliced away. The kernel's loops still need one.
    const reduction = this.members.find(({ task }) => task.kind === 'reduce');
    const hasOne = !reduction || reachableFrom(stores.map(({ value }) => value)).some(({ kind }) => kind === 'reduce');
    return this.bodyOf(hasOne ? stores : [...stores, ...reduction.stores], this.#reduced);
  }

  bodyOf(stores: readonly Store[], reduced: readonly Axis[]): KernelBody {
    return { kept: this.axes.filter((axis) => !reduced.includes(axis)), reduced, split: this.#split, stores };
  }

  /** Whether a store of the kernel can overwrite what `load` reads only after the same thread has read it. */
  isSafeInPlace({ stores }: Member, load: Load): boolean {
    if (!stores.some(({ buffer, index }) => buffer === load.buffer && index.key === load.index.key)) return false;
    if (!this.hasReductions || dependsOn(load, this.#reduced)) return true;
    // Every lane of a row reads what the loops use, and only one of them stores.
    const all = this.members.flatMap((member) => member.stores);
    const inLoops = all.filter(({ index }) => dependsOn(index, this.#reduced)).map(({ value }) => value);
    const reduces = ofKind(reachableFrom(all.map(({ value }) => value)), 'reduce');
    return !reachableFrom([...inLoops, ...reduces]).includes(load);
  }

  #forwarded(value: number, index: Index): Expr | undefined {
    const known = this.#computed.get(value);
    const expr = known?.get(index.key);
    if (known && !expr) this.#hasMissed = true;
    return expr;
  }

  #lowerMap(task: Exclude<Task, { kind: 'reduce' }>): Omit<Member, 'exprs'> | undefined {
    const { lowering } = this;
    const shape = shapeOfTask(task);
    const positions = sizeOf(shape) === this.size ? this.#positions : this.#resultPositions(sizeOf(shape));
    const stores = positions?.flatMap((position): Store[] => {
      if (task.kind === 'map')
        return this.#storesOf(task.node.results, lowering.nodeAt(task.node, position), position, sizeOf(shape));
      const { value, target } = task.store;
      const [buffer, index] = [this.#values[target.value] as Buffer, lowering.variables.locate(position, target)];
      return [{ buffer, index, views: [target], value: lowering.valueAt(value, position, denseLayout(shape)) }];
    });
    return stores && { task, stores, reduced: this.#reduced };
  }

  /** The positions among the results of its reductions, if those are `size`. */
  #resultPositions(size: number): Index[] | undefined {
    const first = this.members.find(({ task }) => task.kind === 'reduce')?.task as { node: GraphNode } | undefined;
    if (!first || this.#split || size !== this.resultSize) return undefined;
    return this.#positions.map((position) =>
      this.lowering.variables.locate(position, countingLayout(first.node, 'kept')),
    );
  }

  #lowerReduction(task: Extract<Task, { kind: 'reduce' }>): Omit<Member, 'exprs'> | undefined {
    const { node, splitting } = task;
    const { lowering } = this;
    const size = resultSizeOf(node);
    if (sizeOf(node.shape) !== this.size || node.op.kind !== 'reduce') return undefined;
    const results = this.#positions.map((position) =>
      lowering.variables.locate(position, countingLayout(node, 'kept')),
    );
    const reduced = this.axes.filter((axis) => !dependsOn(results[0] as Index, [axis]));
    const areDistinct = new Set(results.map(({ key }) => key)).size === results.length;
    const isSame =
      !this.hasReductions ||
      (reduced.length === this.#reduced.length && reduced.every((axis) => this.#reduced.includes(axis)));
    if (countOf(reduced) * size !== this.size || !areDistinct || !isSame) return undefined;

    const reducer = splitting?.reducer ?? node.op.reducer;
    const split = splitting && (this.#split ?? lowering.variables.axis(splitting.count));
    const stores = this.#positions.flatMap((position, at) => {
      const expr = lowering.reduceAt(node, reducer, position, reduced);
      const index = results[at] as Index;
      if (!splitting || !split) return this.#storesOf(node.results, expr, index, size);
      return this.#storesOf(splitting.partials, expr, index.plus(new Index(0, [[split, size]])), size * split.length);
    });
    return { task, stores, reduced };
  }

  #storesOf(values: readonly number[], expr: Expr, index: Index, size: number): Store[] {
    const views: Layout[] = [denseLayout([size])];
    return values.map((value, at) => ({
      buffer: this.#values[value] as Buffer,
      index,
      views,
      value: resultOf(expr, at, values.length),
    }));
  }
}

/** Whether one kernel can have these expressions, and stores at these indices. */
export function isWithinLimits(exprs: readonly Expr[], storeIndices: readonly Index[] = []): boolean {
  const own = [...storeIndices, ...exprs.flatMap(indicesOf)];
  const derived = [...variablesOf(own)].filter(({ kind }) => kind !== 'axis');
  const indices = [...own, ...derived.flatMap((variable) => ('source' in variable ? [variable.source] : []))];
  const sums = new Map(indices.map(({ stridesKey, terms }) => [stridesKey, terms.length + 1]));
  const strideCount = [...sums.values()].reduce((sum, count) => sum + count, 0);
  const scalarBytes = ofKind(exprs, 'scalar').reduce((sum, { dtype }) => sum + Math.max(8, dtypes[dtype].bytes), 0);
  const pieceCount = ofKind(exprs, 'choice').reduce((sum, { pieces }) => sum + pieces.length, 0);
  const paramBytes = scalarBytes + 8 * (indices.length + strideCount + pieceCount + 3 * derived.length);
  // A kernel has one slot to report a bad index in.
  const checks = new Set(ofKind(exprs, 'validity').map(({ variable }) => variable.lookup));
  const isShort = exprs.length <= maxExprs && ofKind(exprs, 'reduce').length <= maxReduces;
  return paramBytes <= maxParamBytes && isShort && checks.size <= 1;
}

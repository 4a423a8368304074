// Cuts a graph into kernels. Each task, in program order, joins a kernel that it shares data with, or starts a new one.

import { conversion } from '../codegen/formula.ts';
import { Analysis } from '../codegen/ir/analysis.ts';
import { type Buffer, type KernelBody, type Load, ofKind, reachableFrom } from '../codegen/ir/expr.ts';
import { reduceLoopNestOf } from '../codegen/reduce/loop-nest.ts';
import { tilingOf } from '../codegen/reduce/tiling.ts';
import { resumed, unfinished } from '../codegen/reducer.ts';
import { denseLayout, sizeOf } from '../core/layout.ts';
import { type Decisions, decide, maxUnrolledAxis } from '../graph/cost-model.ts';
import {
  addValue,
  componentsOf,
  type Graph,
  type GraphNode,
  type GraphStore,
  type Operand,
  parameterSlotOf,
  producersOf,
  resultSizeOf,
} from '../graph/graph.ts';
import { reductionOp } from '../graph/op.ts';
import { joinBands } from './bands.ts';
import { Group, type Member, shapeOfTask, type Task } from './group.ts';
import { isWithinLimits } from './kernel-limits.ts';

/** Tasks of up to this many positions share a kernel even if they share no data, to save a launch. */
const maxUnrelatedSize = 2 ** 18;
/** How many kernels, from the latest back, a task tries to join. */
const maxCandidates = 8;
/** Unrolling an axis must save this many instructions at each of this many positions. */
const [minUnrollSaving, minUnrollSize] = [8, 2 ** 14];

/** The kernels that compute a graph, in an order that they can run in. */
export function schedule(graph: Graph): KernelBody[] {
  const decisions = decide(graph);
  const indirect = new Set(graph.stores.filter(({ value }) => graph.results.includes(value)));
  const bandCounts = new Map<GraphNode, number>();
  for (;;) {
    const bodies = new Attempt(graph, decisions, indirect, bandCounts).run();
    if (bodies) return bodies;
  }
}

/**
 * One try at a schedule. If a task is too large for a kernel, a write cannot be ordered, or a reduction is better split in bands,
 * it adds to `decisions.stored`, `indirect` or `bandCounts`, and gives up. They only grow, so the tries end.
 */
class Attempt {
  readonly #graph: Graph;
  readonly #decisions: Decisions;
  /** The stores that would overwrite what is still to be read, so that their values go through new memory. */
  readonly #indirect: Set<GraphStore>;
  /** How many ways to split the reductions that may join a kernel over rows. */
  readonly #bandCounts: Map<GraphNode, number>;
  /** The graph's values, and then the partial results of reductions. */
  readonly #values: Buffer[];
  readonly #producers: readonly (GraphNode | undefined)[];
  #components: readonly number[] | undefined;
  readonly #groups: Group[] = [];
  readonly #groupOfValue = new Map<number, Group>();
  /** The stores, by the value that goes straight to each one's target. */
  readonly #storeOfValue = new Map<number, GraphStore>();

  constructor(graph: Graph, decisions: Decisions, indirect: Set<GraphStore>, bandCounts: Map<GraphNode, number>) {
    this.#graph = graph;
    this.#decisions = decisions;
    this.#indirect = indirect;
    this.#bandCounts = bandCounts;
    this.#values = [...graph.values];
    this.#producers = producersOf(graph.nodes);
    for (const store of graph.stores) if (!indirect.has(store)) this.#storeOfValue.set(store.value, store);
  }

  run(): KernelBody[] | undefined {
    const { stored, unrolled } = this.#decisions;
    for (const node of this.#graph.nodes) {
      const isLoop = node.op.kind === 'reduce' && !unrolled.has(node);
      if (stored.has(node) && !this.#place({ node, isLoop })) return undefined;
    }
    for (const store of this.#indirect) this.#copyTo(store);
    return this.#joinBands() && this.#orderWritesAfterReads() ? this.#bodies() : undefined;
  }

  /** Makes an indirect store in a kernel of its own, which reads only new memory and so can wait for any other. */
  #copyTo(store: GraphStore): void {
    const { dtype } = this.#values[store.value] as Buffer;
    const [{ shape }, copy] = [store.target, addValue(this.#values, dtype)];
    const operands = [{ value: store.value, ...denseLayout(shape) }];
    const node = { op: conversion([dtype]), shape, axes: 0, operands, results: [copy], firstScalar: 0 };
    this.#storeOfValue.set(copy, store);
    const [group, member] = this.#start({ node, isLoop: false });
    this.#groups.push(group);
    this.#enter(group, member);
  }

  #place(task: Task): boolean {
    const size = sizeOf(shapeOfTask(task));
    const fitting = this.#groups.filter((each) => each.size === size || each.resultSize === size);
    for (const group of fitting.slice(-maxCandidates).reverse()) {
      const member = group.lower(task);
      if (member && this.#mayJoin(group, member)) return this.#add(group, member);
    }

    let [group, member] = this.#start(task);
    const hasParts = this.#graph.nodes.length > 1;
    const axis = hasParts && size >= minUnrollSize ? axisToUnroll(group, member) : undefined;
    const [unrolledGroup, unrolledMember] = axis === undefined ? [] : this.#start(task, axis);
    if (unrolledMember && unrolledGroup?.hasRoomFor(unrolledMember)) [group, member] = [unrolledGroup, unrolledMember];
    if (hasParts && !group.hasRoomFor(member) && this.#storeMoreOf(group)) return false;
    this.#groups.push(group);
    return this.#add(group, member);
  }

  #start(task: Task, unrolledAxis?: number): [Group, Member] {
    const inlined = (value: number): GraphNode | undefined => {
      const node = this.#producers[value];
      return node && !this.#decisions.stored.has(node) ? node : undefined;
    };
    const targetOf = (value: number): Operand | undefined => this.#storeOfValue.get(value)?.target;
    const isPartial = (value: number): boolean => this.#decisions.partial.has(this.#producers[value] as GraphNode);
    const group = new Group(shapeOfTask(task), { values: this.#values, inlined, targetOf, isPartial }, unrolledAxis);
    return [group, group.lower(task) as Member];
  }

  #mayJoin(group: Group, member: Member): boolean {
    const { exprs } = member;
    const loads = ofKind(exprs, 'load');
    const sources = new Set(loads.map(({ of }) => this.#groupOfValue.get(of)));
    // This also refuses a task that needs one of the kernel's own values at another position, and so would load it.
    if ([...sources].some((source) => source?.runsAfter(group))) return false;

    const loaded = new Set(group.loads.map(({ of }) => of));
    const isRelated = exprs.some((expr) => group.exprs.has(expr)) || loads.some(({ of }) => loaded.has(of));
    // Tasks that share no data yet may have a reader in common, which can join only one kernel.
    const isNear =
      group.size <= maxUnrelatedSize || this.#componentOf(member) === this.#componentOf(group.members[0] as Member);
    const isPeer = isNear && sizeOf(shapeOfTask(member.task)) === group.size;
    return (isRelated || isPeer) && group.hasRoomFor(member);
  }

  #componentOf({ task }: Member): number | undefined {
    this.#components ??= componentsOf(this.#graph);
    return this.#components[task.node.results[0] as number];
  }

  #add(group: Group, member: Member): boolean {
    const { task } = member;
    const count = task.isLoop ? this.#splitCountOf(group, member, task.node) : 1;
    if (count === 1 || task.node.op.kind !== 'reduce') {
      this.#enter(group, member);
      return true;
    }
    // Each block leaves an accumulator, and reducing those is a task like any other.
    const { node } = task;
    const { name, reducer } = task.node.op;
    const { fields } = reducer.fold;
    const partials = fields.map((dtype) => addValue(this.#values, dtype));
    this.#enter(
      group,
      group.lower({ ...task, splitting: { count, reducer: unfinished(reducer), partials } }) as Member,
    );
    const shape = [count, resultSizeOf(node)];
    const rest: GraphNode = {
      op: reductionOp(name, conversion(fields), resumed(reducer)),
      shape,
      axes: 1,
      operands: partials.map((value) => ({ value, ...denseLayout(shape) })),
      results: node.results,
      firstScalar: parameterSlotOf(node),
    };
    return this.#place({ node: rest, isLoop: true });
  }

  #splitCountOf(group: Group, member: Member, node: GraphNode): number {
    if (group.hasReductions) return group.splitCount;
    if (this.#bandCounts.has(node)) return this.#bandCounts.get(node) as number;
    const nest = reduceLoopNestOf(new Analysis(group.bodyOf(member.outputs, member.reduced)));
    return nest.isAlongRows && this.#decisions.rowwise.has(node) ? 1 : tilingOf(nest).splits;
  }

  #enter(group: Group, member: Member): void {
    for (const { of } of ofKind(member.exprs, 'load')) {
      const source = this.#groupOfValue.get(of);
      if (source) group.after.add(source);
    }
    group.add(member);
    for (const { of } of member.outputs) this.#groupOfValue.set(of, group);
  }

  /** For a task that is too large alone: marks as stored its largest inlined node that fits a kernel. False if none is inlined. */
  #storeMoreOf({ lowering }: Group): boolean {
    const parts = [...lowering.inlined]
      .filter(([node]) => !this.#decisions.stored.has(node))
      .map(([node, places]) => {
        const exprs = reachableFrom([...places.values()].slice(0, 1));
        return { node, size: isWithinLimits(exprs) ? exprs.length * places.size : 0 };
      });
    const [largest] = parts.sort((a, b) => b.size - a.size);
    if (largest) this.#decisions.stored.add(largest.node);
    return largest !== undefined;
  }

  /** False if some reductions must first be split differently. */
  #joinBands(): boolean {
    const { size } = this.#bandCounts;
    for (const [node, count] of joinBands(this.#groups, (loads) => this.#wantedBy(loads))) {
      // The second step of a split reduction is a new node in each attempt.
      const isOfGraph = this.#producers[node.results[0] as number] === node;
      if (isOfGraph && !this.#bandCounts.has(node)) this.#bandCounts.set(node, count);
    }
    for (const group of this.#groups) for (const { of } of group.outputs) this.#groupOfValue.set(of, group);
    return this.#bandCounts.size === size;
  }

  /** The values that must be stored, if these are all the loads. */
  #wantedBy(loads: readonly Load[]): Set<number> {
    return new Set([...this.#graph.results, ...this.#storeOfValue.keys(), ...loads.map(({ of }) => of)]);
  }

  /** Puts each store after the kernels that read what it overwrites. If that would be a cycle, the store becomes indirect. */
  #orderWritesAfterReads(): boolean {
    const count = this.#indirect.size;
    for (const [value, store] of this.#storeOfValue) {
      const writer = this.#groupOfValue.get(value) as Group;
      for (const reader of store.clashes.length > 0 ? this.#groups : []) {
        const clashing = reader.loads.filter(({ of }) => store.clashes.includes(of));
        if (clashing.length === 0 || (reader === writer && clashing.every((load) => writer.isSafeInPlace(value, load))))
          continue;
        if (reader.runsAfter(writer)) this.#indirect.add(store);
        else writer.after.add(reader);
      }
    }
    return this.#indirect.size === count;
  }

  #bodies(): KernelBody[] {
    const wanted = this.#wantedBy(this.#groups.flatMap(({ loads }) => loads));
    const ordered = new Set<Group>();
    const visit = (group: Group): void => {
      if (ordered.has(group)) return;
      for (const earlier of group.after) visit(earlier);
      ordered.add(group);
    };
    for (const group of this.#groups) visit(group);
    return [...ordered].flatMap((group) => group.bodyFor(wanted) ?? []);
  }
}

/** A short axis along which costly work would be repeated, as a distance is for each of three coordinates. */
function axisToUnroll({ axes }: Group, member: Member): number | undefined {
  const calls = ofKind(member.exprs, 'call');
  const at = axes.findLastIndex((axis) => {
    if (axis.length > maxUnrolledAxis || member.reduced.includes(axis)) return false;
    const repeated = calls.filter(({ dependencies }) =>
      axes.every((each) => dependencies.has(each) !== (each === axis)),
    );
    return repeated.reduce((sum, { cost }) => sum + cost, 0) >= minUnrollSaving;
  });
  return at < 0 ? undefined : at;
}

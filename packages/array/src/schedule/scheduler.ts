// Cuts a graph into kernels. Each task, in program order, joins a kernel that it shares data with, or starts a new one.

import { conversion } from '../codegen/formula.ts';
import { Analysis } from '../codegen/ir/analysis.ts';
import { type Buffer, type KernelBody, type Load, ofKind, reachableFrom } from '../codegen/ir/expr.ts';
import { reduceLoopNestOf } from '../codegen/reduce/loop-nest.ts';
import { tilingOf } from '../codegen/reduce/tiling.ts';
import { resumed, unfinished } from '../codegen/reducer.ts';
import { partCount } from '../core/dtype.ts';
import { sizeOf } from '../core/layout.ts';
import { type Decisions, decide, maxUnrolledAxis } from '../graph/cost-model.ts';
import {
  addValue,
  componentsOf,
  denseLayout,
  type Graph,
  type GraphNode,
  type GraphStore,
  producersOf,
  resultSizeOf,
} from '../graph/graph.ts';
import { reductionOp } from '../graph/op.ts';
import { Group, isWithinLimits, type Member, shapeOfTask, type Task } from './group.ts';

/** Tasks of up to this many positions share a kernel even if they share no data, to save a launch. */
const maxUnrelatedSize = 2 ** 18;
/** How many kernels, from the latest back, a task tries to join. */
const maxCandidates = 8;
/** Unrolling an axis must save this many instructions at each of this many positions. */
const [minUnrollSaving, minUnrollSize] = [8, 2 ** 14];

/** The kernels that compute a graph, in an order that they can run in. */
export function schedule(graph: Graph): KernelBody[] {
  const decisions = decide(graph);
  const indirect = new Set<GraphStore>();
  for (;;) {
    const bodies = new Attempt(graph, decisions, indirect).run();
    if (bodies) return bodies;
  }
}

/** One try at a schedule. If it meets a kernel that cannot be, it has more stored, and gives up. */
class Attempt {
  readonly #graph: Graph;
  readonly #decisions: Decisions;
  /** The stores that would overwrite what is still to be read, so that their values go through new memory. */
  readonly #indirect: Set<GraphStore>;
  /** The graph's values, and then the partial results of reductions. */
  readonly #values: Buffer[];
  readonly #producers: readonly (GraphNode | undefined)[];
  #components: readonly number[] | undefined;
  readonly #groups: Group[] = [];
  readonly #groupOfValue = new Map<number, Group>();
  readonly #loads = new Map<Group, Set<Load>>();

  constructor(graph: Graph, decisions: Decisions, indirect: Set<GraphStore>) {
    this.#graph = graph;
    this.#decisions = decisions;
    this.#indirect = indirect;
    this.#values = [...graph.values];
    this.#producers = producersOf(graph.nodes);
  }

  run(): KernelBody[] | undefined {
    const { nodes, stores } = this.#graph;
    const { stored, unrolled } = this.#decisions;
    for (const node of nodes) {
      const kind = node.op.kind === 'reduce' && !unrolled.has(node) ? 'reduce' : 'map';
      if (stored.has(node) && !this.#place({ kind, node })) return undefined;
    }
    for (const store of stores) if (!this.#place({ kind: 'store', store })) return undefined;
    return this.#orderWritesAfterReads() ? this.#bodies() : undefined;
  }

  #place(task: Task): boolean {
    const isAlone = task.kind === 'store' && this.#indirect.has(task.store);
    const size = sizeOf(shapeOfTask(task));
    const fitting = this.#groups.filter((each) => !each.isClosed && (each.size === size || each.resultSize === size));
    for (const group of isAlone ? [] : fitting.slice(-maxCandidates).reverse()) {
      const member = group.lower(task);
      if (member && this.#mayJoin(group, member)) return this.#add(group, member);
    }

    let [group, member] = this.#start(task);
    const hasParts = this.#graph.nodes.length > 1;
    const axis = hasParts && size >= minUnrollSize ? axisToUnroll(group, member) : undefined;
    const [unrolledGroup, unrolledMember] = axis === undefined ? [] : this.#start(task, axis);
    if (unrolledMember && unrolledGroup?.hasRoomFor(unrolledMember)) [group, member] = [unrolledGroup, unrolledMember];
    if (hasParts && !group.hasRoomFor(member) && this.#storeMoreOf(group, task)) return false;
    group.isClosed = isAlone;
    this.#groups.push(group);
    return this.#add(group, member);
  }

  #start(task: Task, unrolledAxis?: number): [Group, Member] {
    const inlined = (value: number): GraphNode | undefined => {
      const node = this.#producers[value];
      return node && !this.#decisions.stored.has(node) ? node : undefined;
    };
    const group = new Group(shapeOfTask(task), { values: this.#values, inlined }, unrolledAxis);
    return [group, group.lower(task) as Member];
  }

  #mayJoin(group: Group, member: Member): boolean {
    const { exprs } = member;
    const loads = ofKind(exprs, 'load');
    const sources = new Set(loads.map(({ buffer }) => this.#groupOfValue.get(buffer.value)));
    if ([...sources].some((source) => source && runsAfter(source, group))) return false;

    const own = group.exprs;
    const buffers = new Set(Array.from(this.#loads.get(group) ?? [], ({ buffer }) => buffer));
    const isRelated = exprs.some((expr) => own.has(expr)) || loads.some(({ buffer }) => buffers.has(buffer));
    // Tasks that share no data yet may have a reader in common, which can join only one kernel.
    const isNear =
      group.size <= maxUnrelatedSize || this.#componentOf(member) === this.#componentOf(group.members[0] as Member);
    const isPeer = isNear && sizeOf(shapeOfTask(member.task)) === group.size;
    return (isRelated || isPeer) && group.hasRoomFor(member);
  }

  #componentOf({ task }: Member): number | undefined {
    this.#components ??= componentsOf(this.#graph);
    return this.#components[task.kind === 'store' ? task.store.value : (task.node.results[0] as number)];
  }

  #add(group: Group, member: Member): boolean {
    const { task } = member;
    const count = task.kind === 'reduce' ? this.#splitCountOf(group, member, task.node) : 1;
    if (task.kind !== 'reduce' || count === 1 || task.node.op.kind !== 'reduce') {
      this.#enter(group, member);
      return true;
    }
    // Each block leaves an accumulator, and reducing those is a task like any other.
    const { node } = task;
    const { name, reducer, scalars } = task.node.op;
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
      firstScalar: scalars.reduce((slot, dtype) => slot + partCount(dtype), node.firstScalar - 1),
    };
    return this.#place({ kind: 'reduce', node: rest });
  }

  #splitCountOf(group: Group, member: Member, node: GraphNode): number {
    if (group.hasReductions || this.#decisions.rowwise.has(node)) return group.splitCount;
    return tilingOf(reduceLoopNestOf(new Analysis(group.bodyOf(member.stores, member.reduced)))).splits;
  }

  #enter(group: Group, member: Member): void {
    const loads = this.#loads.get(group) ?? new Set();
    this.#loads.set(group, loads);
    for (const load of ofKind(member.exprs, 'load')) {
      loads.add(load);
      const source = this.#groupOfValue.get(load.buffer.value);
      if (source) group.after.add(source);
    }
    group.add(member);
    if (member.task.kind !== 'store')
      for (const { buffer } of member.stores) this.#groupOfValue.set(buffer.value, group);
  }

  /** For a task that is too large alone: has the largest part of it stored that one kernel can take, if there is one. */
  #storeMoreOf({ lowering }: Group, task: Task): boolean {
    const isPart = (node: GraphNode): boolean =>
      !this.#decisions.stored.has(node) && !(task.kind === 'store' && node.results.includes(task.store.value));
    const parts = [...lowering.inlined]
      .filter(([node]) => isPart(node))
      .map(([node, places]) => {
        const exprs = reachableFrom([...places.values()].slice(0, 1));
        return { node, size: isWithinLimits(exprs) ? exprs.length * places.size : 0 };
      });
    const [largest] = parts.sort((a, b) => b.size - a.size);
    if (largest) this.#decisions.stored.add(largest.node);
    return largest !== undefined;
  }

  /** Puts each store after the kernels that read what it overwrites. Where that cannot be, it makes the store indirect. */
  #orderWritesAfterReads(): boolean {
    const count = this.#indirect.size;
    for (const writer of this.#groups) {
      for (const member of writer.members) {
        if (member.task.kind !== 'store') continue;
        const { store } = member.task;
        for (const [reader, loads] of this.#loads) {
          const clashing = [...loads].filter(({ buffer }) => store.clashes.includes(buffer.value));
          if (clashing.length === 0) continue;
          if (
            reader === writer
              ? clashing.every((load) => writer.isSafeInPlace(member, load))
              : !runsAfter(reader, writer)
          ) {
            if (reader !== writer) writer.after.add(reader);
            continue;
          }
          this.#indirect.add(store);
          this.#decisions.stored.add(this.#producers[store.value] as GraphNode);
        }
      }
    }
    return this.#indirect.size === count;
  }

  #bodies(): KernelBody[] {
    const wanted = new Set(this.#graph.results);
    for (const loads of this.#loads.values()) for (const { buffer } of loads) wanted.add(buffer.value);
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

/** Whether `later` is `earlier`, or has to wait for it. */
function runsAfter(later: Group, earlier: Group): boolean {
  const found = new Set([later]);
  for (const group of found) for (const each of group.after) found.add(each);
  return found.has(earlier);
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

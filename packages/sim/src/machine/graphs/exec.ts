import { hex } from '../../executor/errors.ts';
import { refuse } from '../common/refusal.ts';
import { whereabouts } from '../common/whereabouts.ts';
import type { Caller, Context, Stream } from '../contexts/context.ts';
import { paddedBytes } from '../memory/allocation.ts';
import type { GraphMemory } from '../memory/graph-memory.ts';
import type { GraphLaunch } from '../races/activity.ts';
import type { Backlog } from '../scheduling/backlog.ts';
import { type Operation, Queue } from '../scheduling/operation.ts';
import { type Graph, type GraphNode, leavesOf, type UpdateError, type Work } from './graph.ts';

/** What a launch needs of the call that makes it. */
interface Launcher {
  readonly caller: Caller;
  readonly state: { readonly backlog: Backlog };
  enqueue(stream: Stream, task: undefined, after: (Operation | undefined)[]): Operation;
}

/** A node, as an executable graph has it. */
export interface Step {
  /** The node that it was instantiated from, by which calls name it even after an update. */
  readonly node: GraphNode;
  /** The chain of nodes, each depending on the last, that it is part of. A launch makes a queue for each. */
  readonly branch: number;
  work: Work;
  isEnabled: boolean;
}

function stepsOf({ nodes }: Graph): Step[] {
  const branchEndingAt = new Map<GraphNode, number>();
  return nodes.map((node) => {
    const previous = node.dependencies.find((earlier) => branchEndingAt.has(earlier));
    const branch = previous ? (branchEndingAt.get(previous) as number) : branchEndingAt.size;
    if (previous) branchEndingAt.delete(previous);
    branchEndingAt.set(node, branch);
    return { node, branch, work: node.work, isEnabled: true };
  });
}

/** A `CUgraphExec`. */
export class GraphExec {
  readonly steps: readonly Step[];
  /** The graph whose work it was last given. */
  source: Graph;
  /** The end of its latest launch. */
  #last: Operation | undefined;

  constructor(
    readonly handle: number,
    readonly context: Context,
    graph: Graph,
    /** Whether a launch frees what the one before left allocated. */
    readonly freesOnLaunch: boolean,
  ) {
    this.steps = stepsOf(graph);
    this.source = graph;
    this.#hold();
  }

  /** Takes the work of a graph that has the same shape, or refuses and changes nothing. */
  update(graph: Graph, by: string): void {
    const nodes = counterparts(
      this.steps.map(({ node }) => node),
      graph.nodes,
    );
    for (const [index, { work }] of nodes.entries()) checkReplacement((this.steps[index] as Step).work, work);
    const [previous, allocated] = [this.source, this.#allocated()];
    for (const [index, step] of this.steps.entries()) step.work = (nodes[index] as GraphNode).work;
    this.source = graph;
    this.#hold();
    previous.instanceCount--;
    for (const memory of allocated) memory.letGo(by);
  }

  end(by: string): void {
    this.source.instanceCount--;
    for (const memory of this.#allocated()) memory.letGo(by);
  }

  /** What an earlier launch has allocated, and nothing has freed. */
  leftovers(): GraphMemory[] {
    return this.#allocated().filter(({ isLive }) => isLive);
  }

  /** The most that a launch has allocated at once. Refuses if it would free what is not allocated. */
  peakBytes(): number {
    const made = new Set<GraphMemory>();
    let [bytes, peak] = [0, 0];
    for (const { work } of this.steps) {
      const { kind, memory } = work;
      if (!memory) continue;
      if (kind === 'allocation') made.add(memory);
      else if (!made.has(memory) && !memory.isLive) {
        refuse('INVALID_VALUE', `The graph frees ${memory.life}, which is not allocated now.`);
      }
      bytes += paddedBytes(memory.life.byteCount) * (kind === 'allocation' ? 1 : -1);
      peak = Math.max(peak, bytes);
    }
    return peak;
  }

  /** Makes `stream` wait for its latest launch. */
  follow(call: Launcher, stream: Stream): Operation {
    return call.enqueue(stream, undefined, [this.#last]);
  }

  /** Queues the nodes as they are now, between two operations of `stream`. Nothing but their edges orders them. */
  launch(call: Launcher, stream: Stream): void {
    const { backlog } = call.state;
    const launch: GraphLaunch = { name: `graph ${hex(this.handle)}`, by: whereabouts(call.caller) };
    const start = this.follow(call, stream);
    const queues: Queue[] = [];
    const ends: Operation[] = [];
    for (const { node, branch, work, isEnabled } of this.steps) {
      const isRoot = node.dependencies.length === 0;
      // A disabled node matters only for the order that it passes on.
      if (isRoot && !isEnabled) {
        ends.push(start);
        continue;
      }
      const queue = queues[branch] ?? new Queue(stream, branch);
      queues[branch] = queue;
      const after = isRoot ? [start] : node.dependencies.map(({ index }) => ends[index]);
      for (const task of isEnabled ? work.tasks(call.caller) : [undefined]) {
        if (task?.activity) task.activity.node = { launch, index: node.index };
        backlog.enqueue(queue, task, after, 0);
      }
      ends.push(queue.last as Operation);
    }
    this.#last = call.enqueue(
      stream,
      undefined,
      queues.flatMap(({ last }) => last ?? []),
    );
  }

  #allocated(): GraphMemory[] {
    return this.steps.filter(({ work }) => work.kind === 'allocation').map(({ work }) => work.memory as GraphMemory);
  }

  #hold(): void {
    this.source.instanceCount++;
    for (const memory of this.#allocated()) memory.hold();
  }
}

function refuseUpdate(reason: UpdateError, detail: string): never {
  refuse('GRAPH_EXEC_UPDATE_FAILURE', `The reason is CU_GRAPH_EXEC_UPDATE_ERROR_${reason}.\n${detail}`);
}

/** For each node of `old`, its like in `next`. The driver pairs the leaves in order, and then their dependencies. */
function counterparts(old: readonly GraphNode[], next: readonly GraphNode[]): GraphNode[] {
  if (old.length !== next.length) {
    refuseUpdate('TOPOLOGY_CHANGED', `There were ${old.length} nodes, and now there are ${next.length}.`);
  }
  const paired = new Map<GraphNode, GraphNode>();
  const pair = (before: readonly GraphNode[], after: readonly GraphNode[]): void => {
    const fits =
      before.length === after.length && before.every((node, i) => (paired.get(node) ?? after[i]) === after[i]);
    if (!fits) refuseUpdate('TOPOLOGY_CHANGED', 'The nodes depend on each other in another way.');
    for (const [i, node] of before.entries()) paired.set(node, after[i] as GraphNode);
  };
  pair(leavesOf(old), leavesOf(next));
  for (const node of old.toReversed()) pair(node.dependencies, (paired.get(node) as GraphNode).dependencies);
  return old.map((node) => paired.get(node) as GraphNode);
}

/** Refuses unless `next` may take the place of `old`. */
function checkReplacement(old: Work, next: Work): void {
  const which = `The ${next.kind} that was recorded by ${next.by}`;
  if (old.kind !== next.kind) refuseUpdate('NODE_TYPE_CHANGED', `${which} replaces a node of the kind "${old.kind}".`);
  const [before, after] = [old.fixed?.() ?? {}, next.fixed?.() ?? {}];
  for (const reason of Object.keys(before) as UpdateError[]) {
    if (before[reason] !== after[reason])
      refuseUpdate(reason, `${which} is ${after[reason]}, and was ${before[reason]}.`);
  }
}

import type { Caller } from '../contexts/context.ts';
import type { GraphMemory } from '../memory/graph-memory.ts';
import type { LoadedFunction } from '../modules/module.ts';
import type { Activity } from '../races/activity.ts';
import type { Task } from '../scheduling/operation.ts';

/** The ends of the names of `CU_GRAPH_EXEC_UPDATE_ERROR_*`. */
export type UpdateError =
  `${'TOPOLOGY' | 'NODE_TYPE' | 'PARAMETERS' | 'ATTRIBUTES'}_CHANGED` | 'UNSUPPORTED_FUNCTION_CHANGE';

/** What a call asks of a stream, checked and ready. It is queued at once, or at each launch of a graph that keeps it. */
export interface Work {
  readonly kind: Activity['kind'];
  /** Who asked for it. */
  readonly by: string;
  /** The kernel of a launch. */
  readonly fn?: LoadedFunction;
  /** What an allocation or a free is of. */
  readonly memory?: GraphMemory;
  /** What an update of a graph must leave as it is, in words, by the error that a change gives. */
  fixed?(): Partial<Record<UpdateError, string>>;
  /** For a picture of a graph. */
  describeSize(): string;
  /** What to queue, in order, to do it once. */
  tasks(caller: Caller): Task[];
}

/** A `CUgraphNode`. */
export interface GraphNode {
  readonly graph: Graph;
  /** Its place among its graph's nodes, which is after all that it depends on. */
  readonly index: number;
  readonly dependencies: readonly GraphNode[];
  readonly work: Work;
}

/** The nodes that no other depends on. */
export function leavesOf(nodes: readonly GraphNode[]): GraphNode[] {
  const inner = new Set(nodes.flatMap(({ dependencies }) => dependencies));
  return nodes.filter((node) => !inner.has(node));
}

/** A `CUgraph`: work, and the edges that order it. */
export class Graph {
  readonly nodes: GraphNode[] = [];
  /** The handles that have been given out for its nodes, which end with it. */
  readonly nodeHandles: number[] = [];
  /** How many executable graphs have its nodes. */
  instanceCount = 0;
  /** For each memory that it allocates or frees, which of the two it does last. */
  readonly #memory = new Map<GraphMemory, Work['kind']>();

  /** Whether it allocates or frees. */
  get hasMemoryNodes(): boolean {
    return this.#memory.size > 0;
  }

  /** Whether it has a node that frees `memory`, or the graph that allocates that has one. */
  frees(memory: GraphMemory): boolean {
    return memory.isTemporary || this.#memory.get(memory) === 'free';
  }

  add(work: Work, dependencies: readonly GraphNode[]): GraphNode {
    const node = { graph: this, index: this.nodes.length, dependencies, work };
    this.nodes.push(node);
    const { kind, memory } = work;
    if (!memory) return node;
    if (kind === 'allocation') memory.hold();
    else if (this.#memory.has(memory)) memory.isTemporary = true;
    this.#memory.set(memory, kind);
    return node;
  }

  end(by: string): void {
    for (const { work } of this.nodes) if (work.kind === 'allocation') work.memory?.letGo(by);
  }
}

import { cleanUp } from '@cu/base';
import { type ContextState, graphKinds, type LedgerEntry, profiling, type StreamState } from '@cu/context/internal';
import type { Backend, GraphExecHandle, GraphNodeHandle } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import type { Code } from '@cu/module/internal';
import type { Backlog } from './backlog.ts';

/** Nothing signals that the program has dropped a module, so past this many the graphs release them all. */
const maxModules = 64;

/** An instantiated graph of kernel nodes. A launch of it takes a copy of their values, so it can be set again at once. */
interface NodeGraph {
  readonly exec: GraphExecHandle;
  readonly nodes: readonly GraphNodeHandle[];
  readonly chainCount: number;
  /** The nodes from here on are disabled. */
  enabledCount: number;
}

/** A batch's graphs: their sizes are powers of two, and each is built when it is first needed. */
export class Graphs {
  readonly #context: ContextState;
  #graphs: NodeGraph[] = [];
  #entries: LedgerEntry[] = [];
  /** The modules whose kernels the nodes may name. A disabled node keeps its kernel. */
  readonly #modules = new Set<Code>();
  #lastModule: Code | undefined;

  constructor(context: ContextState) {
    this.#context = context;
  }

  /** Keeps a module loaded for as long as a node may name one of its kernels. */
  keep(code: Code): void {
    if (code === this.#lastModule) return;
    if (!this.#modules.has(code)) code.retain();
    this.#modules.add(code);
    this.#lastModule = code;
  }

  /** Enqueues all of a backlog as one graph, of which at most `maxChains` nodes run at once. */
  launch(backlog: Backlog, stream: StreamState, maxChains: number): void {
    // A Worker that exits unloads its modules, whatever keeps them.
    for (const code of this.#modules) if (!code.entry.isLive) return;
    const size = 2 ** (32 - Math.clz32(backlog.count - 1));
    const chainCount = Math.min(size, maxChains);
    backlog.sort();
    stream.enqueue((cu, streamHandle) => {
      let graph = this.#graphs.find((known) => known.nodes.length === size && known.chainCount === chainCount);
      if (graph) setNodes(cu, graph, backlog);
      else graph = this.#build(cu, size, chainCount, backlog);
      enableFirst(cu, graph, backlog.count);
      const { exec } = graph;
      if (profiling.profiler) stream.perform(backlog.describe(), () => cu.cuGraphLaunch(exec, streamHandle));
      else cu.cuGraphLaunch(exec, streamHandle);
    });
    backlog.noteLaunchesOn(stream);
  }

  /** Starts afresh if that lets a module be unloaded. Call it when no launch is waiting. */
  tidy(): void {
    const modules = [...this.#modules];
    if (modules.length > maxModules || modules.some(({ hold }) => hold?.ended)) this.clear();
  }

  /** Destroys the graphs, whose launches go on, and lets go of the modules. */
  clear(): void {
    const context = this.#context;
    const steps = [
      ...this.#entries.toReversed().map((entry) => () => context.enterAndDisown(entry)),
      ...Array.from(this.#modules, (code) => () => code.release()),
    ];
    this.#entries = [];
    this.#graphs = [];
    this.#modules.clear();
    this.#lastModule = undefined;
    cleanUp(steps);
  }

  #build(cu: Backend, size: number, chainCount: number, backlog: Backlog): NodeGraph {
    const context = this.#context;
    const handle = cu.cuGraphCreate(0);
    const entry = context.ownInternal(graphKinds.graph, handle);
    try {
      const nodes: GraphNodeHandle[] = [];
      for (let position = 0; position < size; position++) {
        const after = position < chainCount ? [] : [nodes[position - chainCount] as GraphNodeHandle];
        nodes.push(
          cu.cuGraphAddKernelNode(handle, after, after.length, backlog.at(Math.min(position, backlog.count - 1))),
        );
      }
      const exec = cu.cuGraphInstantiateWithFlags(handle, 0);
      // The nodes are named by their handles in the first graph, so that stays too.
      this.#entries.push(entry, context.ownInternal(graphKinds.executable, exec));
      const graph = { exec, nodes, chainCount, enabledCount: size };
      this.#graphs.push(graph);
      return graph;
    } catch (error) {
      cleanUp([() => context.disown(entry)]);
      throw error;
    }
  }
}

function setNodes(cu: Backend, { exec, nodes }: NodeGraph, backlog: Backlog): void {
  const { setKernelNode } = cu[internals];
  for (let position = 0; position < backlog.count; position++) {
    const node = nodes[position] as GraphNodeHandle;
    const params = backlog.at(position);
    if (!setKernelNode?.(exec, node, params)) cu.cuGraphExecKernelNodeSetParams(exec, node, params);
  }
}

function enableFirst(cu: Backend, graph: NodeGraph, count: number): void {
  while (graph.enabledCount !== count) {
    const enables = graph.enabledCount < count;
    const node = graph.nodes[graph.enabledCount - (enables ? 0 : 1)] as GraphNodeHandle;
    cu.cuGraphNodeSetEnabled(graph.exec, node, enables ? 1 : 0);
    graph.enabledCount += enables ? 1 : -1;
  }
}

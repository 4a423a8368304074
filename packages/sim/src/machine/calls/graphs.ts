import { writeFileSync } from 'node:fs';
import { GraphDotFlag, GraphInstantiateFlag } from '@cu/driver';
import { refuse } from '../common/refusal.ts';
import { toDot } from '../graphs/dot.ts';
import { GraphExec, type Step } from '../graphs/exec.ts';
import type { Work } from '../graphs/graph.ts';
import { Graph } from '../graphs/graph.ts';
import { graphPoolOf } from '../memory/graph-memory.ts';
import { memoryWork, outOfMemory, reclaim } from '../state/allocating.ts';
import type { Call } from '../state/call.ts';
import type { Handlers } from './handlers.ts';
import { nodeWork } from './launch.ts';

const { AUTO_FREE_ON_LAUNCH } = GraphInstantiateFlag;
/** Only a hint on a GPU. */
const useNodePriority = 8;
const simulatedFlags = [0, AUTO_FREE_ON_LAUNCH, useNodePriority, AUTO_FREE_ON_LAUNCH | useNodePriority];

function stepOf(call: Call, execHandle: number, nodeHandle: number): Step {
  if (execHandle === 0) refuse('INVALID_VALUE', 'The executable graph is NULL.');
  const [exec, node] = [call.graphExec(execHandle), call.graphNode(nodeHandle)];
  const step = exec.steps[node.index];
  return step?.node === node ? step : refuse('INVALID_VALUE', 'The executable graph was not made from that node.');
}

function requireFreeInstance(graph: Graph): void {
  if (graph.instanceCount === 0 || !graph.hasMemoryNodes) return;
  refuse('NOT_SUPPORTED', 'A graph that allocates or frees can have only one executable graph at a time.');
}

/** A graph does not keep the modules of its kernels loaded. */
function requireLoaded({ fn, by }: Work): void {
  if (!fn || fn.module.program) return;
  refuse('INVALID_HANDLE', `The launch of ${fn.kernel.name} that was recorded by ${by} is of a module that has ended.`);
}

/** Making, changing and launching graphs. */
export const graphCalls = {
  cuGraphCreate(call, flags) {
    call.requireInit();
    if (flags !== 0) refuse('INVALID_VALUE', 'The flags must be 0.');
    return call.state.graphs.register(new Graph());
  },

  cuGraphDestroy(call, handle) {
    const graph = call.graph(handle);
    for (const node of graph.nodeHandles) call.state.graphNodes.delete(node);
    call.state.graphs.delete(handle);
    graph.end(call.caller.name);
  },

  cuGraphAddKernelNode(call, handle, given, count, params) {
    const graph = call.graph(handle);
    const dependencies = given.slice(0, count).map((node) => call.graphNode(node));
    if (dependencies.some((node) => node.graph !== graph)) refuse('INVALID_VALUE', 'A dependency is in another graph.');
    if (new Set(dependencies).size < count) refuse('INVALID_VALUE', 'A dependency is given twice.');
    const node = call.state.graphNodes.register(graph.add(nodeWork(call, params), dependencies));
    graph.nodeHandles.push(node);
    return node;
  },

  cuGraphDebugDotPrint(call, handle, path, flags) {
    if (handle === 0) refuse('INVALID_VALUE', 'The graph is NULL.');
    const text = toDot(call.graph(handle), (flags & GraphDotFlag.VERBOSE) !== 0);
    try {
      writeFileSync(path, text);
    } catch (error) {
      refuse('OPERATING_SYSTEM', (error as Error).message);
    }
  },

  cuGraphInstantiateWithFlags(call, handle, flags) {
    const context = call.current();
    const graph = call.graph(handle);
    if (!simulatedFlags.includes(flags)) refuse('INVALID_VALUE', 'The simulator has no such flag for this call.');
    requireFreeInstance(graph);
    for (const { work } of graph.nodes) requireLoaded(work);
    const { graphExecs } = call.state;
    const exec = graphExecs.add((handle) => new GraphExec(handle, context, graph, (flags & AUTO_FREE_ON_LAUNCH) !== 0));
    return context.own(exec, (by) => exec.end(by)).handle;
  },

  cuGraphExecDestroy(call, handle) {
    const exec = call.graphExec(handle);
    exec.context.end(exec, call.caller.name);
    call.state.graphExecs.delete(handle);
  },

  cuGraphUpload(call, handle, stream) {
    call.graphExec(handle);
    call.enqueue(call.uncapturedStream(stream));
  },

  *cuGraphLaunch(call, handle, streamHandle) {
    const [exec, stream] = [call.graphExec(handle), call.uncapturedStream(streamHandle)];
    for (const { work, isEnabled } of exec.steps) if (isEnabled) requireLoaded(work);
    const leftovers = exec.leftovers();
    if (leftovers[0] && !exec.freesOnLaunch) {
      refuse('INVALID_VALUE', `An earlier launch made ${leftovers[0].life}, which has not been freed.`);
    }
    if (leftovers.length > 0) exec.follow(call, stream);
    for (const memory of leftovers) call.submit(stream, memoryWork(call, 'free', memory));
    const { device } = exec.context;
    const peakBytes = exec.peakBytes();
    if (peakBytes > graphPoolOf(device).availableBytes) yield* reclaim(call, device, peakBytes);
    if (peakBytes > graphPoolOf(device).availableBytes) outOfMemory(device, peakBytes);
    exec.launch(call, stream);
  },

  cuGraphExecUpdate(call, execHandle, graphHandle) {
    const [exec, graph] = [call.graphExec(execHandle), call.graph(graphHandle)];
    if (graph !== exec.source) requireFreeInstance(graph);
    exec.update(graph, call.caller.name);
  },

  cuGraphExecKernelNodeSetParams(call, exec, node, params) {
    const step = stepOf(call, exec, node);
    const work = nodeWork(call, params);
    const [before, after] = [step.work.fn?.module.context, work.fn?.module.context];
    if (before !== after) {
      refuse('INVALID_VALUE', `The node's kernel was loaded in ${before}, and this one in ${after}.`);
    }
    step.work = work;
  },

  cuGraphNodeSetEnabled(call, exec, node, isEnabled) {
    stepOf(call, exec, node).isEnabled = isEnabled !== 0;
  },

  cuDeviceGraphMemTrim: (call, ordinal) => graphPoolOf(call.device(ordinal)).trim(),
} satisfies Partial<Handlers>;

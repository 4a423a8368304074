// Whether an executable graph can take the work of another graph, and which node's work goes where.

import { refuse } from '../common/refusal.ts';
import type { UpdateError, Work } from './graph.ts';
import { type GraphNode, leavesOf } from './graph.ts';

function refuseUpdate(reason: UpdateError, detail: string): never {
  refuse('GRAPH_EXEC_UPDATE_FAILURE', `The reason is CU_GRAPH_EXEC_UPDATE_ERROR_${reason}.\n${detail}`);
}

/** For each node of `old`, its like in `next`. The driver pairs the leaves in order, and then their dependencies. */
export function counterparts(old: readonly GraphNode[], next: readonly GraphNode[]): GraphNode[] {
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
export function checkReplacement(old: Work, next: Work): void {
  const which = `The ${next.kind} that was recorded by ${next.by}`;
  if (old.kind !== next.kind) refuseUpdate('NODE_TYPE_CHANGED', `${which} replaces a node of the kind "${old.kind}".`);
  const [before, after] = [old.fixed?.() ?? {}, next.fixed?.() ?? {}];
  for (const reason of Object.keys(before) as UpdateError[]) {
    if (before[reason] !== after[reason])
      refuseUpdate(reason, `${which} is ${after[reason]}, and was ${before[reason]}.`);
  }
}

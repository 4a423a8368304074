import type { Graph, Work } from './graph.ts';

const looks = {
  launch: { shape: 'octagon', title: '' },
  collective: { shape: 'octagon', title: 'NCCL' },
  copy: { shape: 'trapezium', title: 'MEMCPY' },
  fill: { shape: 'invtrapezium', title: 'MEMSET' },
  allocation: { shape: 'rectangle', title: 'MEM_ALLOC' },
  free: { shape: 'rectangle', title: 'MEM_FREE' },
} satisfies Record<Work['kind'], object>;

const idOf = (index: number): string => `"graph_1_node_${index}"`;

/** A graph in Graphviz's language, with the driver's names and shapes. No name of PTX needs escaping. */
export function toDot({ nodes }: Graph, isVerbose: boolean): string {
  const boxes = nodes.map(({ index, work }) => {
    const { shape, title } = looks[work.kind];
    const lines = [index, work.fn?.kernel.name ?? title, ...(isVerbose ? [work.describeSize()] : [])];
    return `${idOf(index)}[shape="${shape}" label="${lines.join('\n')}\n"];`;
  });
  const edges = nodes
    .flatMap(({ index, dependencies }) => dependencies.map((earlier) => [earlier.index, index] as const))
    .sort(([a], [b]) => a - b)
    .map(([from, to]) => `${idOf(from)} -> ${idOf(to)};`);
  return ['digraph dot {', ...boxes, ...edges, '}', ''].join('\n');
}

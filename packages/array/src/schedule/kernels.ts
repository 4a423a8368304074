// The launches of a graph: the kernels that the scheduler cuts it into, and that of its product if it has one.

import { type KernelBody, type MemoryAccess, ofKind, reachableFrom } from '../codegen/ir/expr.ts';
import { denseLayout, sizeOf } from '../core/layout.ts';
import type { Graph, GraphNode } from '../graph/graph.ts';
import { Launch } from './launch.ts';
import { ProductLaunch } from './product-launch.ts';
import { schedule } from './scheduler.ts';

/** One kernel, and what it stores. */
export interface ScheduledKernel {
  readonly launch: Pick<Launch, 'ranges' | 'run'>;
  readonly stores: readonly Pick<MemoryAccess, 'buffer' | 'views'>[];
}

/** In an order that they can run in. A graph has at most one product, whose operands are inputs. */
export function kernelsOf(graph: Graph): ScheduledKernel[] {
  const product = graph.nodes.find(({ op }) => op.kind === 'product');
  if (!product) return kernelsFor(schedule(graph));

  // To the scheduler, the product is one more input.
  const [value] = product.results as [number];
  const nodes = graph.nodes.filter((node) => node !== product);
  const bodies = schedule({ ...graph, nodes, results: graph.results.filter((result) => result !== value) });
  const [reader, ...others] = bodies.filter((body) => loads(body, value));
  const mayFuse = reader && others.length === 0 && !graph.results.includes(value) && !overwritesOperand(graph, product);
  const fused = mayFuse && ProductLaunch.fused(graph, product, reader);
  if (!fused) {
    const store = { buffer: graph.values[value], views: [denseLayout([sizeOf(product.shape)])] };
    return [{ launch: ProductLaunch.bare(graph, product), stores: [store] } as ScheduledKernel, ...kernelsFor(bodies)];
  }
  const rest = kernelsFor(bodies.filter((body) => body !== reader));
  return rest.toSpliced(bodies.indexOf(reader), 0, { launch: fused, stores: reader.stores });
}

function kernelsFor(bodies: readonly KernelBody[]): ScheduledKernel[] {
  return Launch.of(bodies).map((launch, at) => ({ launch, stores: (bodies[at] as KernelBody).stores }));
}

function loads({ stores }: KernelBody, value: number): boolean {
  return ofKind(reachableFrom(stores.map((store) => store.value)), 'load').some(({ of }) => of === value);
}

function overwritesOperand({ stores }: Graph, { operands }: GraphNode): boolean {
  return stores.some(({ clashes }) => operands.some(({ value }) => clashes.includes(value)));
}

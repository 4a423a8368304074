// Chooses which nodes are computed once and stored, and which are computed again wherever they are used. Times are counted
// in bytes of memory traffic.

import { type DType, dtypes } from '@cu/base';
import type { Buffer } from '../codegen/ir/expr.ts';
import { maxRegisterRowLength } from '../codegen/reduce/loop-nest.ts';
import { isContiguous, sizeOf } from '../core/layout.ts';
import {
  footprintOf,
  type Graph,
  type GraphNode,
  layoutIn,
  lengthsOf,
  type Operand,
  producersOf,
  resultSizeOf,
} from './graph.ts';
import { costOf, hasAxis } from './op.ts';

/** A recent GPU runs about ten instructions in the time that it moves a byte, and moves megabytes during a launch. */
const [instructionBytes, launchBytes, loadInstructions] = [0.1, 4e6, 2];
/** The longest axis that a thread takes whole, so that what is broadcast along it is computed once. */
export const maxUnrolledAxis = 4;
/** The longest reduction that is written out inside another, and the fewest results for which that pays. */
const [maxUnrolledReduction, minUnrolledSize] = [16, 4096];
/** The most places where a node that does more than load and convert is computed, and the most copies of any node's code. */
const [maxUses, maxCopies] = [8, 64];
/** The most views, concatenations and gathers that an index goes through. Each may add to the arithmetic of all below it. */
const maxIndexDepth = 16;
/** A larger value that is broadcast from much less memory may not fit on the device, so it is not stored just to save time. */
const maxBroadcastBytes = 2 ** 32;

/** What the cost model has decided. */
export interface Decisions {
  /** Each of these is a task of its own. It stays in registers all the same if its readers join its kernel. */
  readonly stored: Set<GraphNode>;
  /** The reductions that are short enough to be written out as maps. */
  readonly unrolled: ReadonlySet<GraphNode>;
  /** The reductions whose results are broadcast back over their rows, and whose rows one block can take. */
  readonly rowwise: ReadonlySet<GraphNode>;
  /** The nodes of which some reader may leave elements out. */
  readonly partial: ReadonlySet<GraphNode>;
}

/** One place in a kernel where a node is evaluated. Uses with the same key share their values. */
interface Use {
  readonly key: string;
  /** Equal for uses that are likely to be in one kernel. */
  readonly kernel: string;
  /** How many times its code runs, and how many times that code is written out. */
  readonly evaluations: number;
  readonly copies: number;
  /** How many times the index has been transformed on the way from the kernel's position. With 0, it is that position. */
  readonly indexDepth: number;
  /** Whether some of the node's elements may never be evaluated. */
  readonly isPartial: boolean;
  /** The shape and the axes of the reduction that it goes into, if any. */
  readonly reduction: string | undefined;
}

/** What it takes to compute an element if nothing before it is stored. */
interface Cost {
  readonly instructions: number;
  readonly bytes: number;
}

/** Goes from the results back to the inputs, since how often a node is evaluated depends on what is stored after it. */
export function decide({ values, nodes, results, stores }: Graph): Decisions {
  const [first] = nodes;
  if (first && nodes.length === 1) return decideAlone(first);
  const producers = producersOf(nodes);
  const costs = costsOf(nodes, values, producers);
  const stored = new Set(
    [...results, ...stores.map(({ value }) => value)].map((value) => producers[value] as GraphNode),
  );
  const [unrolled, rowwise, partial] = [new Set<GraphNode>(), new Set<GraphNode>(), new Set<GraphNode>()];
  const uses = new Map(nodes.map((node) => [node, new Map<string, Use>()]));
  /** The most positions that a node's results are broadcast to, through maps. */
  const reaches = new Map<GraphNode, number>();
  const addUse = (node: GraphNode, use: Use): unknown => uses.get(node)?.set(use.key, use);

  for (const node of nodes.toReversed()) {
    const [size, resultSize] = [sizeOf(node.shape), resultSizeOf(node)];
    const isReduction = node.op.kind === 'reduce';
    const reduction = isReduction ? `${node.shape} ${node.axes}` : undefined;
    const own = [...(uses.get(node)?.values() ?? [])];
    const reach = reaches.get(node) ?? 0;
    if (own.some(({ isPartial }) => isPartial)) partial.add(node);
    if (isReduction && isWorthUnrolling(node, reduction, own, costs.get(node) as Cost)) unrolled.add(node);
    const isLoop = isReduction && !unrolled.has(node);
    if (isLoop && reach >= size && fitsBlocks(node)) rowwise.add(node);
    if (isLoop || isWorthStoring(node, own, costs.get(node) as Cost)) stored.add(node);

    // Kernels of one size are mostly merged, but not a reduction with what has to wait for all its results.
    const kernel = isLoop && !rowwise.has(node) && reach > 0 ? `${reduction} ${node.results}` : `${size}`;
    // Each pass of a kernel may evaluate its operands again.
    const pass = isLoop ? `${node.results}` : '';
    const count = isReduction && !isLoop ? size / resultSize : 1;
    const use = {
      key: `${kernel} ${pass}`,
      kernel,
      evaluations: size / count,
      copies: 1,
      indexDepth: 0,
      isPartial: false,
    };
    const places = stored.has(node) ? [{ ...use, reduction: isLoop ? reduction : undefined }] : own;
    for (const operand of node.operands) {
      const producer = producers[operand.value];
      if (!producer) continue;
      reaches.set(producer, Math.max(reaches.get(producer) ?? 0, size, isLoop ? 0 : reach));
      for (const use of places) addUse(producer, useThrough(node, operand, resultSizeOf(producer), use, count));
    }
  }
  return { stored, unrolled, rowwise, partial };
}

/** A single operation has no choices to make, and is planned again for each new size. */
function decideAlone(node: GraphNode): Decisions {
  const isReduction = node.op.kind === 'reduce';
  const isLoop = isReduction && sizeOf(node.shape) > resultSizeOf(node);
  const setOf = (has: boolean): Set<GraphNode> => new Set(has ? [node] : []);
  return { stored: setOf(true), unrolled: setOf(isReduction && !isLoop), rowwise: setOf(false), partial: setOf(false) };
}

/** The use that a node makes of an operand, `count` times for each use of its own. */
function useThrough(node: GraphNode, operand: Operand, valueSize: number, use: Use, count: number): Use {
  const { op, shape, axes } = node;
  const layout = layoutIn(node, operand);
  const [size, footprint] = [sizeOf(layout.shape), footprintOf(layout)];
  const isSame = !op.kind || (op.kind === 'reduce' && count === 1);
  const isIdentity = isSame && size === valueSize && isContiguous(layout);
  const copies = use.copies * count;
  const repeats = op.kind === 'gather' ? 1 : size / footprint;
  const shared = repeats <= Math.max(maxUnrolledAxis, copies) ? repeats : 1;
  // A piece of a concatenation and the source of a gather are read at indices that no other node has.
  const at = node.operands.indexOf(operand);
  const hasOwnIndex = op.kind === 'join' || (op.kind === 'gather' && at === 0);
  const place = hasOwnIndex ? `${node.results} ${at}` : `${op.kind} ${axes}`;
  return {
    ...use,
    key: isIdentity ? use.key : `${use.key};${place} ${layout.shape} ${layout.strides} ${layout.offset}`,
    evaluations: (use.evaluations * count * size) / sizeOf(shape) / shared,
    copies: Math.ceil(copies / shared),
    indexDepth: use.indexDepth + Number(!isIdentity),
    isPartial: use.isPartial || footprint < valueSize || op.kind === 'gather',
  };
}

function isWorthUnrolling(
  node: GraphNode,
  reduction: string | undefined,
  uses: readonly Use[],
  { bytes }: Cost,
): boolean {
  const resultSize = resultSizeOf(node);
  const count = sizeOf(node.shape) / resultSize;
  if (count <= 1) return true;
  if (count > maxUnrolledReduction || resultSize < minUnrolledSize) return false;
  // Lanes would share a row only to read memory in order, and operands that are broadcast come from the caches.
  const rowBytes = count * dtypes[node.op.inputs[0] as DType].bytes;
  if (count <= maxUnrolledAxis || bytes < rowBytes / 2) return true;
  // A kernel has one set of reduced axes, so a reduction inside another must otherwise be stored.
  return uses.some((use) => use.reduction !== undefined && use.reduction !== reduction);
}

/** Whether its rows are the last axes, and are short enough for a block's registers or many enough to fill the device. */
function fitsBlocks(node: GraphNode): boolean {
  const { shape, axes } = node;
  // `axes % 2 ** axis` has the bits of the reduced axes before this one.
  const areTrailing = shape.every((length, axis) => length === 1 || hasAxis(axes, axis) || axes % 2 ** axis === 0);
  return areTrailing && (sizeOf(lengthsOf(node, 'reduced')) <= maxRegisterRowLength || resultSizeOf(node) >= 128);
}

function isWorthStoring(node: GraphNode, uses: readonly Use[], { instructions, bytes }: Cost): boolean {
  const { op, shape, operands } = node;
  const total = (field: 'evaluations' | 'copies'): number => uses.reduce((sum, use) => sum + use[field], 0);
  const count = op.kind === 'reduce' ? sizeOf(shape) / resultSizeOf(node) : 1;
  if ((uses.length > maxUses && instructions > 2 * loadInstructions) || total('copies') * count > maxCopies)
    return true;
  if (uses.some(({ indexDepth }) => indexDepth >= maxIndexDepth)) return true;
  // Every index must be checked, whichever elements of the result are used.
  if (op.kind === 'gather' && op.lookup(1).check && uses.some(({ isPartial }) => isPartial)) return true;
  const size = resultSizeOf(node);
  if (operands.length === 0 && instructions <= loadInstructions) return false;

  const kernelCount = new Set(uses.map(({ kernel }) => kernel)).size;
  const repeated = (total('evaluations') - size) * (instructions - loadInstructions) * instructionBytes;
  const recomputing = repeated + (kernelCount - 1) * size * bytes;
  const resultBytes = op.outputs.reduce((sum, dtype) => sum + dtypes[dtype].bytes, 0);
  if (size * resultBytes > maxBroadcastBytes && bytes < 1) return false;
  // A task that is used only at its own positions joins the kernel of one of those uses.
  const launch = uses.every(({ indexDepth }) => indexDepth === 0) ? 0 : launchBytes;
  return recomputing > launch + (1 + kernelCount) * size * resultBytes;
}

function costsOf(
  nodes: readonly GraphNode[],
  values: readonly Buffer[],
  producers: readonly (GraphNode | undefined)[],
): Map<GraphNode, Cost> {
  const costs = new Map<GraphNode, Cost>();
  for (const node of nodes) {
    let [instructions, bytes] = [costOf(node.op), 0];
    /** An operand that is used again, as in `x.mul(x)`, costs nothing more. */
    const seen = new Set<number>();
    for (const operand of node.operands) {
      const producer = producers[operand.value];
      const load = { instructions: loadInstructions, bytes: dtypes[(values[operand.value] as Buffer).dtype].bytes };
      const cost = producer && producer.op.kind !== 'reduce' ? (costs.get(producer) as Cost) : load;
      // What is broadcast comes from the cache, and is stored if it is costly.
      const share = footprintOf(layoutIn(node, operand)) / Math.max(1, sizeOf(node.shape));
      const least = cost.bytes > 0 ? loadInstructions : 1;
      instructions += seen.has(operand.value) ? 0 : Math.max(least, cost.instructions * share);
      bytes += seen.has(operand.value) ? 0 : cost.bytes * share;
      seen.add(operand.value);
    }
    const count = sizeOf(node.shape) / resultSizeOf(node);
    costs.set(node, { instructions: instructions * count, bytes: bytes * count });
  }
  return costs;
}

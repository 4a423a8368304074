// The grid-stride loop that indexing kernels and our FFT share: it visits each position of a shape.

import type { StreamState } from '@cu/context/internal';
import { blockIdx, constant, gridDim, type ParamType, range, threadIdx, type Value, when } from '@cu/kernel';
import { type AnyValue, libraryKernel, waitForEarlierWork } from '@cu/kernel/internal';
import { limitsOf } from './limits.ts';
import { program } from './program.ts';

/** The size of a block, unless a kernel chooses its own. */
export const usualThreads = 256;
const usualTile = { threads: usualThreads, depth: 4 };
/** A grid's stride is computed in 32 bits, and so is its sum with a narrow position. */
const maxGridThreads = 2 ** 30;
/** A bound, so that what a thread does once, such as reporting a fault, is not done millions of times. */
const blocksPerMultiprocessor = 64;

/** Some of a kernel's parameters, with their arguments. An `Addressing` is one. */
export interface ParamGroup {
  /** All that its code depends on. */
  readonly key: string;
  readonly params: readonly ParamType[];
  readonly args: readonly unknown[];
}

/**
 * Makes the loads of one position, and returns what makes its stores. All lanes call it together: those past the end get
 * the last position, and make no stores.
 */
export type Visit = (position: AnyValue, isInside: Value<'bool'>) => () => void;

/** The blocks of a kernel that chooses its own. */
export interface Blocks {
  readonly threads: number;
  /** How many positions a thread loads for before it stores for any. */
  readonly depth: number;
  /** How many must fit a multiprocessor at once, which limits their registers. */
  readonly perMultiprocessor: number;
  /** How many blocks share the positions. */
  readonly count: number;
  /** How many times all positions are visited, which is the grid's `y`. */
  readonly rows: number;
  readonly sharedBytes: number;
}

/** The blocks of a kernel that loads as it stores, where a thread that had several positions would wait for each in turn. */
export function threadForEach(positionCount: number): Blocks {
  const count = Math.ceil(Math.min(positionCount, maxGridThreads) / usualThreads);
  return { threads: usualThreads, depth: 1, perMultiprocessor: 8, count, rows: 1, sharedBytes: 0 };
}

/** A kernel over positions, and one launch of it. */
export interface GridStrideKernel<Name extends string> {
  readonly name: string;
  readonly count: number;
  readonly indexType: 'uint32' | 'uint64';
  readonly groups: Readonly<Record<Name, ParamGroup>>;
  readonly blocks?: Blocks;
  /** Traces the kernel, which calls `each` once. It may depend on nothing but the keys of the groups. */
  trace(params: Record<Name, AnyParams>, each: (visit: Visit) => void): void;
}

// biome-ignore lint/suspicious/noExplicitAny: the types of a group's parameters are chosen as it is made.
type AnyParams = any[];

/** Parameters whose code depends only on their types, and on `more`. */
export function paramGroup(params: readonly ParamType[], args: readonly unknown[], more: unknown = ''): ParamGroup {
  return { key: `${params} ${more}`, params, args };
}

/** Launches a grid-stride kernel over at least one position. */
export function launchGridStride<Name extends string>(
  stream: StreamState,
  { name, count, indexType, groups, blocks, trace }: GridStrideKernel<Name>,
): void {
  const entries = Object.entries<ParamGroup>(groups);
  const { threads, depth } = blocks ?? usualTile;
  const key = `${name} ${indexType} ${threads} ${depth} ${blocks?.perMultiprocessor} ${entries.map(([, each]) => each.key).join(';')}`;
  const found = program(key, () =>
    libraryKernel(
      name,
      [indexType, ...entries.flatMap(([, { params }]) => params)],
      (end, ...rest) => {
        waitForEarlierWork();
        const params = entries.map(([groupName, { params }]) => [groupName, rest.splice(0, params.length)]);
        trace(Object.fromEntries(params), (visit) =>
          (blocks ? visitWholeTilesFirst : visitAll)(end, threads, depth, visit),
        );
      },
      blocks && { block: threads, blocksPerMultiprocessor: blocks.perMultiprocessor },
    ),
  );
  const most = limitsOf(stream).multiprocessors * blocksPerMultiprocessor;
  const size = blocks
    ? { grid: [blocks.count, blocks.rows] as const, block: threads, sharedBytes: blocks.sharedBytes }
    : { grid: Math.min(Math.ceil(count / (threads * depth)), most), block: threads };
  found.launch(stream, size, count, ...entries.flatMap(([, { args }]) => args));
}

/** Visits the positions from `from` to below `count`, a tile of `threads * depth` at a time. */
function visitAll(count: AnyValue, threads: number, depth: number, visit: Visit, from?: AnyValue): void {
  forEachTile(from, count, threads, depth, (positions) => {
    const visits = positions.map((position) => {
      const isInside = position.lt(count);
      return { isInside, store: visit(position.min(count.sub(1)), isInside) };
    });
    for (const { isInside, store } of visits) when(isInside, store);
  });
}

/** As `visitAll`, with more code and fewer instructions for each position: only what is left after whole tiles is tested. */
function visitWholeTilesFirst(count: AnyValue, threads: number, depth: number, visit: Visit): void {
  const whole = count.sub(count.rem(threads * depth));
  forEachTile(undefined, whole, threads, depth, (positions) => {
    for (const store of positions.map((position) => visit(position, constant('bool', true)))) store();
  });
  visitAll(count, threads, 1, visit, whole);
}

function forEachTile(
  from: AnyValue | undefined,
  end: AnyValue,
  threads: number,
  depth: number,
  body: (positions: AnyValue[]) => void,
): void {
  const start: AnyValue = blockIdx.x.mul(threads * depth).to(end.type);
  range(from ? start.add(from) : start, end, gridDim.x.mul(threads * depth).to(end.type), (first: AnyValue) =>
    body(Array.from({ length: depth }, (_, step) => first.add(threadIdx.x.add(step * threads).to(end.type)))),
  );
}

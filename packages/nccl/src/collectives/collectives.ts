// What each call checks, and what it asks of NCCL.

import type { NDArray, Shape } from '@cu/array';
import { allocate, checkWritable, sameShape, showShape, sizeOf } from '@cu/array/internal';
import { checkOptions, checkWholeNumber, cudaError } from '@cu/base';
import { DeviceBuffer, type StreamOptions } from '@cu/context';
import type { Rank } from '../rank/rank.ts';
import { ncclTypeOf, operatorOf, type ReduceOp } from './data-types.ts';
import { submit } from './group.ts';
import { type Data, isBuffer, Operation, type Task } from './operation.ts';

/** The options of all the calls. */
interface Options extends StreamOptions {
  readonly op?: ReduceOp;
  readonly root?: number;
  readonly out?: Data;
}

/** What a call has to work with, once that has been checked. */
interface CheckedCall {
  readonly call: string;
  readonly rank: Rank;
  readonly x: NDArray;
  readonly type: number;
  /** The number of NCCL's elements in `x`. */
  readonly count: number;
  readonly operator: number;
  /** The root, or the peer. */
  readonly other: number;
  /** Gives `out`; else `x` itself, or a new result of this shape. */
  result(newShape?: Shape): NDArray;
}

interface Collective {
  readonly options: readonly (keyof Options)[];
  plan(given: CheckedCall): Omit<Task, 'signature'>;
}

const collectives = {
  allReduce: {
    options: ['op', 'out', 'stream'],
    plan: ({ rank: { nccl, handle }, x, type, count, operator, result }) => ({
      source: x,
      target: result(),
      enqueue: (from, to, stream) => nccl.ncclAllReduce(from, to, count, type, operator, handle, stream),
    }),
  },
  reduce: {
    options: ['root', 'op', 'out', 'stream'],
    plan: ({ rank: { nccl, handle, rank }, x, type, count, operator, other, result }) => ({
      source: x,
      target: when(rank === other, result()),
      enqueue: (from, to, stream) => nccl.ncclReduce(from, to, count, type, operator, other, handle, stream),
    }),
  },
  broadcast: {
    options: ['root', 'out', 'stream'],
    plan: ({ rank: { nccl, handle, rank }, x, type, count, other, result }) => ({
      source: when(rank === other, x),
      target: result(),
      enqueue: (from, to, stream) => nccl.ncclBroadcast(from, to, count, type, other, handle, stream),
    }),
  },
  allGather: {
    options: ['out', 'stream'],
    plan: ({ rank: { nccl, handle, rank, size }, x, type, count, result }) => ({
      source: x,
      target: result([size * (x.shape[0] ?? 1), ...x.shape.slice(1)]),
      inPlaceOffset: rank * x.byteLength,
      enqueue: (from, to, stream) => nccl.ncclAllGather(from, to, count, type, handle, stream),
    }),
  },
  reduceScatter: {
    options: ['op', 'out', 'stream'],
    plan: ({ call, rank: { nccl, handle, rank, size }, x, type, count, operator, result }) => ({
      source: x,
      target: result(shapeOfPart(call, x.shape, size)),
      inPlaceOffset: (-rank * x.byteLength) / size,
      enqueue: (from, to, stream) => nccl.ncclReduceScatter(from, to, count / size, type, operator, handle, stream),
    }),
  },
  send: {
    options: ['stream'],
    plan: ({ rank: { nccl, handle, rank }, x, type, count, other }) => ({
      source: x,
      route: [rank, other],
      enqueue: (from, _, stream) => nccl.ncclSend(from, count, type, other, handle, stream),
    }),
  },
  receive: {
    options: ['stream'],
    plan: ({ rank: { nccl, handle, rank }, type, count, other, result }) => ({
      target: result(),
      route: [other, rank],
      enqueue: (_, to, stream) => nccl.ncclRecv(to, count, type, other, handle, stream),
    }),
  },
} satisfies Record<string, Collective>;

/** Checks a call and enqueues it, or adds it to the open group. Returns what holds its result. */
export function perform(
  name: keyof typeof collectives,
  rank: Rank,
  data: Data,
  options?: Options,
  peer?: number,
): Data {
  const call = `communicator.${name}`;
  const collective: Collective = collectives[name];
  checkOptions(call, options, collective.options);
  rank.checkOpen();
  const { op = 'sum', root = 0, out, stream } = options ?? {};
  const hasPeer = name === 'send' || name === 'receive';
  const other = hasPeer ? peer : root;
  checkWholeNumber(call, hasPeer ? 'peer' : 'root', other, 0, rank.size - 1);
  const [hasOp, hasRoot] = [collective.options.includes('op'), collective.options.includes('root')];
  const operation = new Operation(call, rank, data, options);
  const { x } = operation;
  let returned = out ?? data;

  const result = (newShape?: Shape): NDArray => {
    if (newShape && out === undefined) {
      const where = { context: rank.context.borrowed, stream };
      returned = isBuffer(data)
        ? DeviceBuffer.alloc(sizeOf(newShape), data.dtype, where)
        : allocate(operation.stream, newShape, x.dtype);
      operation.made = returned;
    }
    const target = operation.hold(out === undefined ? returned : out);
    checkTarget(call, target, newShape ?? x.shape, x, isBuffer(data) || isBuffer(out));
    return target;
  };
  try {
    const [type, parts] = ncclTypeOf(x.dtype);
    const operator = hasOp ? operatorOf(call, op, x.dtype) : 0;
    const task = collective.plan({ call, rank, x, type, count: x.size * parts, operator, other, result });
    const what = `${x.size} ${x.dtype}${hasOp ? `, op ${op}` : ''}${hasRoot ? `, root ${root}` : ''}`;
    operation.task = { ...task, signature: hasPeer ? what : `${name} of ${what}` };
  } catch (error) {
    operation.end({ failed: true });
    throw error;
  }
  submit(operation);
  return returned;
}

function when(hasPart: boolean, x: NDArray): NDArray | undefined {
  return hasPart ? x : undefined;
}

function shapeOfPart(call: string, shape: Shape, size: number): Shape {
  const [rows, ...rest] = shape;
  if (rows !== undefined && rows % size === 0) return [rows / size, ...rest];
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} cannot split the first axis of shape ${showShape(shape)} among ${size} ranks.`,
    `Pad it to a multiple of ${size}, or use allReduce.`,
  );
}

/** A buffer has no shape, so beside one only the number of elements counts. */
function checkTarget(call: string, target: NDArray, shape: Shape, { dtype }: NDArray, isFlat: boolean): void {
  checkWritable(call, target);
  if (isFlat ? target.size !== sizeOf(shape) : !sameShape(target.shape, shape)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} has a result of shape ${showShape(shape)}, and "out" has the shape ${showShape(target.shape)}.`,
    );
  }
  if (target.dtype !== dtype) {
    throw cudaError(
      'CU_WRONG_DTYPE',
      `${call} cannot store its ${dtype} result in an "out" of ${target.dtype}.`,
      'Convert before or after, with astype().',
    );
  }
}

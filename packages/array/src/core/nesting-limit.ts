// How large nested lists may be. V8 ends the process when its heap is full, so they are refused before they are built.

import { getHeapStatistics } from 'node:v8';
import { cudaError, type DType, dtypes } from '@cu/base';
import { type Shape, showShape, sizeOf } from './layout.ts';

/** The most items, and the most lists at any one depth. */
const maxCount = 2 ** 25;

/** What V8 takes for a list, for each entry of one, and for each kind of value that does not fit in its entry. */
const heapBytes = { list: 48, entry: 8, number: 16, bigint: 24, complex: 72 };

/** Half of the thread's heap. It goes by the limit and not by what is free, which would depend on the collector. */
const maxHeapBytes = getHeapStatistics().heap_size_limit / 2;

const remedy = 'Use a typed array, as data() gives and cu.array and cu.fromBytes take, or work on slices.';

/** Throws unless nested lists of this shape and dtype can be built. */
export function checkNestable(call: string, shape: Shape, dtype: DType): void {
  checkCounts(call, shape);
  let [count, bytes] = [1, 0];
  for (const length of shape) {
    bytes += count * (heapBytes.list + length * heapBytes.entry);
    count *= length;
  }
  checkHeap(call, shape, bytes + count * itemBytes(dtype));
}

/** Throws unless the items of nested lists, of which `first` is the first, can be gathered in one list. */
export function checkFlattenable(call: string, shape: Shape, first: unknown): void {
  checkCounts(call, shape);
  // An item that comes out of a typed array is made anew.
  const made = typeof first === 'bigint' ? heapBytes.bigint : heapBytes.number;
  checkHeap(call, shape, sizeOf(shape) * (heapBytes.entry + made));
}

function itemBytes(dtype: DType): number {
  const { kind, bytes } = dtypes[dtype];
  if (kind === 'complex') return heapBytes.complex;
  if (kind === 'float' || dtype === 'uint32') return heapBytes.number;
  return bytes === 8 ? heapBytes.bigint : 0;
}

function checkCounts(call: string, shape: Shape): void {
  if (sizeOf(shape.includes(0) ? shape.slice(0, shape.indexOf(0)) : shape) <= maxCount) return;
  const problem = `${call} cannot handle lists of shape ${showShape(shape)}: that is more than ${maxCount} items.`;
  throw cudaError('CU_INVALID_ARGUMENT', problem, remedy);
}

function checkHeap(call: string, shape: Shape, bytes: number): void {
  if (bytes <= maxHeapBytes) return;
  const [needed, limit] = [bytes, maxHeapBytes].map((each) => Math.ceil(each / 2 ** 20));
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} cannot handle lists of shape ${showShape(shape)}: that takes about ${needed} MiB, and the limit is half of JavaScript's heap, ${limit} MiB.`,
    remedy,
  );
}

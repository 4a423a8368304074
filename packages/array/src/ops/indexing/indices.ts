// The indices that `take` and `put` are given: checked on the host if they are there, and else by the kernel.

import { type CudaError, cudaError, type DType, dtypes, invalid, isInteger } from '@cu/base';
import {
  type ConstPointer,
  type IntegerType,
  type ParamType,
  type Pointer,
  type Value,
  variable,
  when,
} from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { CheckArgument, foundLate, reportBadValue } from '../../codegen/device-check.ts';
import { type IndexMode, indexModes, type SafeIndex, safeIndex } from '../../codegen/index-modes.ts';
import { flatten, type NestedInput, newHostData } from '../../core/host-items.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { Trie } from '../../core/trie.ts';
import type { Gather } from '../../graph/op.ts';
import type { ParamGroup } from '../../schedule/grid-stride.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';

/** An array of integers, or whole numbers on the host: one, nested lists, or a typed array. */
export type Indices = NDArray<IntegerType> | NestedInput<number | bigint>;

const gathers = new Trie<Gather>();

/** Indices on the device. A kernel takes `params`, is launched with `args`, and calls `read`. */
export interface IndexReader extends ParamGroup {
  readonly array: NDArray;
  /** In a kernel, with the traced `params`: runs `body`, which can load indices, and then reports one that was bad. */
  read(params: readonly unknown[], body: (indexAt: (offset: AnyValue) => SafeIndex) => void): void;
}

/** The same indices for a call's later kernels, which pass over a bad one that its first kernel has reported. */
export function unreported(indices: IndexReader): IndexReader {
  const { array, key, params, args } = indices;
  const read: IndexReader['read'] = (traced, body) => indices.read(traced.slice(0, -1), body);
  return { array, key: `${key} unreported`, params, args: args.with(-1, null), read };
}

/** In a kernel: `IndexReader.read`, for the parameters of the indices, their bound, and the report if there is one. */
export function readIndices(
  mode: IndexMode,
  params: readonly unknown[],
  body: (indexAt: (offset: AnyValue) => SafeIndex) => void,
  convert = (index: AnyValue): AnyValue => index,
): void {
  const [indices, size, report] = params as [ConstPointer, Value<'uint64'>, Pointer<'uint64'>?];
  const fault = variable('uint64', 0);
  body((offset) => safeIndex(mode, convert(indices.at(offset)), size, mode === 'raise' ? fault : undefined));
  if (mode === 'raise' && report) when(fault.ne(0), () => reportBadValue(report, fault));
}

/** The indices that a user gave, into `size` elements. */
export class IndexList implements IndexReader {
  readonly array: NDArray;
  readonly #call: string;
  readonly #size: number;
  readonly #mode: IndexMode;

  constructor(call: string, temporaries: Temporaries, given: unknown, size: number, mode: IndexMode = 'raise') {
    if (!indexModes.includes(mode)) throw invalid(call, `'raise', 'wrap' or 'clip' for "mode"`, mode);
    const isOnDevice = isNDArray(given);
    this.array = isOnDevice ? ofIntegers(call, given) : uploaded(call, temporaries, given, size, mode);
    this.#call = call;
    this.#size = size;
    // Those from the host are in range by now, and clipping is the cheapest way to leave them so.
    this.#mode = isOnDevice ? mode : 'clip';
  }

  /** All that its code depends on. */
  get key(): string {
    return `${this.array.dtype} ${this.#mode}`;
  }

  get params(): ParamType[] {
    return [`const ${this.array.dtype as IntegerType}*`, 'uint64', 'uint64*'];
  }

  /** The arguments for `params`. Ask for them only if some index will be used. */
  get args(): unknown[] {
    if (this.#size === 0) throw nothingToIndex(this.#call);
    return [this.array, this.#size, this.#mode === 'raise' ? rangeCheck(this.#call, this.#size, this.#isSigned) : null];
  }

  /** The op that takes elements of `dtype` by these indices. Ask for it only if some index will be used. */
  gatherOf(dtype: DType): Gather {
    const [call, mode, isSigned] = [this.#call, this.#mode, this.#isSigned];
    if (this.#size === 0) throw nothingToIndex(call);
    const node = gathers.at(call).at(mode).at(dtype).at(this.array.dtype);
    node.value ??= gatherOp(call, mode, isSigned, [dtype, this.array.dtype]);
    return node.value;
  }

  get #isSigned(): boolean {
    return dtypes[this.array.dtype].kind === 'int';
  }

  read(params: readonly unknown[], body: (indexAt: (offset: AnyValue) => SafeIndex) => void): void {
    readIndices(this.#mode, params, body);
  }
}

function gatherOp(call: string, mode: IndexMode, isSigned: boolean, inputs: readonly [DType, DType]): Gather {
  const lookup: Gather['lookup'] = (size) => ({
    mode,
    check: mode === 'raise' ? rangeCheck(call, size, isSigned) : undefined,
  });
  return { kind: 'gather', inputs, scalars: [], outputs: [inputs[0]], lookup };
}

function ofIntegers(call: string, indices: NDArray): NDArray {
  if (isInteger(indices.dtype)) return indices;
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} needs integers for indices, and was given an array of ${indices.dtype}.`,
    indices.dtype === 'bool'
      ? 'For a mask, use x.select(mask) or x.assign(values, { where: mask }).'
      : "Convert it with astype('int64').",
  );
}

function uploaded(call: string, temporaries: Temporaries, given: unknown, size: number, mode: IndexMode): NDArray {
  const { shape, items } = flatten(call, given);
  const resolved = newHostData(call, 'float64', items.length);
  for (let index = 0; index < items.length; index++) resolved[index] = resolve(call, items[index], size, mode);
  return temporaries.upload(call, { shape, items: resolved }, size <= 2 ** 32 ? 'uint32' : 'uint64');
}

function resolve(call: string, item: unknown, size: number, mode: IndexMode): number {
  if (typeof item !== 'bigint' && !Number.isInteger(item)) throw invalid(call, 'whole numbers for indices', item);
  if (size === 0) throw nothingToIndex(call);
  const given = item as number | bigint;
  if (mode === 'clip') return Math.min(Math.max(Number(given), 0), size - 1);
  if (mode === 'raise' && (given < -size || given >= size)) throw outOfRange(call, given, size);
  const index = typeof given === 'bigint' ? Number(given % BigInt(size)) : given % size;
  return index < 0 ? index + size : index;
}

/** The calls that check indices, and have no option to do otherwise. */
const callsWithoutMode = ['array.searchSorted'];

function outOfRange(call: string, index: number | bigint, size: number, ...more: string[]): CudaError {
  const unless = callsWithoutMode.includes(call) ? '' : `, unless "mode" is 'wrap' or 'clip'`;
  return cudaError(
    'CU_INDEX_OUT_OF_RANGE',
    `${call} was given the index ${index}, which is out of range for a size of ${size}.`,
    ...more,
    `Indices go from ${-size} to ${size - 1}${unless}.`,
  );
}

function rangeCheck(call: string, size: number, isSigned: boolean): CheckArgument {
  return new CheckArgument((bits) => outOfRange(call, isSigned ? BigInt.asIntN(64, bits) : bits, size, foundLate));
}

function nothingToIndex(call: string): Error {
  return cudaError('CU_INDEX_OUT_OF_RANGE', `${call} was given indices into a size of 0, for which none is in range.`);
}

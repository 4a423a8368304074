import { bytesPerElement, cannot, checkOptions, cudaError, type DType, dtypes, invalid, show } from '@cu/base';
import { TensorMapDataType } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { Owned } from '../context/resource.ts';
import type { Allocation } from '../memory/allocation.ts';
import { type Span, spanKey } from '../memory/span.ts';
import { type Holder, holdKey, shareOf } from '../ownership/holder.ts';

/** What a tensor map can describe: a `DeviceBuffer`, or a contiguous `NDArray`. */
export interface TensorSource {
  readonly dtype: DType;
  readonly [spanKey]: Span;
  readonly shape?: readonly number[];
}

/**
 * How a tensor lies in memory, and what one copy moves. Each list has the outermost axis first, as a shape does.
 *
 * A kernel gives its coordinates the other way round, innermost first. The whole box must fit in a multiprocessor's
 * shared memory, and a row of it can be no longer than `swizzle`.
 *
 * A store writes whole chunks of 16 bytes. If the tensor's rows do not take a multiple of 16 bytes, it also overwrites
 * what follows each row, up to the next multiple: leave that as padding, after the last row too. A load stops at the
 * exact element.
 */
export interface TensorMapOptions {
  /** The lengths of the box that one copy moves, each at most 256. Its last axis takes a multiple of 16 bytes. */
  readonly box: readonly number[];
  /** Up to five lengths. By default an array's shape, or a buffer's length. */
  readonly shape?: readonly number[];
  /** In elements. The last is 1, and each other takes a multiple of 16 bytes. By default there are no gaps. */
  readonly strides?: readonly number[];
  /** The width in bytes of the pattern that spreads a box over the banks of shared memory. By default there is none. */
  readonly swizzle?: 32 | 64 | 128;
  /** What a load gives outside the tensor: zeros by default. */
  readonly fill?: 'zero' | 'nan';
}

const call = 'new TensorMap';
const [maxRank, maxBoxLength, granuleBytes] = [5, 256, 16];
const swizzles = [undefined, 32, 64, 128];
/** `CU_TENSOR_MAP_L2_PROMOTION_L2_128B` */
const fetchesWholeLines = 2;

/** Other types are copied as unsigned integers of their size. */
function dataTypeOf(dtype: DType): number | undefined {
  const codes: Partial<Record<string, number>> = TensorMapDataType;
  return codes[dtype.toUpperCase()] ?? codes[`UINT${8 * bytesPerElement(dtype)}`];
}

function checkList(name: string, list: unknown, rank: number, least: number, most: number): void {
  const fits = (item: number): boolean => Number.isInteger(item) && item >= least && item <= most;
  if (Array.isArray(list) && list.length === rank && [...list].every(fits)) return;
  throw invalid(call, `${rank} whole number${rank === 1 ? '' : 's'} from ${least} to ${most} for "${name}"`, list);
}

function encode({ dtype, shape: ownShape }: TensorSource, span: Span, options: TensorMapOptions): Uint8Array {
  checkOptions(call, options, ['box', 'shape', 'strides', 'swizzle', 'fill']);
  const elementBytes = bytesPerElement(dtype);
  const { box, shape = ownShape ?? [span.byteLength / elementBytes], swizzle, fill = 'zero' } = options ?? {};
  const rank = shape?.length;
  if (!(rank >= 1 && rank <= maxRank)) throw invalid(call, `a shape of 1 to ${maxRank} axes`, shape);
  checkList('shape', shape, rank, 1, 2 ** 32);
  checkList('box', box, rank, 1, maxBoxLength);
  const { strides = shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1)) } = options;
  checkList('strides', strides, rank, 0, 2 ** 40 / elementBytes - 1);
  if (!swizzles.includes(swizzle)) throw invalid(call, '32, 64 or 128 for "swizzle"', swizzle);
  if (fill !== 'zero' && (fill !== 'nan' || dtypes[dtype].kind !== 'float')) {
    throw invalid(call, `'zero' for "fill", or 'nan' with floats`, fill);
  }

  if (dataTypeOf(dtype) === undefined) throw cannot(call, `copy elements of ${dtype}`, 'View them as float64 first.');
  const strideBytes = strides.slice(0, -1).map((stride) => stride * elementBytes);
  const rowBytes = (box.at(-1) as number) * elementBytes;
  const extent = shape.reduce((sum, length, axis) => sum + (length - 1) * (strides[axis] as number), 1);
  if (strides.at(-1) !== 1)
    throw cannot(call, `take the strides ${show(strides)}`, 'The last must be 1: put that axis last.');
  if ([span.pointer, ...strideBytes].some((bytes) => bytes % granuleBytes !== 0)) {
    throw cannot(
      call,
      `describe rows that do not start at multiples of ${granuleBytes} bytes`,
      `Pad each to a multiple of ${granuleBytes / elementBytes} elements, give that in "strides", and start the view at a row.`,
    );
  }
  if (rowBytes % granuleBytes !== 0 || rowBytes > (swizzle ?? Infinity)) {
    throw cannot(
      call,
      `copy a box whose rows have ${rowBytes} bytes`,
      `They need a multiple of ${granuleBytes}${swizzle ? `, and at most the swizzle's ${swizzle}` : ''}.`,
    );
  }
  if (extent * elementBytes > span.byteLength) {
    throw cannot(
      call,
      `reach ${extent} elements in memory that has ${span.byteLength / elementBytes}`,
      'Check "shape" and "strides".',
    );
  }

  const { context } = span.allocation;
  if (context.attribute('COMPUTE_CAPABILITY_MAJOR') < 9) {
    throw cudaError(
      'CUDA_ERROR_NOT_SUPPORTED',
      `${call} needs a card of sm_90 or later, and ${context.describe()} is on an older one.`,
      'Give the kernel the memory itself there.',
    );
  }
  const boxBytes = box.reduce((bytes, length) => bytes * length, elementBytes);
  const sharedBytes = context.attribute('MAX_SHARED_MEMORY_PER_MULTIPROCESSOR');
  if (boxBytes > sharedBytes) {
    throw cannot(
      call,
      `copy a box of ${boxBytes} bytes`,
      `Take one that fits in the ${sharedBytes} bytes of shared memory.`,
    );
  }
  return encodeTensorMap(context, dtype, span.pointer, { box, shape, strides, swizzle, fill });
}

/** The bytes of a `CUtensorMap`, from options that have been checked. */
export function encodeTensorMap(
  context: ContextState,
  dtype: DType,
  pointer: number,
  { box, shape, strides, swizzle, fill }: TensorMapOptions & Required<Pick<TensorMapOptions, 'shape' | 'strides'>>,
): Uint8Array {
  const strideBytes = strides.slice(0, -1).map((stride) => stride * bytesPerElement(dtype));
  const lists = [shape.toReversed(), strideBytes.toReversed(), box.toReversed(), shape.map(() => 1)] as const;
  const modes = [0, swizzles.indexOf(swizzle), fetchesWholeLines, Number(fill === 'nan')] as const;
  const dataType = dataTypeOf(dtype) as number;
  const hex = context.within((cu) => cu.cuTensorMapEncodeTiled(dataType, shape.length, pointer, ...lists, ...modes));
  return Uint8Array.from(Buffer.from(hex, 'hex'));
}

/**
 * Describes a tensor to the copy engine of sm_90 and later. It is the argument for a `const __grid_constant__ CUtensorMap`.
 * It is a view: it ends with its source, and launches that are given it are ordered as if they were given that memory.
 * A kernel's store through it writes whole chunks of 16 bytes, and so up to 15 bytes past the end of a row.
 */
export class TensorMap extends Owned<Allocation> {
  /** What a kernel's parameters are checked against. */
  readonly dtype = 'tensorMap';
  readonly [spanKey]: Span;
  readonly #bytes: Uint8Array;

  constructor(source: TensorSource, options: TensorMapOptions) {
    const holder = source as unknown as Holder<Allocation>;
    const span = Object.hasOwn(dtypes, source?.dtype) ? source[spanKey] : undefined;
    if (!span?.isFlat) throw invalid(call, 'a DeviceBuffer or an NDArray', source);
    const share = shareOf(holder);
    const bytes = encode(source, span, options);
    super('TensorMap', share, holder[holdKey].parent ?? holder);
    this[spanKey] = span;
    this.#bytes = bytes;
  }

  /** A copy of the `CUtensorMap`, for a kernel that reads maps from memory. Work that is done through it is not seen. */
  get bytes(): Uint8Array {
    return this.#bytes.slice();
  }

  /** @internal */
  protected override tokenDetails(): never {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      'A TensorMap has no token.',
      'Share its source, and make another map of that.',
    );
  }
}

import { bytesOf, checkDType, checkOptions, type DType } from '@cu/base';
import { fill, type StreamState, spanKey, thread } from '@cu/context/internal';
import type { Formula } from '../../codegen/formula.ts';
import { checkNoExtra } from '../../core/arguments.ts';
import { checkArray } from '../../core/checks.ts';
import { type CreateOptions, chooseStream, chooseStreamForNew } from '../../core/choose-stream.ts';
import type { Item } from '../../core/dtype.ts';
import { dtypeOfItems, encodeItems } from '../../core/host-items.ts';
import { type Shape, type ShapeLike, shapeOf } from '../../core/layout.ts';
import { allocate, type NDArray, produce } from '../../core/ndarray.ts';
import { launchFormula } from '../../schedule/map.ts';

/** The element type that an item has unless another is asked for. */
type DTypeOfItem<T> = T extends boolean
  ? 'bool'
  : T extends bigint
    ? 'int64'
    : T extends number
      ? 'float64'
      : 'complex128';

const constants: Partial<Record<DType, Formula>> = {};

/** Sets every element of `x`. The driver does that where it can, which compiles nothing. */
export function fillWith(call: string, stream: StreamState, x: NDArray, value: Item): void {
  const { dtype } = x;
  const element = bytesOf(encodeItems(call, [value], dtype));
  if (x.isContiguous && (element.length <= 4 || element.every((byte) => byte === element[0]))) {
    fill(x[spanKey], element, stream);
    return;
  }
  constants[dtype] ??= {
    key: `full ${dtype}`,
    inputs: [],
    scalars: [dtype],
    outputs: [dtype],
    evaluate: (_, scalars) => [...scalars],
  };
  launchFormula(call, stream, constants[dtype], [x], [], [value]);
}

function filled<D extends DType>(call: string, stream: StreamState, shape: Shape, value: Item, dtype: D): NDArray<D> {
  return produce(stream, shape, dtype, (result) => fillWith(call, stream, result, value));
}

/** Under a test fixture it avoids cached memory: that has been written, so the simulator would miss an uninitialised read. */
function unwritten(stream: StreamState, shape: Shape, dtype: DType): NDArray {
  if (thread.watcher && !stream.isCapturing) stream.context.askParts('clearCache');
  return allocate(stream, shape, dtype, true);
}

/** An array whose values are arbitrary. */
export function empty<D extends DType = 'float64'>(
  shape: ShapeLike,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function empty(shape: ShapeLike, dtype: DType = 'float64', options?: CreateOptions, ...extra: []): NDArray {
  const call = 'cu.empty';
  checkNoExtra(call, extra);
  return unwritten(chooseStreamForNew(call, dtype, options), shapeOf(call, shape), dtype);
}

/** An array of zeros. */
export function zeros<D extends DType = 'float64'>(
  shape: ShapeLike,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function zeros(shape: ShapeLike, dtype: DType = 'float64', options?: CreateOptions, ...extra: []): NDArray {
  const call = 'cu.zeros';
  checkNoExtra(call, extra);
  return filled(call, chooseStreamForNew(call, dtype, options), shapeOf(call, shape), 0, dtype);
}

/** An array of ones. */
export function ones<D extends DType = 'float64'>(
  shape: ShapeLike,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function ones(shape: ShapeLike, dtype: DType = 'float64', options?: CreateOptions, ...extra: []): NDArray {
  const call = 'cu.ones';
  checkNoExtra(call, extra);
  return filled(call, chooseStreamForNew(call, dtype, options), shapeOf(call, shape), 1, dtype);
}

/** An array of one value, whose type is by default what `array(value)` would have. */
export function full<T extends Item, D extends DType = DTypeOfItem<T>>(
  shape: ShapeLike,
  value: T,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function full(
  shape: ShapeLike,
  value: Item,
  dtype = dtypeOfItems([value]),
  options?: CreateOptions,
  ...extra: []
): NDArray {
  const call = 'cu.full';
  checkNoExtra(call, extra);
  return filled(call, chooseStreamForNew(call, dtype, options), shapeOf(call, shape), value, dtype);
}

/** Checks a call that makes an array like `x`, which is in the context of `x` unless the options name another. */
function like(
  call: string,
  x: NDArray,
  wanted: DType | undefined,
  options: CreateOptions | undefined,
): [StreamState, DType] {
  checkArray(call, x);
  const dtype = wanted === undefined ? x.dtype : wanted;
  if (options?.context !== undefined || options?.stream !== undefined)
    return [chooseStreamForNew(call, dtype, options), dtype];
  checkDType(call, dtype);
  checkOptions(call, options, ['context', 'stream']);
  return [chooseStream(call, [x]), dtype];
}

function filledLike(call: string, x: NDArray, value: Item, wanted?: DType, options?: CreateOptions): NDArray {
  const [stream, dtype] = like(call, x, wanted, options);
  return filled(call, stream, x.shape, value, dtype);
}

/** As `empty`, with the shape of `x`, and by default its type and context. */
export function emptyLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function emptyLike(x: NDArray, wanted?: DType, options?: CreateOptions, ...extra: []): NDArray {
  checkNoExtra('cu.emptyLike', extra);
  const [stream, dtype] = like('cu.emptyLike', x, wanted, options);
  return unwritten(stream, x.shape, dtype);
}

/** As `zeros`, with the shape of `x`, and by default its type and context. */
export function zerosLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  dtype?: D,
  options?: CreateOptions,
  ...extra: []
): NDArray<NoInfer<D>> {
  checkNoExtra('cu.zerosLike', extra);
  return filledLike('cu.zerosLike', x, 0, dtype, options) as NDArray<D>;
}

/** As `ones`, with the shape of `x`, and by default its type and context. */
export function onesLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  dtype?: D,
  options?: CreateOptions,
  ...extra: []
): NDArray<NoInfer<D>> {
  checkNoExtra('cu.onesLike', extra);
  return filledLike('cu.onesLike', x, 1, dtype, options) as NDArray<D>;
}

/** As `full`, with the shape of `x`, and by default its type and context. */
export function fullLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  value: Item,
  dtype?: D,
  options?: CreateOptions,
  ...extra: []
): NDArray<NoInfer<D>> {
  checkNoExtra('cu.fullLike', extra);
  return filledLike('cu.fullLike', x, value, dtype, options) as NDArray<D>;
}

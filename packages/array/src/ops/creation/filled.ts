import { bytesOf, checkDType, checkOptions, type DType } from '@cu/base';
import { type StreamState, thread } from '@cu/context/internal';
import type { Formula } from '../../codegen/formula.ts';
import { checkNoExtra } from '../../core/arguments.ts';
import { checkArray } from '../../core/checks.ts';
import { type CreateOptions, chooseStream, chooseStreamForNew } from '../../core/choose-stream.ts';
import type { Item } from '../../core/dtype.ts';
import { dtypeOfItems, encodeItems } from '../../core/host-items.ts';
import { type Shape, type ShapeLike, shapeOf } from '../../core/layout.ts';
import { allocate, type NDArray, produce } from '../../core/ndarray.ts';
import { perform } from '../../lazy/perform.ts';
import { currentWindow } from '../../lazy/scope.ts';
import { launchFormula, mapCall } from '../../schedule/immediate.ts';
import { memset } from '../../schedule/memset.ts';

/** The element type that an item has unless another is asked for. */
type DTypeOfItem<T> = T extends boolean
  ? 'bool'
  : T extends bigint
    ? 'int64'
    : T extends number
      ? 'float64'
      : 'complex128';

const constants: Partial<Record<DType, Formula>> = {};

/** Sets every element of `x`. */
export function fillWith(call: string, stream: StreamState, x: NDArray, value: Item): void {
  const { dtype } = x;
  const element = bytesOf(encodeItems(call, [value], dtype));
  if (x.isContiguous && (element.length <= 4 || element.every((byte) => byte === element[0]))) {
    memset(stream, x, element);
    return;
  }
  launchFormula(call, stream, constantOf(dtype), [x], [], [value]);
}

function constantOf(dtype: DType): Formula {
  constants[dtype] ??= {
    key: `full ${dtype}`,
    name: 'full',
    inputs: [],
    scalars: [dtype],
    outputs: [dtype],
    evaluate: (_, scalars) => [...scalars],
  };
  return constants[dtype];
}

/** Makes an array for a call that has been checked. */
type Make = (call: string, stream: StreamState, shape: Shape, dtype: DType) => NDArray;

function filledWith(value: Item): Make {
  return (call, stream, shape, dtype) => {
    if (!currentWindow()?.accepts(stream))
      return produce(stream, shape, dtype, (x) => fillWith(call, stream, x, value));
    encodeItems(call, [value], dtype);
    return perform(stream, mapCall(call, constantOf(dtype), shape, [], [value]), shape)[0] as NDArray;
  };
}

/** Under a test fixture it avoids cached memory: that has been written, so the simulator would miss an uninitialised read. */
function unwritten(_call: string, stream: StreamState, shape: Shape, dtype: DType): NDArray {
  if (thread.watcher && !stream.isCapturing) stream.context.askParts('clearCache');
  return allocate(stream, shape, dtype, true);
}

type OfShape = <D extends DType = 'float64'>(
  shape: ShapeLike,
  dtype?: D,
  options?: CreateOptions,
) => NDArray<NoInfer<D>>;

function ofShape(call: string, make: Make): OfShape {
  return ((shape: ShapeLike, dtype: DType = 'float64', options?: CreateOptions, ...extra: []) => {
    checkNoExtra(call, extra);
    return make(call, chooseStreamForNew(call, dtype, options), shapeOf(call, shape), dtype);
  }) as OfShape;
}

/** An array whose values are arbitrary. @function */
export const empty = ofShape('cu.empty', unwritten);

/** An array of zeros. @function */
export const zeros = ofShape('cu.zeros', filledWith(0));

/** An array of ones. @function */
export const ones = ofShape('cu.ones', filledWith(1));

/** An array of one value, whose type is by default what `array(value)` would have. */
export function full<T extends Item, D extends DType = DTypeOfItem<T>>(
  shape: ShapeLike,
  value: T,
  dtype?: D,
  options?: CreateOptions,
  ...extra: []
): NDArray<NoInfer<D>> {
  const type = dtype === undefined ? (dtypeOfItems([value]) as D) : dtype;
  return ofShape('cu.full', filledWith(value))(shape, type, options, ...extra);
}

type OfArray = <X extends DType, D extends DType = X>(
  x: NDArray<X>,
  dtype?: D,
  options?: CreateOptions,
) => NDArray<NoInfer<D>>;

/** The new array is in the context of `x`, unless the options name another. */
function ofArray(call: string, make: Make): OfArray {
  return ((x: NDArray, wanted?: DType, options?: CreateOptions, ...extra: []) => {
    checkNoExtra(call, extra);
    checkArray(call, x);
    const dtype = wanted === undefined ? x.dtype : wanted;
    if (options?.context !== undefined || options?.stream !== undefined) {
      return make(call, chooseStreamForNew(call, dtype, options), x.shape, dtype);
    }
    checkDType(call, dtype);
    checkOptions(call, options, ['context', 'stream']);
    return make(call, chooseStream(call, [x]), x.shape, dtype);
  }) as OfArray;
}

/** As `empty`, with the shape of `x`, and by default its type and context. @function */
export const emptyLike = ofArray('cu.emptyLike', unwritten);

/** As `zeros`, with the shape of `x`, and by default its type and context. @function */
export const zerosLike = ofArray('cu.zerosLike', filledWith(0));

/** As `ones`, with the shape of `x`, and by default its type and context. @function */
export const onesLike = ofArray('cu.onesLike', filledWith(1));

/** As `full`, with the shape of `x`, and by default its type and context. */
export function fullLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  value: Item,
  dtype?: D,
  options?: CreateOptions,
  ...extra: []
): NDArray<NoInfer<D>> {
  return ofArray('cu.fullLike', filledWith(value))(x, dtype, options, ...extra);
}

import type { DType, NDArray } from '@cu/array';
import {
  type AsDType,
  applyFormula,
  castsSameKind,
  checkArray,
  checkOut,
  chooseStream,
  conversion,
  overlaps,
  type Promoted,
  promote,
  Temporaries,
  viewOf,
  workingType,
} from '@cu/array/internal';
import { checkDType, checkOptions, cudaError } from '@cu/base';
import { cublasLibrary } from '../cublas/library.ts';
import { chooseLibrary, type EngineOptions } from '../engine.ts';
import { cublasObstacle, isReadableByCublas, multiplyByCublas } from './cublas.ts';
import { multiplyByKernels } from './kernels.ts';
import { productOf, resultShape } from './product.ts';

/** The options of `matmul`. */
export interface MatmulOptions extends EngineOptions {
  /** The array to put the result in, which may have any strides, and may overlap an operand. */
  readonly out?: NDArray;
  /** The type that the operands are taken as, and that of the result. By default it is the one that they promote to. */
  readonly dtype?: DType;
}

const call = 'matmul';

/**
 * The matrix product, as NumPy's `a @ b`: of the last two axes, with those before them broadcast, and with a vector as a row
 * on the left or a column on the right. The 16-bit floats are summed in float32.
 */
export function matmul<O extends DType>(
  a: NDArray,
  b: NDArray,
  options: MatmulOptions & { readonly out: NDArray<O> },
): NDArray<O>;
export function matmul<D extends DType>(
  a: NDArray,
  b: NDArray,
  options: MatmulOptions & { readonly dtype: D; readonly out?: undefined },
): NDArray<D>;
export function matmul<A extends DType, B extends DType>(
  a: NDArray<A>,
  b: NDArray<B>,
  options?: EngineOptions & { readonly dtype?: undefined; readonly out?: undefined },
): NDArray<AsDType<Promoted<A, B>>>;
export function matmul(a: NDArray, b: NDArray, options?: MatmulOptions): NDArray;
export function matmul(a: NDArray, b: NDArray, options?: MatmulOptions): NDArray {
  checkOptions(call, options, ['out', 'dtype', 'stream', 'engine']);
  const { out, dtype, engine } = options ?? {};
  const stream = chooseStream(call, [a, b, out], options);
  checkArray(call, a);
  checkArray(call, b);
  const shape = resultShape(call, a.shape, b.shape);
  const { input, output } = typesOf(a, b, dtype, out);
  if (out !== undefined) checkOut(call, out, shape, output);
  const obstacle = cublasObstacle(input, shape, a.shape.at(-1) as number);
  const cublas = chooseLibrary(call, stream, cublasLibrary, engine, obstacle);

  using temporaries = new Temporaries(stream);
  const result = out ?? temporaries.empty(shape, output);
  if (result.size > 0) {
    const multiplier = a.size > 0 ? cublas : null;
    const given = productOf(a, b, result);
    const fits = (name: 'a' | 'b' | 'c', type: DType): boolean =>
      given[name].array.dtype === type && (!multiplier || isReadableByCublas(given[name]));
    const left = fits('a', input) ? a : packed(temporaries, a, input);
    const right = fits('b', input) ? b : packed(temporaries, b, input);
    const isDirect = !out || (fits('c', output) && !overlaps(out, left) && !overlaps(out, right));
    const target = isDirect ? result : temporaries.empty(shape, output);

    const product = left === a && right === b && isDirect ? given : productOf(left, right, target);
    if (multiplier) multiplyByCublas(multiplier, temporaries, product);
    else multiplyByKernels(temporaries, product);
    if (!isDirect) applyFormula(call, stream, conversion([output], [result.dtype]), [result], [target]);
  }
  temporaries.release([result]);
  return result;
}

/** The dtype that an engine reads, and the one that it writes. They differ only for a float32 result from 16-bit floats. */
function typesOf(a: NDArray, b: NDArray, dtype: DType | undefined, out: NDArray | undefined) {
  const promoted = promote(a.dtype, b.dtype);
  const sums = workingType(promoted);
  if (dtype === undefined) return { input: promoted, output: out?.dtype === sums ? sums : promoted };
  checkDType(call, dtype);
  if (castsSameKind(a.dtype, dtype) && castsSameKind(b.dtype, dtype)) {
    return { input: dtype === sums ? promoted : dtype, output: dtype };
  }
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} cannot take arrays of ${a.dtype} and ${b.dtype} as ${dtype}, which is of a lower kind.`,
    'Convert them with astype().',
  );
}

/** A copy of `x` whose matrices are contiguous. One that `x` only repeats is copied once. */
function packed(temporaries: Temporaries, x: NDArray, dtype: DType): NDArray {
  const shape = x.shape.map((length, axis) => (axis < x.ndim - 2 && x.strides[axis] === 0 ? 1 : length));
  using distinct = viewOf(x, { shape, strides: x.strides, offset: x.offset });
  return temporaries.copy(distinct, dtype);
}

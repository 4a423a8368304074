// The transforms that are others with different defaults, or with the directions exchanged.

import type { DType, NDArray } from '@cu/array';
import { checkArray } from '@cu/array/internal';
import { checkOptions } from '@cu/base';
import { compose } from '../compose.ts';
import { conjugate } from '../matrices.ts';
import type { Norm } from './problem.ts';
import type { ComplexDType, Kind } from './stage.ts';
import {
  type ComplexOf,
  type FftOptions,
  type fft,
  type irfft,
  optionKeys,
  type RealOf,
  type rfft,
  transform,
} from './transforms.ts';

const opposites = new Map<unknown, Norm>([
  [undefined, 'forward'],
  ['backward', 'forward'],
  ['forward', 'backward'],
]);

function overAllAxes(kind: Kind, x: NDArray, options: FftOptions | undefined): NDArray {
  checkOptions(`${kind}n`, options, optionKeys);
  checkArray(`${kind}n`, x);
  const hasAxes = options?.axis !== undefined || options?.n !== undefined;
  return transform(kind, x, hasAxes ? options : { ...options, axis: [...x.shape.keys()] });
}

/** `fft`, by default over all axes. @function */
export const fftn = ((x: NDArray, options?: FftOptions) => overAllAxes('fft', x, options)) as typeof fft;

/** `ifft`, by default over all axes. @function */
export const ifftn = ((x: NDArray, options?: FftOptions) => overAllAxes('ifft', x, options)) as typeof fft;

/** `rfft`, by default over all axes. @function */
export const rfftn = ((x: NDArray, options?: FftOptions) => overAllAxes('rfft', x, options)) as typeof rfft;

/** `irfft`, by default over all axes. @function */
export const irfftn = ((x: NDArray, options?: FftOptions) => overAllAxes('irfft', x, options)) as typeof irfft;

/** Runs `body` with the options of the transform in the other direction. */
function backwards(
  call: string,
  x: NDArray,
  options: FftOptions | undefined,
  body: (options: FftOptions) => NDArray,
): NDArray {
  return compose(
    call,
    [x],
    [],
    options,
    optionKeys.filter((key) => key !== 'stream'),
    () => body({ ...options, norm: opposites.get(options?.norm) ?? (options?.norm as Norm) }),
  );
}

/** The real spectrum of a signal with Hermitian symmetry, of which `x` is the first half. Its length is as for `irfft`. */
export function hfft<D extends DType, Out extends DType = RealOf<D>>(
  x: NDArray<D>,
  options?: FftOptions<Out>,
): NDArray<NoInfer<Out>> {
  return backwards('hfft', x, options, (own) => transform('irfft', conjugate(x), own)) as NDArray<Out>;
}

/** The inverse of `hfft`. */
export function ihfft<D extends Exclude<DType, ComplexDType>, Out extends ComplexDType = ComplexOf<D>>(
  x: NDArray<D>,
  options?: FftOptions<Out>,
): NDArray<NoInfer<Out>> {
  return backwards('ihfft', x, options, (own) => {
    const half = transform('rfft', x, own);
    return half.conj({ out: half });
  }) as NDArray<Out>;
}

// The kernel that comes before an inverse real transform.

import type { NDArray } from '@cu/array';
import {
  Addressing,
  type ComplexValue,
  contiguousStrides,
  type GridStrideKernel,
  launchGridStride,
  loadElement,
  needsWide,
  offsetAt,
  paramGroup,
  partType,
  sizeOf,
  storeElements,
} from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { select, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { halved, type Stage } from './stage.ts';

/**
 * Returns what makes the input of an `irfft` the spectrum of a real signal, in place. At frequency 0 of the last axis, and at
 * the highest of an even length, each value must be the conjugate of its mirror image along the other axes. NumPy ignores the
 * part that is not, and cuFFT's result is undefined.
 */
export function planHermitian({
  dtype,
  lengths,
  outer,
  inner,
}: Stage): (stream: StreamState, spectrum: NDArray) => void {
  const [others, length] = [lengths.slice(0, -1), lengths.at(-1) as number];
  const whole = [outer, ...others, halved(length), inner];
  const shape = whole.with(-2, length % 2 === 0 ? 2 : 1);
  const strides = contiguousStrides(whole).with(-2, (halved(length) - 1) * inner);
  const addressing = new Addressing(shape, [strides], needsWide(whole, []));
  const { indexType, offsetType } = addressing;
  const { key, params } = paramGroup([`${partType(dtype)}*`], []);
  const periods = paramGroup(
    others.map(() => offsetType),
    others,
  );
  const positions = { key: addressing.key, params: addressing.params, args: addressing.args };

  const trace: GridStrideKernel<'array' | 'periods' | 'positions'>['trace'] = (
    { array: [values], periods, positions: params },
    each,
  ) => {
    const steps = addressing.strides(params)[0] as AnyValue[];
    each((position) => () => {
      const coordinates = addressing.coordinates(params, position);
      const mirrored = coordinates.map((k, axis) => {
        const period = periods[axis - 1];
        return period ? select(k.eq(0), k, period.sub(k)) : k;
      });
      const [here, there] = [offsetAt(coordinates, steps), offsetAt(mirrored, steps)];
      when(here.le(there), () => {
        const [a, b] = [here, there].map((at) => loadElement(values, dtype, at)) as [ComplexValue, ComplexValue];
        const re = a.re.mul(0.5).add(b.re.mul(0.5));
        // Not left to the difference, since an imaginary part that is ignored may be a NaN.
        const im = select(here.eq(there), 0, a.im.mul(0.5).sub(b.im.mul(0.5)));
        storeElements(values, dtype, there, [{ re, im: im.neg() }]);
        storeElements(values, dtype, here, [{ re, im }]);
      });
    });
  };
  return (stream, spectrum) => {
    const groups = { array: { key, params, args: [spectrum] }, periods, positions };
    launchGridStride(stream, { name: 'fft_hermitian', count: sizeOf(shape), indexType, groups, trace });
  };
}

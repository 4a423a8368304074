import { Download, Span, shareOf, Upload } from '@cu/context/internal';
import { dtypes } from './dtype.ts';
import type { NDArray } from './ndarray.ts';
import type { Place } from './place.ts';

/** Copies between arrays of one shape and type, through the host. */
export function copyElements(place: Place, to: NDArray, from: NDArray): void {
  const { bytes } = dtypes[to.dtype];
  const [target, source] = [to, from].map((x) => {
    const data = new Uint8Array(hull(x).byteLength);
    if (x === from || !x.isContiguous) new Download(hull(x), data, place).runSync();
    return data;
  }) as [Uint8Array, Uint8Array];
  const at = (x: NDArray, index: number): number => {
    let offset = x.offset;
    for (let axis = x.ndim - 1, rest = index; axis >= 0; rest = Math.floor(rest / (x.shape[axis--] as number))) {
      offset += (rest % (x.shape[axis] as number)) * (x.strides[axis] as number);
    }
    return offset * bytes - x.form.start;
  };
  for (let i = 0; i < to.size; i++) target.set(source.subarray(at(from, i), at(from, i) + bytes), at(to, i));
  new Upload(hull(to), target, place).flush();
}

const hull = (x: NDArray): Span => new Span(shareOf(x), x.form.start, x.form.end);

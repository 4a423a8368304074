import type { NDArray, Shape } from '@cu/array';
import {
  contiguousStrides,
  conversion,
  launchFormula,
  type Temporaries,
  vectorLength,
  viewOf,
} from '@cu/array/internal';

/** The memory of `x` in another layout, from the same first element. */
export function view(temporaries: Temporaries, x: NDArray, shape: Shape, strides: readonly number[]): NDArray {
  return temporaries.add(viewOf(x, { shape, strides, offset: x.offset }));
}

/** The strides of an array whose rows are contiguous and start at multiples of 16 bytes, as tiles are best loaded from. */
export function alignedStrides({ shape, dtype }: Pick<NDArray, 'shape' | 'dtype'>): readonly number[] {
  const chunk = vectorLength(dtype);
  return contiguousStrides(shape.with(-1, Math.ceil((shape.at(-1) as number) / chunk) * chunk));
}

/** A copy of `x`, which is not empty, with `alignedStrides`. */
export function alignedCopy(temporaries: Temporaries, x: NDArray, dtype = x.dtype): NDArray {
  const { shape } = x;
  const strides = alignedStrides({ shape, dtype });
  const memory = temporaries.empty(shape.with(-1, strides.at(-2) as number), dtype);
  const copy = view(temporaries, memory, shape, strides);
  launchFormula('copy', temporaries.stream, conversion([x.dtype], [dtype]), [copy], [x]);
  return copy;
}

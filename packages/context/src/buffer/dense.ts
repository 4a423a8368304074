// Arrays of higher packages, as far as copies and textures need to know them.

import { cudaError } from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import { type Span, spanKey } from '../memory/span.ts';
import { shareOf } from '../ownership/holder.ts';
import type { DeviceBuffer } from './buffer.ts';
import type { Shape } from './shape.ts';

/** Elements on a device that have axes and no gaps, as a contiguous `NDArray` has. */
export interface DenseArray<D extends string = string> {
  readonly dtype: D;
  readonly shape: readonly number[];
  readonly size: number;
  readonly pointer: DevicePointer;
}

/** Whether `value` is an `NDArray`. `flatSpanOf` checks that it has no gaps. */
export function isDense(value: unknown): value is DenseArray {
  return typeof value === 'object' && value !== null && spanKey in value && Array.isArray(Reflect.get(value, 'shape'));
}

/** The memory of a buffer or an array. It throws if that has gaps, or has been disposed. */
export function flatSpanOf(memory: DeviceBuffer | DenseArray): Span {
  shareOf(memory as DeviceBuffer);
  return (memory as DeviceBuffer)[spanKey];
}

/** Its axes as a shape in texels: the last is the width, after any axis of `channels`. */
export function shapeOfDense(call: string, { shape }: DenseArray, channels: 1 | 2 | 4 = 1): Shape {
  const axes = channels === 1 ? shape : shape.slice(0, -1);
  const [width, height, depth] = axes.toReversed();
  if (width !== undefined && axes.length <= 3 && (channels === 1 || shape.at(-1) === channels))
    return { width, height, depth, channels };
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} cannot take an array of the shape [${shape.join(', ')}] as texels of ${channels} channel${channels > 1 ? 's' : ''}.`,
    'Its axes are [depth, height, width], or the last one or two of those, and then one for any channels.',
  );
}
